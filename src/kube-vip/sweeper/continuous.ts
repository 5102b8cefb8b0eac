// The sweeper, fed by watches.
import { keyOf, SETTINGS_DIGEST } from '../../model/names.ts';
import { leaseOf, policyDigest, type Policy } from '../../model/policy.ts';
import type { Reason } from '../../model/reasons.ts';
import { OUTCOMES } from '../../model/reasons/annotation.ts';
import { ANNOUNCEMENT_PROBLEMS } from '../../model/reasons/announcements.ts';
import { conflictWarnings } from '../../ports/conflicts.ts';
import type { PortIndex } from '../../ports/port-index.ts';
import { CONCURRENCY } from '../../reconcile/apply.ts';
import type { Delivery } from '../../reconcile/delivery.ts';
import type { NodeTracker } from '../../reconcile/node-tracker.ts';
import { Reconciler } from '../../reconcile/reconciler.ts';
import { runController, watching, type Term } from '../../runtime/controller.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { Nudger } from '../nudge/nudger.ts';
import { concernsUs } from '../plan/service.ts';
import { giveKeysBack, isRepair, planSweep, type LastPlan, type SweepPlan } from './plan.ts';
import type { ServiceCache, StoredService } from './stored-service.ts';

export interface SweeperParts {
  runtime: Runtime;
  policy: Policy;
  tracker: NodeTracker;
  services: ServiceCache;
  ports: PortIndex;
  settleMs: number;
  noNudge: boolean;
}

const LASTING_PROBLEMS: Reason[] = [
  'PortConflict',
  'UnsafeValue',
  'RivalWriter',
  'NodeFlapping',
  'DiscoveryFailing',
];

function kubeVipDelivery(
  parts: SweeperParts,
  term: Term,
  count: Record<'repair' | 'nudge', () => void>,
): Delivery<StoredService, SweepPlan, LastPlan> {
  const { runtime, policy, tracker, services, ports } = parts;
  const nudger = new Nudger(parts, term, count.nudge);
  // What is wrong with a Service that was stored under other settings is no miss of the webhook's.
  const hadSameSettings = [undefined, policyDigest(policy)].includes(tracker.leaseNotes[SETTINGS_DIGEST]);
  const inherited = new Set(hadSameSettings ? [] : Array.from(services.items.values(), ({ uid }) => uid));
  return {
    plan(service, { state }) {
      if (!concernsUs(service, policy)) return undefined;
      const plan = planSweep(service, { policy, cluster: tracker.view() }, state);
      const conflicts = plan.list ? conflictWarnings(ports, service, plan.to) : [];
      return conflicts.length > 0 ? { ...plan, notices: [...plan.notices, ...conflicts] } : plan;
    },
    async afterWrite(service, plan, { state }, stored) {
      if (!inherited.delete(service.uid) && isRepair(plan, state)) count.repair();
      [state.outcome, state.inputs] = [plan.outcome, plan.inputs];
      await giveKeysBack({ client: runtime.client, services, signal: term.signal }, service, stored);
      // kube-vip starts a nudged Service afresh, which would delete a node's own address too.
      const isSafe = !plan.notices.some(({ reason }) => reason === 'UnsafeValue');
      return nudger.check(keyOf(service), plan.list !== undefined && isSafe);
    },
    onForget: (key) => nudger.release(key),
    overlapping: (service) => ports.neighbours(keyOf(service)),
  };
}

/** Sweeps whenever this replica holds the Lease. The Nodes must have synced. */
export async function sweepContinuously(parts: SweeperParts): Promise<void> {
  const { runtime, policy, tracker, services } = parts;
  const { metrics } = runtime;
  const countPatch = metrics.counter('patches_total', ['written', 'conflict', 'failed']);
  const count = { repair: metrics.counter('repairs_total'), nudge: metrics.counter('nudges_total') };
  await runController(runtime, {
    lease: leaseOf(policy),
    handover: tracker.handover({ [SETTINGS_DIGEST]: policyDigest(policy) }),
    watches: [
      tracker.watch,
      watching('the Services', services, (key, ...versions) =>
        versions.some((service) => service && concernsUs(service, policy)) ? [key] : [],
      ),
    ],
    // The webhook needs only the Nodes.
    isReadyEarly: true,
    concurrency: CONCURRENCY,
    gauge: {
      name: 'services',
      states: [...Object.keys({ ...OUTCOMES, ...ANNOUNCEMENT_PROBLEMS }), ...LASTING_PROBLEMS],
    },
    // Sent alongside the patches, Events nearly double the time of a sweep.
    eventsYield: true,
    isQuiet: true,
    lead(term) {
      const reconciler = new Reconciler({ ...parts, countPatch }, term, kubeVipDelivery(parts, term, count));
      return (key) => reconciler.reconcile(key);
    },
  });
}
