// The placements of all Services, added up for each Node. Pure.
import type { Node } from '../../model/node.ts';
import { isServed, type DirectCluster } from '../plan/cluster.ts';
import { isMarked, type DirectService } from '../plan/service.ts';
import { hasAny, hasRoom, placeForwards, type Placement } from './placement.ts';

/** By what is stored, so that a port is opened only once kube-proxy has it. */
export function storedPlacement(service: DirectService, cluster: DirectCluster): Placement {
  const isOurs = isMarked(service) && !service.outOfScope && !service.isDeleting;
  const nodeQuery = isServed(service) ? cluster.desiredOf(service).list.inputs.nodeQuery : undefined;
  const addresses = isOurs ? service.ingress : [];
  return placeForwards({ service, addresses, nodeQuery }, cluster.policy.forwarding, cluster.nodes);
}

/** The ports of each Node, by its name. Where room is short, those that it has come first. */
export function assignments(placements: Iterable<Placement>): Map<string, string[]> {
  const wishes = [...placements].flatMap(({ ports, nodes }) => nodes.map((node) => ({ node, ports })));
  const isNew = ({ node, ports }: { node: Node; ports: readonly string[] }): number =>
    Number(!hasAny(node.forwarded, ports));
  const byNode = new Map<string, string[]>();
  for (const { node, ports } of wishes.sort((a, b) => isNew(a) - isNew(b))) {
    const before = byNode.get(node.name) ?? [];
    if (hasRoom(before, ports)) byNode.set(node.name, [...new Set([...before, ...ports])].sort());
  }
  return byNode;
}
