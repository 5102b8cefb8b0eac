// The host's interfaces and routes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { PlainError } from '../kube/errors.ts';
import { parseAddress, unusableKind, type Address } from '../model/address.ts';
import { ipJson } from './iproute.ts';
import { isNarrowRoute, readRoutes, type Routes } from './routes.ts';

export interface HostAddress {
  address: Address;
  prefixLength: number;
  device: string;
  /** The host does not choose it as a source address. */
  isDeprecated: boolean;
  /** As with one from DHCP or a router's advertisement. */
  expires: boolean;
  /** An IPv6 privacy address, which is replaced about daily. */
  isTemporary: boolean;
  /** Its interface is up, and duplicate address detection has passed. */
  isWorking: boolean;
}

export interface Host {
  devices: string[];
  /** In the kernel's order, without loopback and link-local ones. */
  addresses: HostAddress[];
  routes: Routes;
}

interface Link {
  ifname: string;
  flags: string[];
  addr_info: {
    local?: string;
    prefixlen: number;
    valid_life_time: number;
    deprecated?: true;
    temporary?: true;
    tentative?: true;
  }[];
}

const FOREVER = 2 ** 32 - 1;

function addressesOf({ ifname, flags, addr_info }: Link): HostAddress[] {
  return addr_info.flatMap((entry) => {
    const address = parseAddress(entry.local ?? '');
    if (!address || unusableKind(address)) return [];
    return {
      address,
      prefixLength: entry.prefixlen,
      device: ifname,
      isDeprecated: entry.deprecated === true,
      expires: entry.valid_life_time !== FOREVER,
      isTemporary: entry.temporary === true,
      isWorking: flags.includes('LOWER_UP') && !entry.tentative,
    };
  });
}

export async function readHost(): Promise<Host> {
  const links = await ipJson<Link>(['address', 'show']);
  const addresses = links.flatMap(addressesOf);
  return { devices: links.map(({ ifname }) => ifname), addresses, routes: await readRoutes(addresses) };
}

/** Calls `onChange` whenever an address, an interface or a default route may have changed. Rejects if it can no longer tell. */
export async function monitorHost(onChange: () => void, signal: AbortSignal): Promise<void> {
  const args = ['monitor', 'label', 'address', 'link', 'route'];
  const monitor = spawn('ip', args, { stdio: ['ignore', 'pipe', 'pipe'], signal });
  createInterface(monitor.stdout).on('line', (line) => {
    // A line with no label continues the one before.
    if (line.startsWith('[') && !isNarrowRoute(line)) onChange();
  });
  // It complains there when it has missed events.
  monitor.stderr.on('data', onChange);
  // It does not say when it has begun to listen, so look again once it must have.
  const secondLook = setTimeout(onChange, 1000);
  const [code, killedBy] = (await once(monitor, 'exit').finally(() => clearTimeout(secondLook))) as unknown[];
  onChange();
  throw new PlainError(`"ip monitor" ended with ${String(code ?? killedBy)}.`);
}
