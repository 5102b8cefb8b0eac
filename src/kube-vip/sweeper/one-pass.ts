// The sweeper, fed by one list.
import { setMaxListeners } from 'node:events';
import type { V1Service } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import type { ClusterView } from '../../addresses/choose.ts';
import { kubeVipGuard } from '../plan/guard.ts';
import type { Decision } from '../plan/decide.ts';
import { concernsUs, valueOf } from '../plan/service.ts';
import type { KubeClient } from '../../kube/client.ts';
import { readClusterView } from '../../reconcile/cluster-view.ts';
import { hasStatus } from '../../kube/errors.ts';
import { subjectOf, type EventRecorder } from '../../kube/events.ts';
import { SERVICES } from '../../kube/paths.ts';
import { WatchCache } from '../../kube/watch-cache.ts';
import type { Policy } from '../../model/policy.ts';
import type { Notice, Outcome } from '../../model/reasons.ts';
import type { Service } from '../../model/service.ts';
import { messageOf } from '../../model/text.ts';
import { NamespaceBudget } from '../../reconcile/namespace-budget.ts';
import { slimStored, type StoredService } from './stored-service.ts';
import { CONCURRENCY, Sweeper } from './sweeper.ts';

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

function report(
  service: Service,
  policy: Policy,
  { reason, value, edits, warnings }: Decision,
): SweptService {
  const from = valueOf(service, policy);
  const written = from === value ? 'recorded' : 'changed';
  const { namespace, name } = service;
  return {
    namespace,
    name,
    result: edits.size > 0 ? written : 'unchanged',
    reason,
    from: from ?? null,
    to: value ?? null,
    warnings,
  };
}

async function sweepOne(
  pass: Pass,
  sweeper: Sweeper,
  read: () => StoredService | undefined,
  attempt = 1,
): Promise<SweptService | undefined> {
  const service = read();
  if (!service) return undefined;
  let decision = sweeper.decide(service);
  try {
    if (decision.edits.size > 0 && sweeper.isInDoubt(service, decision))
      decision = await sweeper.listNodes().then(() => sweeper.decide(service));
    if (!pass.dryRun) await sweeper.apply(service, decision);
    for (const { reason, message } of decision.edits.size > 0 && !pass.dryRun ? decision.warnings : [])
      pass.events.warning(subjectOf(SERVICES, service), reason, message);
    return report(service, pass.policy, decision);
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    if (hasStatus(error, 409) && attempt < MAX_ATTEMPTS) return sweepOne(pass, sweeper, read, attempt + 1);
    return { ...report(service, pass.policy, decision), result: 'failed', error: messageOf(error) };
  }
}

/** Brings every stored Service up to date once. One that fails does not stop the rest. */
export async function sweepOnce(pass: Pass): Promise<SweptService[]> {
  const { client, log, policy, namespace } = pass;
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const budget = new NamespaceBudget();
  const slim = (raw: V1Service): StoredService | undefined =>
    [slimStored(raw, policy, budget)].find((service) => service && concernsUs(service, policy));
  const services = new WatchCache(client, log, { resource: SERVICES, namespace, slim, timeoutSeconds: 0 });
  await services.list(signal);
  let cluster: ClusterView;
  const listNodes = async (): Promise<void> =>
    void (cluster = await readClusterView(client, policy, kubeVipGuard));
  const sweeper = new Sweeper({ ...pass, services, signal, listNodes, view: () => cluster });
  await sweeper.listNodes();

  const keys = [...services.items.keys()];
  const results: (SweptService | undefined)[] = [];
  const remaining = keys.entries();
  let done = 0;
  const work = async (): Promise<void> => {
    for (const [index, key] of remaining) {
      results[index] = await sweepOne(pass, sweeper, () => services.items.get(key));
      pass.onProgress(++done, keys.length);
    }
  };
  await Promise.all(Array.from({ length: CONCURRENCY }, work));
  return results.filter((result) => result !== undefined);
}
