// kube-proxy takes a Service's ports on every published address, even from the host's own programs.
import { quote, splitList } from '../model/text.ts';

export interface PortRange {
  first: number;
  last: number;
  /** TCP, UDP or SCTP. Without one, all three. */
  protocol: string | undefined;
}

/** templates/direct.yaml repeats these for its admission policy, and a test holds the two equal. */
export const DEFAULT_RESERVED_PORTS = [
  '22', // SSH
  '179', // BGP: Calico, kube-router, kube-vip
  '2379-2381', // etcd
  '4240', // Cilium's health checks
  '4789/udp', // VXLAN: Calico
  '5473', // Calico's Typha
  '6081/udp', // Geneve: Antrea, Cilium, OVN
  '6443-6444', // The API server, and k3s's supervisor
  '8285/udp', // Flannel
  '8472/udp', // VXLAN: Flannel, Cilium
  '9345', // RKE2's supervisor
  '10248-10259', // The kubelet, kube-proxy, the controller managers and the scheduler
  '30000-32767', // NodePorts
  '41641/udp', // WireGuard: Tailscale
  '51820-51821/udp', // WireGuard: Flannel, Calico
  '51871/udp', // WireGuard: Cilium
].join(',');

function parseRange(item: string): PortRange {
  const [, from, to = from, protocol] = /^(\d+)(?:-(\d+))?(?:\/(tcp|udp|sctp))?$/i.exec(item) ?? [];
  const [first, last] = [Number(from), Number(to)];
  if (first >= 1 && first <= last && last <= 65_535)
    return { first, last, protocol: protocol?.toUpperCase() };
  throw new Error(`${quote(item)} is not a port or a range, such as 22, 2379-2380 or 8472/udp`);
}

/** Throws what is wrong with the text. Only `none` reserves nothing, so that no slip opens every port. */
export function parseReservedPorts(text: string): PortRange[] {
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

export function reservedAmong(ports: readonly string[], reserved: readonly PortRange[]): string[] {
  return ports.filter((text) => {
    const { port, protocol } = splitPort(text);
    return reserved.some(
      (range) => port >= range.first && port <= range.last && (range.protocol ?? protocol) === protocol,
    );
  });
}
