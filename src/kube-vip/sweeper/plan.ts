// From the decision that the webhook shares to the sweeper's write.
import type { V1Service } from '@kubernetes/client-node';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { pathOf, SERVICES } from '../../kube/paths.ts';
import type { Patch } from '../../kube/watch-cache.ts';
import { digest } from '../../model/digest.ts';
import { lookup, type Edits } from '../../model/string-map.ts';
import type { Plan } from '../../reconcile/delivery.ts';
import { decide, type Decision, type DecisionInput } from '../plan/decide.ts';
import { restoreManagers, APPLIED_BY } from '../plan/managers.ts';
import { valueOf } from '../plan/service.ts';
import type { ServiceCache, StoredService } from './stored-service.ts';

export interface SweepPlan extends Plan {
  outcome: Decision['reason'];
  wasOurs: boolean;
  /** A digest of what the Service says about its addresses. */
  inputs: string;
}

/** Of the last plan that was carried out. */
export type LastPlan = Pick<SweepPlan, 'outcome' | 'inputs'>;

function inputsDigest({ list }: Decision): string {
  if (!list) return '';
  const { nodeQuery, candidates } = list.inputs;
  const isPlain = candidates.length === 0 && nodeQuery.selector === '' && nodeQuery.pool === undefined;
  return isPlain ? nodeQuery.families.join() : digest(JSON.stringify(list.inputs));
}

function patchOf({ applied }: StoredService, edits: Edits): Patch | undefined {
  if (edits.size === 0) return undefined;
  const annotations = Object.fromEntries(edits);
  const taken = applied?.filter(([, key]) => edits.get(key));
  if (taken?.length) annotations[APPLIED_BY] = JSON.stringify(taken);
  return { metadata: { annotations } };
}

export function planSweep(
  service: StoredService,
  { policy, cluster, adopt }: Pick<DecisionInput, 'policy' | 'cluster' | 'adopt'>,
  last: Partial<LastPlan> = {},
): SweepPlan {
  const decision = decide({ service, stored: service, policy, cluster, followsNodes: true, adopt });
  const { reason: outcome, warnings: notices, list, value: to, edits, wasOurs, isViewBehind } = decision;
  const inputs = inputsDigest(decision);
  return {
    outcome,
    notices,
    list,
    from: valueOf(service, policy),
    to,
    patch: patchOf(service, edits),
    write: { part: 'the value', goal: to ?? '', rival: service.writer },
    // The record alone cannot tell: a webhook that found the same addresses, or none, left it as it was.
    mayGoBackwards: isViewBehind || last.inputs !== inputs,
    wasOurs,
    inputs,
  };
}

/** Whether a change of value makes up for a write that the webhook missed, rather than following the Nodes. */
export function isRepair(plan: SweepPlan, last: Partial<LastPlan>): boolean {
  if (plan.from === plan.to) return false;
  if (!plan.list) return plan.outcome !== 'NamespaceNotWatched';
  if (!plan.wasOurs) return (last.outcome ?? 'Managed') === 'Managed';
  return (last.inputs ?? plan.inputs) !== plan.inputs;
}

/** The second write that plan/managers.ts explains. `stored` is the reply to the first, if we have just made that. */
export async function giveKeysBack(
  { client, services, signal }: { client: KubeClient; services: ServiceCache; signal: AbortSignal },
  service: StoredService,
  stored: V1Service | undefined,
): Promise<void> {
  if (lookup(stored?.metadata?.annotations ?? service.annotations, APPLIED_BY) === undefined) return;
  stored ??= await client.get<V1Service>(pathOf(SERVICES, service), { signal });
  const version = { ...service, resourceVersion: stored.metadata?.resourceVersion };
  // After a lost race the annotation is still there, and brings us back.
  await services.patch(version, { metadata: restoreManagers(stored) }, signal).catch(ignoring(409));
}
