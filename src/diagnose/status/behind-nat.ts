// Behind NAT, packets arrive at the node's private address, so the proxy must have been told of that one too.
import { fitList, LIST_ROOM } from '../../model/text.ts';
import { groupBy, objectOf, problem, type Finding } from '../finding.ts';
import { insideOf, isPublic, ownOf, placesOf } from '../networks.ts';
import type { ListedService, Snapshot } from '../snapshot.ts';

/** Makes the check of one Service of `direct`. */
export function natCheck({ cluster, services }: Snapshot): (service: ListedService) => Finding[] {
  const places = placesOf(cluster?.nodes.nodes ?? []);
  const owned = groupBy(services, ({ ownerUid }) => ownerUid);
  return (service) => {
    const companions = (service.uid && owned.get(service.uid)) || [];
    const served = new Set([service, ...companions].flatMap(({ ingress }) => ingress));
    const dead = service.ingress.flatMap((address) => {
      const { kind, nodes = [] } = places.get(address) ?? {};
      const own = nodes.flatMap(ownOf).filter((text) => text.includes(':') === address.includes(':'));
      // A host with a public address of its own is not behind NAT: the other one is routed to it as it is.
      const isDead = kind === 'elsewhere' && !own.some((text) => served.has(text) || isPublic(text));
      return isDead && isPublic(address) && !service.isProxied
        ? { address, inside: nodes.flatMap(insideOf) }
        : [];
    });
    if (dead.length === 0) return [];
    const list = (texts: string[]): string => fitList(texts, LIST_ROOM);
    const message = `packets for ${list(dead.map(({ address }) => address))} arrive at ${list(dead.flatMap(({ inside }) => inside))}, which is not served`;
    return [problem('NatNotServed', objectOf(service), message)];
  };
}
