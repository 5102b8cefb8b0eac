// The sockets that wait for traffic on this host, the kernel's own included. Reading them takes no privilege.
import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { endianness } from 'node:os';
import { promisify } from 'node:util';
import ipaddr from 'ipaddr.js';
import { PlainError } from '../../kube/errors.ts';
import { intendedAddress, unusableKind } from '../../model/address.ts';
import { EVERY_ADDRESS } from '../../model/listening.ts';
import { messageOf, quote } from '../../model/text.ts';

export interface HostPort {
  protocol: 'tcp' | 'udp';
  address: string;
  port: number;
}

export interface Socket extends HostPort {
  /** Tells a UDP socket from a later one that happens to get its port. */
  inode?: string;
}

const LIMITS = { maxBuffer: 32 * 1024 * 1024, timeout: 10_000 };

/** Undefined for an address that no Service could have, such as loopback. */
function reachable(text: string): string | undefined {
  const address = intendedAddress(text);
  if (!address) throw new Error(`${quote(text, 60)} is not an address`);
  const kind = unusableKind(address);
  return !kind || kind === 'unspecified' ? address.text : undefined;
}

/** Reads lines such as `0 128 [::]%eth0:22 [::]:*`. */
export function parseTcp(output: string): Socket[] {
  return (output.match(/\S.*/g) ?? []).flatMap((line) => {
    const [, host, device, port] = /^\d+\s+\d+\s+\[?([^\s\]%]+)\]?(?:%(\S+))?:(\d+)\s/.exec(line) ?? [];
    if (!host) throw new Error(`${quote(line, 100)} is not a socket`);
    const address = reachable(host === '*' ? EVERY_ADDRESS : host);
    return address && device !== 'lo' ? { protocol: 'tcp', address, port: Number(port) } : [];
  });
}

/** The kernel prints an address as 32-bit words in the machine's byte order. */
function decode(hex: string): string {
  const bytes = Buffer.from(hex, 'hex');
  return ipaddr.fromByteArray([...(endianness() === 'LE' ? bytes.swap32() : bytes)]).toString();
}

/** A row with no peer. A connected socket is a client's. */
const UNCONNECTED = /^ *\d+: ([\dA-F]+):([\dA-F]{4}) 0+:0000 (?:\S+ +){6}(\d+)/gm;

/** Reads /proc/net/udp or udp6. */
export function parseUdp(table: string): Socket[] {
  return [...table.matchAll(UNCONNECTED)].flatMap(([, hex = '', portHex = '', inode]) => {
    const [address, port] = [reachable(decode(hex)), Number.parseInt(portHex, 16)];
    return address && port > 0 ? { protocol: 'udp', address, port, inode } : [];
  });
}

/** A kernel without IPv6 has no such table. */
async function readUdp6(): Promise<string> {
  try {
    return await readFile('/proc/net/udp6', 'latin1');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return '';
    throw error;
  }
}

export async function readSockets(): Promise<Socket[]> {
  try {
    // Asked for this one state, the kernel skips its table of connections. /proc/net/tcp and `ss -l` walk all of it.
    const { stdout } = await promisify(execFile)('ss', ['-Hnt', 'state', 'listening'], LIMITS);
    const udp = (await readFile('/proc/net/udp', 'latin1')) + (await readUdp6());
    return [...parseTcp(stdout), ...parseUdp(udp)];
  } catch (error) {
    const why = quote(messageOf(error).trim(), 200);
    throw new PlainError(
      `Reading sockets failed: ${why}. The agent needs /proc, and iproute2's ss on the PATH.`,
    );
  }
}
