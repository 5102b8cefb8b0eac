// Where the probe runs, which decides what an answer or a silence proves.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';
import { isPublic, ownOf } from '../diagnose/networks.ts';
import { contains, intendedAddress, parseCidr, type Address, type Cidr } from '../model/address.ts';
import type { Node } from '../model/node.ts';

export interface Vantage {
  /** The addresses of this machine, each with its network. */
  networks: readonly Cidr[];
  /** Such as "Node edge-1", if it is part of the cluster. */
  inside: string | undefined;
}

/** A mesh VPN gives each machine a single address from here, and routes the rest. */
const MESH = ['100.64.0.0/10', 'fd7a:115c:a1e0::/48'].flatMap((text) => parseCidr(text) ?? []);

export function isOnLink({ networks }: Vantage, address: Address): boolean {
  const isMine = (range: Cidr): boolean => networks.some(({ network }) => contains(range, network));
  return [...networks, ...MESH.filter(isMine)].some((range) => contains(range, address));
}

/** `server` is the URL of the API server. */
export function findVantage(nodes: readonly Node[], server: string): Vantage {
  const networks = Object.values(networkInterfaces())
    .flatMap((entries = []) => entries)
    .flatMap(({ cidr, internal }) => (!internal && cidr && parseCidr(cidr)) || []);
  const mine = new Set(networks.map(({ network }) => network.text));
  // Other private addresses prove nothing: every machine with Docker has 172.17.0.1.
  const node = nodes.find((each) =>
    [...each.internalIps, ...ownOf(each).filter(isPublic)].some((address) => mine.has(address)),
  );
  const isPod = new URL(server).hostname.replaceAll(/[[\]]/g, '') === process.env.KUBERNETES_SERVICE_HOST;
  return { networks, inside: node ? `Node ${node.name}` : isPod ? 'a pod' : undefined };
}

/** The address that this machine would send from, or undefined if it has no route. Connecting over UDP sends nothing. */
export async function sourceFor({ text, family }: Address): Promise<Address | undefined> {
  const socket = createSocket(family === 'IPv4' ? 'udp4' : 'udp6');
  try {
    socket.connect(9, text);
    await once(socket, 'connect');
    return intendedAddress(socket.address().address);
  } catch {
    return undefined;
  } finally {
    socket.close();
  }
}
