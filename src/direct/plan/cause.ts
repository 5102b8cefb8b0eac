import { causeOfChange } from '../../addresses/causes.ts';
import type { NodeView } from '../../addresses/node-view.ts';
import type { StatusDecision } from './decide.ts';
import type { DirectService } from './service.ts';

/** Why the decision changes the Service's addresses. Undefined if it does not. */
export function causeOf(
  { ingress }: DirectService,
  { addresses, outcome, notices, desired, lost }: StatusDecision,
  nodes: NodeView,
  formerOwner: (address: string) => string | undefined,
): string | undefined {
  if (String(ingress.toSorted()) === String(addresses.toSorted())) return undefined;
  if (ingress.some((address) => lost?.has(address))) return 'PortConflict';
  if (!desired) return notices[0]?.reason ?? outcome;
  return causeOfChange(ingress.join(), { ...desired.list, value: addresses.join() }, nodes, formerOwner);
}
