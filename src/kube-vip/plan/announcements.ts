// Whether kube-vip has followed a Service's value. The sweeper and `status` both ask here.
import { KUBE_VIP_HOST, KUBE_VIP_IGNORE } from '../../model/names.ts';
import type { Node } from '../../model/node.ts';
import type { Policy } from '../../model/policy.ts';
import { notice, type Notice } from '../../model/reasons.ts';
import type { Service } from '../../model/service.ts';
import { lookup } from '../../model/string-map.ts';
import { difference, fitList, LIST_ROOM, splitList } from '../../model/text.ts';

/** What the agents see of kube-vip. */
export interface Announcers {
  /** By address, the Nodes on which kube-vip has put it. */
  nodesOf: ReadonlyMap<string, readonly string[]>;
  /** The hosts' own addresses, which an agent never reports as announced. */
  own: ReadonlySet<string>;
  /** kube-vip may run on any Node, so an address is known to be lost only if all of them report. */
  isComplete: boolean;
  /** Under BGP kube-vip binds an address on no Node, or on all of them, depending on its version. */
  usesBgp: boolean;
  /** The Node that announces all Services, where kube-vip's Lease has been read. */
  leader?: string | undefined;
}

/** Sessions between Nodes are a network plugin's. One with any other peer is taken to be kube-vip's. */
function hasBgpRouter(nodes: readonly Node[], ready: readonly Node[]): boolean {
  const peers = ready.flatMap(({ report }) => report?.bgpPeers ?? []);
  if (peers.length === 0) return false;
  const ofNodes = new Set(
    nodes.flatMap(({ internalIps, report }) => [...internalIps, ...(report?.own ?? [])]),
  );
  return peers.some((peer) => !ofNodes.has(peer));
}

/** A Node that is down keeps its last report, long after another has taken over its addresses. */
export function announcersOf(nodes: readonly Node[], leader?: string): Announcers {
  const ready = nodes.filter(({ isReady }) => isReady);
  const nodesOf = new Map<string, string[]>();
  for (const { name, report } of ready)
    for (const address of new Set(report?.announced))
      nodesOf.set(address, [...(nodesOf.get(address) ?? []), name]);
  return {
    nodesOf,
    own: new Set(ready.flatMap(({ report }) => report?.own ?? [])),
    isComplete: ready.length > 0 && ready.every(({ report }) => report),
    // Under BGP kube-vip elects no leader for all Services.
    usesBgp: leader === undefined && hasBgpRouter(nodes, ready),
    leader,
  };
}

export function isForKubeVip({ annotationKey }: Policy): boolean {
  return annotationKey.startsWith('kube-vip.io/');
}

/** kube-vip takes no other spelling. */
export const isIgnored = ({ annotations }: Service): boolean =>
  lookup(annotations, KUBE_VIP_IGNORE) === 'true';

/** Whether kube-vip would serve it, opted in or not. */
export function isServedByKubeVip(service: Service, policy: Policy): boolean {
  const { type, loadBalancerClass = policy.loadBalancerClass } = service;
  const hasClass = type === 'LoadBalancer' && loadBalancerClass === policy.loadBalancerClass;
  return isForKubeVip(policy) && hasClass && !isIgnored(service);
}

export const hasLocalPolicy = ({ externalTrafficPolicy }: Service): boolean =>
  externalTrafficPolicy === 'Local';

/** kube-vip names its Node on every Service that it announces by ARP or BGP. */
const hasHost = ({ annotations }: Service): boolean => lookup(annotations, KUBE_VIP_HOST) !== undefined;

export function hasBeenServed(service: Service): boolean {
  return service.ingress.length > 0 || hasHost(service);
}

const nodesWith = (addresses: readonly string[], { nodesOf }: Announcers): string[] =>
  [...new Set(addresses.flatMap((address) => nodesOf.get(address) ?? []))].toSorted();

/** The Nodes at which a Service's traffic arrives, or would if kube-vip announced it. Empty if that is not known. */
export function entryNodesOf(service: Service, value: string, announcers: Announcers): string[] {
  const { usesBgp, leader, isComplete } = announcers;
  if (usesBgp) return [];
  const reported = nodesWith(splitList(value), announcers);
  // Without agents this could be BGP, where the annotation names only the last Node to have written.
  const host = leader ?? (isComplete ? lookup(service.annotations, KUBE_VIP_HOST) : undefined);
  return reported.length > 0 || host === undefined ? reported : [host];
}

/** `endpointNodes` have a ready pod of the Service. With none at all, the policy is not what is wrong. */
export function noPodOnLeader(
  service: Service,
  value: string,
  announcers: Announcers,
  endpointNodes: readonly string[],
): Notice | undefined {
  if (!hasLocalPolicy(service) || endpointNodes.length === 0) return undefined;
  const without = entryNodesOf(service, value, announcers).filter((name) => !endpointNodes.includes(name));
  if (without.length === 0) return undefined;
  const [entry, pods] = [without, [...new Set(endpointNodes)].sort()].map((names) =>
    fitList(names, LIST_ROOM),
  );
  return notice(
    'NoPodOnLeader',
    `kube-vip takes its traffic to Node ${entry}, but its ready pods are on ${pods}`,
  );
}

/** Undefined if the status lists exactly the value and, as far as can be told, traffic to each address arrives. */
export function announcementProblem(
  service: Service,
  value: string,
  announcers: Announcers,
  endpointNodes: readonly string[] = [],
): Notice | undefined {
  const { nodesOf, own, isComplete, usesBgp } = announcers;
  const listed = splitList(value);
  if (service.ingress.toSorted().join() !== listed.toSorted().join()) {
    const state = service.ingress.length === 0 ? 'is empty' : difference(service.ingress, listed);
    return notice('NotAnnounced', `status.loadBalancer ${state}`);
  }
  if (usesBgp) return undefined;
  const misdirected = noPodOnLeader(service, value, announcers, endpointNodes);
  if (misdirected) return misdirected;
  const lost = listed.filter((address) => !nodesOf.has(address) && !own.has(address));
  if (lost.length > 0 && isComplete && hasHost(service))
    return notice('AddressLost', `no Node announces ${fitList(lost, LIST_ROOM)}`);
  const doubled = listed.filter((address) => (nodesOf.get(address)?.length ?? 0) > 1);
  if (doubled.length === 0) return undefined;
  const names = fitList(nodesWith(doubled, announcers), LIST_ROOM);
  return notice(
    'AddressDuplicated',
    `${fitList(doubled, LIST_ROOM)} is announced by more than one Node: ${names}`,
  );
}
