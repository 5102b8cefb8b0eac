// The sweeper, fed by watches.
import { concernsUs, type AnnotatedService } from '../plan/service.ts';
import { SETTINGS_DIGEST } from '../../model/names.ts';
import { leaseOf, policyDigest } from '../../model/policy.ts';
import type { Reason } from '../../model/reasons.ts';
import { OUTCOMES } from '../../model/reasons/annotation.ts';
import { MISSES } from '../../model/reasons/uptake.ts';
import { runController, watching } from '../../runtime/controller.ts';
import { Reconciler, type ContinuousParts, type Counters } from './reconciler.ts';
import { CONCURRENCY } from './sweeper.ts';

const LASTING_PROBLEMS: Reason[] = ['PortConflict', 'UnsafeValue', 'RivalWriter', 'NodeFlapping'];

/** Sweeps whenever this replica holds the Lease. The Nodes must have synced. */
export async function sweepContinuously(parts: ContinuousParts): Promise<void> {
  const { runtime, policy, services } = parts;
  const counters: Counters = {
    patch: runtime.metrics.counter('patches_total', ['written', 'conflict', 'failed']),
    repair: runtime.metrics.counter('repairs_total'),
    nudge: runtime.metrics.counter('nudges_total'),
  };
  const isOurs = (service: AnnotatedService | undefined): boolean =>
    Boolean(service && concernsUs(service, policy));
  await runController(runtime, {
    lease: leaseOf(policy),
    leaseAnnotations: () => ({ [SETTINGS_DIGEST]: policyDigest(policy), ...parts.tracker.sharedHistory() }),
    watches: [watching('the Services', services, (key, ...versions) => (versions.some(isOurs) ? [key] : []))],
    // The webhook needs only the Nodes.
    isReadyEarly: true,
    concurrency: CONCURRENCY,
    gauge: {
      name: 'services',
      states: [...Object.keys({ ...OUTCOMES, ...MISSES }), ...LASTING_PROBLEMS],
    },
    // Sent alongside the patches, Events nearly double the time of a sweep.
    eventsYield: true,
    isQuiet: true,
    lead(term) {
      const reconciler = new Reconciler(parts, term, counters);
      return (key) => reconciler.reconcile(key);
    },
  });
}
