// Between a set of ports and their form in the report. Where they do not fit, it claims more and never less.
import { EVERY_ADDRESS, EVERY_IPV4_ADDRESS } from '../../model/listening.ts';
import type { Listening } from '../../model/report.ts';
import type { HostPort } from './sockets.ts';

/** These come to less than 12 KB. */
export const LIMITS = { addresses: 32, ports: 1500 };

const PROTOCOLS = ['tcp', 'udp'] as const;
const LAST_PORT = 65535;

export const keyOf = ({ protocol, address, port }: HostPort): string => `${protocol} ${address} ${port}`;
const wildcardOf = (address: string): string => (address.includes(':') ? EVERY_ADDRESS : EVERY_IPV4_ADDRESS);

/** One entry for each address, in a fixed order, without the ports that a wildcard covers. */
function group(ports: HostPort[]): Listening[] {
  const unique = new Map(ports.map((port) => [keyOf(port), port]));
  const isCovered = (port: HostPort): boolean =>
    port.address !== EVERY_ADDRESS &&
    [EVERY_ADDRESS, wildcardOf(port.address)].some(
      (address) => address !== port.address && unique.has(keyOf({ ...port, address })),
    );
  const entries = new Map<string, Listening>();
  for (const port of [...unique.values()].sort((a, b) => a.port - b.port)) {
    if (isCovered(port)) continue;
    const entry = entries.get(port.address) ?? { address: port.address, tcp: [], udp: [] };
    entry[port.protocol].push(port.port);
    entries.set(port.address, entry);
  }
  return [...entries.values()].sort((a, b) => (a.address < b.address ? -1 : 1));
}

const fits = (entries: Listening[]): boolean =>
  entries.length <= LIMITS.addresses &&
  entries.reduce((sum, { tcp, udp }) => sum + tcp.length + udp.length, 0) <= LIMITS.ports;

export function summarize(ports: HostPort[]): Listening[] {
  const exact = group(ports);
  if (fits(exact)) return exact;
  const byFamily = group(ports.map((port) => ({ ...port, address: wildcardOf(port.address) })));
  if (fits(byFamily)) return byFamily;
  const share = LIMITS.ports / PROTOCOLS.length;
  return group(ports.map((port) => ({ ...port, address: EVERY_ADDRESS }))).map(({ address, tcp, udp }) => ({
    address,
    tcp: tcp.slice(0, share),
    udp: udp.slice(0, share),
    tcpFrom: tcp[share],
    udpFrom: udp[share],
  }));
}

/** Every port that a report calls in use. */
export function expand(listening: Listening[]): HostPort[] {
  return PROTOCOLS.flatMap((protocol) => {
    const from = Math.min(LAST_PORT + 1, ...listening.map((entry) => entry[`${protocol}From`] ?? Infinity));
    const unlisted = Array.from({ length: LAST_PORT + 1 - from }, (_, index) => from + index);
    return [
      ...listening.flatMap((entry) =>
        entry[protocol].map((port) => ({ protocol, address: entry.address, port })),
      ),
      ...unlisted.map((port) => ({ protocol, address: EVERY_ADDRESS, port })),
    ];
  });
}
