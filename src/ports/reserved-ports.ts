import { quote, splitList } from '../model/text.ts';

export interface PortRange {
  first: number;
  last: number;
  /** TCP, UDP or SCTP. Without one, all three. */
  protocol: string | undefined;
}

const tcp = (...ports: number[]): string[] => ports.map((port) => `${port}/TCP`);
const udp = (...ports: number[]): string[] => ports.map((port) => `${port}/UDP`);
const range = (first: number, last: number): number[] =>
  Array.from({ length: last - first + 1 }, (_, at) => first + at);

/** The ports that keep a node reachable and in its cluster. */
export const VITAL_PORTS: ReadonlySet<string> = new Set([
  ...tcp(22), // SSH
  ...tcp(179), // BGP: Calico, kube-router, kube-vip
  ...tcp(2379, 2380, 2381), // etcd
  ...tcp(4240), // Cilium's health checks
  ...tcp(5473), // Calico's Typha
  ...tcp(6443, 6444), // The API server, and k3s's supervisor
  ...tcp(8132, 9443), // k0s
  ...tcp(9345), // RKE2's supervisor
  ...tcp(...range(10_248, 10_259)), // The kubelet, kube-proxy, the controller managers and the scheduler
  ...tcp(16_443, 19_001, 25_000), // MicroK8s
  ...tcp(50_000, 50_001), // Talos, which has no SSH
  ...udp(4789, 8285, 8472), // VXLAN and UDP tunnels: Calico, Flannel, Cilium
  ...udp(6081), // Geneve: Antrea, Cilium, OVN
  ...udp(41_641, 51_820, 51_821, 51_871), // WireGuard: Tailscale, Flannel, Calico, Cilium
]);

export const NODE_PORT_RANGE: PortRange = { first: 30_000, last: 32_767, protocol: undefined };

function parseRange(item: string): PortRange {
  const [, from, to = from, protocol] = /^(\d+)(?:-(\d+))?(?:\/(tcp|udp|sctp))?$/i.exec(item) ?? [];
  const [first, last] = [Number(from), Number(to)];
  if (first >= 1 && first <= last && last <= 65_535)
    return { first, last, protocol: protocol?.toUpperCase() };
  throw new Error(`${quote(item)} is not a port or a range, such as 22, 2379-2380 or 8472/udp`);
}

/** Throws what is wrong with the text. */
export function parsePorts(text: string): PortRange[] {
  if (text.trim().toLowerCase() === 'none') return [];
  const items = splitList(text);
  if (items.length === 0) throw new Error('expected ports such as 22,2379-2380,8472/udp, or none');
  return items.map(parseRange);
}

/** Ports are written like "80/TCP". */
export function splitPort(text: string): { port: number; protocol: string } {
  const slash = text.indexOf('/');
  return { port: Number(text.slice(0, slash)), protocol: text.slice(slash + 1) };
}

export function isAmong(text: string, ranges: readonly PortRange[]): boolean {
  if (ranges.length === 0) return false;
  const { port, protocol } = splitPort(text);
  return ranges.some(
    (each) => port >= each.first && port <= each.last && (each.protocol ?? protocol) === protocol,
  );
}
