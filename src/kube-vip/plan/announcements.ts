// Whether kube-vip has followed a Service's value. The sweeper and `status` both ask here.
import { KUBE_VIP_HOST } from '../../model/names.ts';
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
}

/** A Node that is down keeps its last report, long after another has taken over its addresses. */
export function announcersOf(nodes: Iterable<Node>): Announcers {
  const ready = [...nodes].filter(({ isReady }) => isReady);
  const nodesOf = new Map<string, string[]>();
  for (const { name, report } of ready)
    for (const address of new Set(report?.announced))
      nodesOf.set(address, [...(nodesOf.get(address) ?? []), name]);
  return {
    nodesOf,
    own: new Set(ready.flatMap(({ report }) => report?.own ?? [])),
    isComplete: ready.length > 0 && ready.every(({ report }) => report),
  };
}

export function isForKubeVip({ annotationKey }: Policy): boolean {
  return annotationKey.startsWith('kube-vip.io/');
}

/** kube-vip names its Node on every Service that it announces by ARP. */
const hasHost = ({ annotations }: Service): boolean => lookup(annotations, KUBE_VIP_HOST) !== undefined;

export function hasBeenServed(service: Service): boolean {
  return service.ingress.length > 0 || hasHost(service);
}

/** Undefined if the status lists exactly the value and, as far as agents tell, one Node announces each address. */
export function missOf(service: Service, value: string, announcers: Announcers): Notice | undefined {
  const { nodesOf, own, isComplete } = announcers;
  const listed = splitList(value);
  if (service.ingress.toSorted().join() !== listed.toSorted().join()) {
    const state = service.ingress.length === 0 ? 'is empty' : difference(service.ingress, listed);
    return notice('NotAnnounced', `status.loadBalancer ${state}`);
  }
  const lost = listed.filter((address) => !nodesOf.has(address) && !own.has(address));
  if (lost.length > 0 && isComplete && hasHost(service))
    return notice('AddressLost', `no Node announces ${fitList(lost, LIST_ROOM)}`);
  const doubled = listed.filter((address) => (nodesOf.get(address)?.length ?? 0) > 1);
  if (doubled.length === 0) return undefined;
  const names = [...new Set(doubled.flatMap((address) => nodesOf.get(address) ?? []))].toSorted();
  const message = `${fitList(doubled, LIST_ROOM)} is announced by more than one Node: ${fitList(names, LIST_ROOM)}`;
  return notice('AddressDuplicated', message);
}
