// Replicas hear of a Node's change at different times, and one with older Nodes must not undo a newer value. So a value's
// record notes the version of the Nodes that it was made from.
import type { ClusterView } from '../../addresses/choose.ts';
import { exceededLimit } from '../../addresses/limits.ts';
import { inputsOf, isSameInputs, type Inputs } from '../../addresses/inputs.ts';
import { isReordering } from '../../model/address.ts';
import { isNewer } from '../../model/resource-version.ts';
import type { EditContext } from './edits.ts';
import { storedNodeAddresses } from './hold.ts';
import { pauseSetting, whyOutOfScope } from '../../model/scope.ts';

/** The version of the Nodes behind the stored value, if it is newer than the caller's. */
export function newerNodes({ owners: { ownership } }: EditContext, cluster: ClusterView): string | undefined {
  const madeFrom = 'value' in ownership ? ownership.record.view : '';
  return isNewer(madeFrom, cluster.version) ? madeFrom : undefined;
}

/** How far an admission review may move a value of ours. Following the Nodes is left to the sweeper. */
export interface ReviewLimits {
  /** The request changes nothing that the value depends on, so it stays. */
  isUnchanged?: boolean;
  /** The value was made from this version of the Nodes, and our older ones disagree. Its Node addresses stay. */
  heldAt?: string;
}

export function reviewLimitsOf(context: EditContext, inputs: Inputs, cluster: ClusterView): ReviewLimits {
  const { stored, policy, owners } = context;
  const wasManaged = stored && !whyOutOfScope(stored, policy) && pauseSetting(stored) !== 'on';
  if (!wasManaged || exceededLimit(stored) || owners.ownership.state !== 'ours') return {};
  const before = inputsOf(stored, stored, policy, cluster.families);
  const version = newerNodes(context, cluster);
  const agrees = (): boolean =>
    isReordering(storedNodeAddresses(context).join(), cluster.nodes.select(before.nodeQuery).value);
  return { isUnchanged: isSameInputs(before, inputs), heldAt: version && !agrees() ? version : undefined };
}
