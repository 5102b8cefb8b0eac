// The placements of all Services, added up for each Node. Pure.
import type { Node } from '../../model/node.ts';
import { isServed, type DirectCluster } from '../plan/cluster.ts';
import { isMarked, type DirectService } from '../plan/service.ts';
import { unproxiedBy } from '../plan/unproxied.ts';
import { hasAny, hasRoom, placeForwards, type Placement } from './placement.ts';

/** A port that was only edited in may be a host's or another Service's. It counts once the status has granted it. */
function grantedPorts(service: DirectService, cluster: DirectCluster): string[] {
  const { ports, addedPorts } = service;
  const granted = addedPorts ? ports.filter((port) => !addedPorts.has(port)) : [];
  const companion = cluster.pairs.companionOf(service);
  if (!companion?.ingress.length) return granted;
  // The router's packets arrive at its address, and it takes a port only after leaving those that cannot have it.
  const served = new Set(unproxiedBy(companion.labels).length > 0 ? [] : companion.ports);
  return granted.filter((port) => served.has(port));
}

/** By what is stored, so that a port is opened only once kube-proxy has it. */
export function storedPlacement(service: DirectService, cluster: DirectCluster): Placement {
  const isOurs = isMarked(service) && !service.outOfScope && !service.isDeleting;
  const nodeQuery = isServed(service) ? cluster.desiredOf(service).list.inputs.nodeQuery : undefined;
  const addresses = isOurs ? service.ingress : [];
  const granted = { ...service, ports: grantedPorts(service, cluster) };
  return placeForwards({ service: granted, addresses, nodeQuery }, cluster.policy.forwarding, cluster.nodes);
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
