// The one function that says what a Service's annotations should be.
import { choose, type AddressList, type ClusterView } from '../../addresses/choose.ts';
import { exceededLimit } from '../../addresses/limits.ts';
import { inputsOf } from '../../addresses/inputs.ts';
import { isReordering } from '../../model/address.ts';
import { EXTRA_IPS } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import type { Notice, Outcome } from '../../model/reasons.ts';
import { differing, type Edits } from '../../model/string-map.ts';
import { splitList } from '../../model/text.ts';
import { mistakesOf, overridden } from './mistakes.ts';
import { misspelt } from '../../model/spelling.ts';
import { fits, keep, release, write, type EditContext } from './edits.ts';
import { exemptListed, unsafe } from './guard.ts';
import { keepStored, storedNodeAddresses, takenFromHost } from './hold.ts';
import { reviewLimitsOf, newerNodes, type ReviewLimits } from './never-backwards.ts';
import { readOwners } from './ownership.ts';
import { noNodeAddress, NOT_SYNCED, overLimit, ownedBy, TOO_LARGE } from './notices.ts';
import { pauseSetting, whyOutOfScope } from '../../model/scope.ts';
import { valueOf, type AnnotatedService } from './service.ts';

export interface DecisionInput {
  /** The Service as it is about to be stored. For the sweeper that is the stored one. */
  service: AnnotatedService;
  /** Absent on a create. */
  stored: AnnotatedService | undefined;
  policy: Policy;
  /** Absent until the Nodes have first synced. */
  cluster: ClusterView | undefined;
  /** True for the sweeper. The webhook leaves our value alone when only the Nodes have changed. */
  followsNodes: boolean;
  /** Take over from another install. */
  adopt?: boolean;
}

export interface Decision {
  reason: Outcome;
  /** What the annotation holds after the edits. */
  value: string | undefined;
  /** Empty if the Service is right as it is. */
  edits: Edits;
  warnings: readonly Notice[];
  /** Where the addresses come from. Absent if the decision did not get that far. */
  list: AddressList | undefined;
  /** The stored value is the one that our record describes. */
  wasOurs: boolean;
  /** The stored value was made from Nodes newer than the caller's, so overwriting it could go backwards. */
  isViewBehind: boolean;
}

type Context = DecisionInput & EditContext;
type Proposal = Pick<Decision, 'reason' | 'edits'> & Partial<Pick<Decision, 'warnings' | 'list'>>;

const NO_EDITS: Edits = new Map();

/** Even a reorder makes kube-vip rebuild every address, so the order that is there stays. */
function inExistingOrder({ service, stored, policy }: Context, canonical: string): string {
  const existing = [valueOf(stored, policy), valueOf(service, policy)];
  return existing.find((value) => value !== undefined && isReordering(value, canonical)) ?? canonical;
}

function editsFor(context: Context, list: AddressList, view: string): Edits {
  const { service, policy, owners } = context;
  if (list.value === '') return keepStored(context);
  const value = inExistingOrder(context, list.value);
  // No Node gives an address, so someone else's value is kept. With a record on it, opting out would remove it.
  const isUntouched =
    list.selection.addresses.length === 0 &&
    owners.ownership.state === 'unrecorded' &&
    value === valueOf(service, policy);
  return isUntouched ? keep(context) : write(context, value, list.onlyOwn, view);
}

function outcomeOf(
  { service, stored, policy, owners }: Context,
  list: AddressList,
): 'Managed' | 'Held' | 'NoAddress' {
  if (list.selection.addresses.length > 0) return 'Managed';
  if (list.standIns.length > 0) return 'Held';
  if (list.own.some(({ source }) => source === EXTRA_IPS)) return 'Managed';
  const hasValue = 'value' in owners.ownership || (valueOf(service, policy) && valueOf(stored, policy));
  return list.value === '' && hasValue ? 'Held' : 'NoAddress';
}

function manage(context: Context, cluster: ClusterView): Proposal {
  const { service, stored, policy } = context;
  const inputs = inputsOf(service, stored, policy, cluster.families);
  const { isUnchanged, heldAt }: ReviewLimits = context.followsNodes
    ? {}
    : reviewLimitsOf(context, inputs, cluster);
  const [guards, selection] = exemptListed(
    valueOf(stored, policy),
    cluster.nodes,
    cluster.nodes.select(inputs.nodeQuery),
  );
  const taken = takenFromHost(context, cluster.nodes);
  if (taken) {
    const list = choose(inputs, guards, selection, splitList(valueOf(stored, policy) ?? ''));
    return { reason: 'Held', edits: keepStored(context), list, warnings: [taken] };
  }
  const isHolding = selection.addresses.length === 0 || heldAt !== undefined;
  const list = choose(inputs, guards, selection, isHolding ? storedNodeAddresses(context) : undefined);
  const edits = isUnchanged ? keep(context) : editsFor(context, list, heldAt ?? cluster.version);
  const reason = outcomeOf(context, list);
  if (reason === 'Managed') return { reason, edits, list, warnings: list.warnings };
  const dangers = reason === 'Held' && list.value === '' ? unsafe(valueOf(stored, policy), guards) : [];
  return {
    reason,
    edits,
    list,
    warnings: [noNodeAddress(reason, list, Boolean(stored)), ...dangers, ...list.warnings],
  };
}

function proposeInScope(context: Context): Proposal {
  const { service, cluster } = context;
  const limit = service.exceeds ?? exceededLimit(service);
  if (limit) return { reason: 'OverLimit', edits: keepStored(context), warnings: [overLimit(limit)] };
  return cluster
    ? manage(context, cluster)
    : { reason: 'NotSynced', edits: keep(context), warnings: [NOT_SYNCED] };
}

function propose(context: Context): Proposal {
  const { service, policy, owners, adopt } = context;
  if (service.isDeleting) return { reason: 'Deleting', edits: NO_EDITS };
  const outOfScope = whyOutOfScope(service, policy);
  if (pauseSetting(service) === 'on') return { reason: outOfScope ?? 'Paused', edits: NO_EDITS };
  if (outOfScope) return { reason: outOfScope, edits: release(context) };
  if (owners.rival !== undefined && !adopt) {
    const isContested = 'record' in owners.ownership && owners.ownership.record.key === policy.annotationKey;
    const edits = isContested ? NO_EDITS : release(context);
    return { reason: 'OwnedByAnotherInstall', edits, warnings: [ownedBy(owners.rival)] };
  }
  const wanted = proposeInScope(context);
  if (fits(service, wanted.edits)) return wanted;
  const edits = fits(service, keep(context)) ? keep(context) : NO_EDITS;
  return { ...wanted, reason: 'TooLarge', edits, warnings: [TOO_LARGE] };
}

export function decide(input: DecisionInput): Decision {
  const { service, stored, policy, cluster, followsNodes, adopt } = input;
  const owners = readOwners(service, stored, policy);
  const context: Context = { service, stored, policy, cluster, followsNodes, adopt, owners };
  const { reason, edits, list, warnings = [] } = propose(context);

  const given = valueOf(service, policy);
  const value = edits.has(policy.annotationKey) ? (edits.get(policy.annotationKey) ?? undefined) : given;
  const ours = 'value' in owners.ownership ? owners.ownership.value : undefined;
  const theirs = given === ours ? undefined : given;
  // A stored Service that is looked at again brings nothing new.
  const before = ours !== undefined || service === stored ? stored : undefined;
  return {
    reason,
    value,
    edits: differing(service.annotations, edits),
    warnings: [
      ...misspelt(service, policy),
      ...(value && (list || value !== given) ? overridden(service, policy, theirs, value) : []),
      ...warnings,
      ...(list ? mistakesOf(service, before, policy, value) : []),
    ],
    list,
    wasOurs: ours !== undefined,
    isViewBehind: cluster !== undefined && newerNodes(context, cluster) !== undefined,
  };
}
