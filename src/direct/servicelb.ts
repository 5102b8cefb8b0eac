// Removes ServiceLB's finalizer from the Services that direct has taken over.
import type { V1Service } from '@kubernetes/client-node';
import { hasStatus } from '../kube/errors.ts';
import { subjectOf } from '../kube/events.ts';
import { pathOf, SERVICES } from '../kube/paths.ts';
import type { WatchCache } from '../kube/watch-cache.ts';
import { pauseSetting } from '../model/scope.ts';
import { messageOf } from '../model/text.ts';
import type { NodeTracker } from '../reconcile/node-tracker.ts';
import type { Term } from '../runtime/controller.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { WorkQueue } from '../runtime/work-queue.ts';
import type { DirectService } from './plan/service.ts';
import { CLEANUP_FINALIZER, isServiceLbGone } from './plan/servicelb.ts';

export interface FinalizerParts {
  runtime: Runtime;
  tracker: NodeTracker;
  services: WatchCache<V1Service, DirectService>;
  fieldManager: string;
}

/** For the length of the term. It has a queue of its own, so that a refusal here never delays an address. */
export function removeServiceLbFinalizers(parts: FinalizerParts, { signal, events }: Term): void {
  const { runtime, tracker, services, fieldManager } = parts;
  const queue = new WorkQueue(signal);
  const waiting = new Set<string>();
  /** By key, the UID. A finalizer that comes back has a live owner after all, so we never remove one twice. */
  const done = new Map<string, string | undefined>();

  async function remove(key: string): Promise<void> {
    const service = services.items.get(key);
    if (!service || !waiting.has(key) || !isServiceLbGone([...tracker.nodes.items.values()])) return;
    const { resourceVersion, uid, otherFinalizers: finalizers } = service;
    // Through the status, as Kubernetes' own controller does it, so we need no right to edit Services.
    const path = `${pathOf(SERVICES, service)}/status`;
    await runtime.client.mergePatch(
      path,
      { metadata: { resourceVersion, finalizers } },
      { signal, query: { fieldManager } },
    );
    if (services.items.has(key)) done.set(key, uid);
    const message = `removed the finalizer ${CLEANUP_FINALIZER}, since k3s's ServiceLB is off`;
    events.normal(subjectOf(SERVICES, service), 'FinalizerRemoved', message);
  }

  services.subscribe(signal, (key, service) => {
    if (!service) done.delete(key);
    const isOurs = service && !service.outOfScope && pauseSetting(service) !== 'on';
    if (isOurs && service.otherFinalizers && done.get(key) !== service.uid) {
      waiting.add(key);
      queue.add(key);
    } else waiting.delete(key);
  });
  tracker.nodes.subscribe(signal, (_name, node, previous) => {
    const wasObstacle = previous?.runsServiceLb === true || previous?.isInCloud === true;
    if (wasObstacle || node?.runsServiceLb === false) for (const key of waiting) queue.add(key);
  });
  queue.start(2, (key) =>
    remove(key).catch((error: unknown) => {
      if (!hasStatus(error, 404, 409) && !signal.aborted)
        runtime.log.warn({ key }, `Will try again to remove ServiceLB's finalizer. ${messageOf(error)}`);
      throw error;
    }),
  );
}
