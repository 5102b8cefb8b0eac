// The sweeper, fed by one list.
import { setMaxListeners } from 'node:events';
import type { V1Service } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import type { ClusterView } from '../../addresses/choose.ts';
import { kubeVipGuard } from '../plan/guard.ts';
import { concernsUs } from '../plan/service.ts';
import type { KubeClient } from '../../kube/client.ts';
import { readClusterView } from '../../reconcile/cluster-view.ts';
import { hasStatus } from '../../kube/errors.ts';
import { subjectOf, type EventRecorder } from '../../kube/events.ts';
import { SERVICES } from '../../kube/paths.ts';
import { WatchCache } from '../../kube/watch-cache.ts';
import type { Policy } from '../../model/policy.ts';
import type { Notice, Outcome } from '../../model/reasons.ts';
import { messageOf } from '../../model/text.ts';
import { NamespaceBudget, weightOf } from '../../reconcile/namespace-budget.ts';
import { slimStored, type ServiceCache, type StoredService } from './stored-service.ts';
import { apply, CONCURRENCY } from '../../reconcile/apply.ts';
import { FreshNodes } from '../../reconcile/fresh-nodes.ts';
import { giveKeysBack, planSweep, type SweepPlan } from './plan.ts';

export interface Pass {
  client: KubeClient;
  log: Logger;
  events: EventRecorder;
  policy: Policy;
  /** Only the Services of this one. */
  namespace?: string | undefined;
  dryRun: boolean;
  adopt: boolean;
  onProgress: (done: number, total: number) => void;
}

/** Part of `sweep -o json`. */
export interface SweptService {
  namespace: string;
  name: string;
  /** `recorded`: only our record was written or removed, so no address changed. */
  result: 'changed' | 'recorded' | 'unchanged' | 'failed';
  reason: Outcome;
  from: string | null;
  to: string | null;
  warnings: readonly Notice[];
  error?: string;
}

const MAX_ATTEMPTS = 5;

interface Sweep extends Pass {
  services: ServiceCache;
  signal: AbortSignal;
  freshNodes: FreshNodes<StoredService>;
  view: () => ClusterView;
}

function report({ namespace, name }: StoredService, plan: SweepPlan): SweptService {
  const { outcome: reason, from = null, to = null, patch, notices } = plan;
  const warnings = notices.map((notice) => ({ reason: notice.reason, message: notice.message }));
  const result = !patch ? 'unchanged' : from === to ? 'recorded' : 'changed';
  return { namespace, name, result, reason, from, to, warnings };
}

async function sweepOne(sweep: Sweep, key: string, attempt = 1): Promise<SweptService | undefined> {
  const { services, policy, adopt, freshNodes, view, events } = sweep;
  const service = services.items.get(key);
  if (!service) return undefined;
  const planNow = (): SweepPlan => planSweep(service, { policy, adopt, cluster: view() });
  let plan = planNow();
  try {
    if (plan.patch && plan.list && !freshNodes.areNewerThan(service))
      plan = await freshNodes.list().then(planNow);
    if (sweep.dryRun) return report(service, plan);
    const { patch, notices } = plan;
    const written = patch && (await apply(sweep, service, { ...plan, patch }, view().nodes));
    await giveKeysBack(sweep, service, written?.stored);
    for (const { reason, message } of patch ? notices : [])
      events.warning(subjectOf(SERVICES, service), reason, message);
    return report(service, plan);
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    if (hasStatus(error, 409) && attempt < MAX_ATTEMPTS) return sweepOne(sweep, key, attempt + 1);
    return { ...report(service, plan), result: 'failed', error: messageOf(error) };
  }
}

/** Brings every stored Service up to date once. One that fails does not stop the rest. */
export async function sweepOnce(pass: Pass): Promise<SweptService[]> {
  const { client, log, policy, namespace } = pass;
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const budget = new NamespaceBudget(weightOf);
  const slim = (raw: V1Service): StoredService | undefined =>
    [slimStored(raw, policy, budget)].find((service) => service && concernsUs(service, policy));
  const services = new WatchCache(client, log, { resource: SERVICES, namespace, slim, timeoutSeconds: 0 });
  await services.list(signal);
  let cluster: ClusterView;
  const listNodes = async (): Promise<void> =>
    void (cluster = await readClusterView(client, policy, kubeVipGuard));
  const freshNodes = new FreshNodes(services.items, listNodes, signal);
  const sweep: Sweep = { ...pass, services, signal, freshNodes, view: () => cluster };
  await freshNodes.list();

  const keys = [...services.items.keys()];
  const results: (SweptService | undefined)[] = [];
  const remaining = keys.entries();
  let done = 0;
  const work = async (): Promise<void> => {
    for (const [index, key] of remaining) {
      results[index] = await sweepOne(sweep, key);
      pass.onProgress(++done, keys.length);
    }
  };
  await Promise.all(Array.from({ length: CONCURRENCY }, work));
  return results.filter((result) => result !== undefined);
}
