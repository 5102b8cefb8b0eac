import type { Address } from './address.ts';
import type { Listening } from './report.ts';

export const EVERY_IPV4_ADDRESS = '0.0.0.0';
export const EVERY_ADDRESS = '::';

const covers = (bound: string, { text, family }: Address): boolean =>
  bound === text || bound === EVERY_ADDRESS || (bound === EVERY_IPV4_ADDRESS && family === 'IPv4');

/** Makes a test of whether a program of the host has a port at `address`, or at any. `protocol` is spelled as in a Service. */
export function portsInUse(
  listening: readonly Listening[],
  address?: Address,
): (protocol: string, port: number) => boolean {
  const entries = listening.filter((entry) => !address || covers(entry.address, address));
  const inUse = (kind: 'tcp' | 'udp'): ((port: number) => boolean) => {
    const ports = new Set(entries.flatMap((entry) => entry[kind]));
    const from = Math.min(...entries.map((entry) => entry[`${kind}From`] ?? Infinity));
    return (port) => port >= from || ports.has(port);
  };
  const [tcp, udp] = [inUse('tcp'), inUse('udp')];
  return (protocol, port) => (protocol === 'TCP' ? tcp(port) : protocol === 'UDP' && udp(port));
}
