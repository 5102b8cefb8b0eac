// A forward that was made by hand leads to one Node, and nobody has told us which.
import type { NodeView } from '../../addresses/node-view.ts';
import { deadEnds } from '../../direct/forwarding/placement.ts';
import type { StatusDecision } from '../../direct/plan/decide.ts';
import { fitList, LIST_ROOM } from '../../model/text.ts';
import { objectOf, problem, type Finding } from '../finding.ts';
import type { ListedService } from '../snapshot.ts';

export function forwardFindings(
  service: ListedService,
  { addresses, desired }: StatusDecision,
  nodes: NodeView,
): Finding[] {
  const dead = deadEnds(
    { service: service.direct, addresses, nodeQuery: desired?.list.inputs.nodeQuery },
    nodes,
  );
  if (dead.length === 0) return [];
  const names = fitList(
    dead.map(({ name }) => name),
    LIST_ROOM,
  );
  const message = `nothing answers if the router forwards to Node ${names}, which is NotReady or has no ready pod`;
  return [problem('ForwardAtRisk', objectOf(service), message)];
}
