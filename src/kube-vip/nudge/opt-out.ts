// Without its annotation kube-vip serves the addresses in the status. v1.2 takes that for a change, and drops them.
import { isServedByKubeVip } from '../plan/announcements.ts';
import { concernsUs, valueOf, type AnnotatedService } from '../plan/service.ts';
import { namedBy } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import { nudge, removeLabel, type NudgeParts } from './nudge.ts';
import { RateLimiter } from './rate-limiter.ts';

/** Long enough for kube-vip to see each write on its own. */
const STEP_MS = 1000;

/**
 * Nudges each Service that has just lost our value, and then removes the label. The status stays right whether or not
 * kube-vip has dropped the addresses, so nothing tells which Services need it.
 */
export function nudgeAfterOptOut(parts: NudgeParts, policy: Policy): void {
  const { services, signal } = parts;
  const queue = new WorkQueue(signal);
  const limiter = new RateLimiter(queue, signal);
  const labelled = new Set<string>();
  const restsOnStatus = (service: AnnotatedService | undefined): service is AnnotatedService =>
    Boolean(
      service?.ingress.length &&
      isServedByKubeVip(service, policy) &&
      !valueOf(service, policy) &&
      !concernsUs(service, policy),
    );

  async function step(key: string): Promise<void> {
    if (labelled.has(key)) {
      await removeLabel(parts, namedBy(key));
      labelled.delete(key);
      return;
    }
    const service = services.items.get(key);
    if (!restsOnStatus(service)) return limiter.forget(key);
    if (!limiter.take(key, true)) return;
    await nudge(parts, service, { value: '', attempt: 1, withReset: false });
    labelled.add(key);
    queue.addAfter(key, STEP_MS);
  }

  queue.start(4, step);
  services.subscribe(signal, (key, service, before) => {
    if (before && valueOf(before, policy) && concernsUs(before, policy) && restsOnStatus(service))
      queue.addAfter(key, STEP_MS);
  });
}
