// Makes the writes of fill.ts, in a queue of their own: a withdrawal from the status never waits for one.
import type { V1Service } from '@kubernetes/client-node';
import { CONCURRENCY } from '../../reconcile/apply.ts';
import { hasStatus } from '../../kube/errors.ts';
import { subjectOf } from '../../kube/events.ts';
import { pathOf, SERVICES } from '../../kube/paths.ts';
import { pauseSetting } from '../../model/scope.ts';
import { messageOf } from '../../model/text.ts';
import { BackingOff, RivalBackoff } from '../../runtime/rival-backoff.ts';
import { verified } from '../../runtime/verified.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import type { DirectService } from '../plan/service.ts';
import { fillManager, fillOf } from './exposure.ts';
import type { WriterParts } from './parts.ts';

/** A pause does not switch `private` off. */
const needsFill = ({ exposure, outOfScope }: DirectService, isPaused: boolean): boolean =>
  exposure.due !== undefined && !outOfScope && (exposure.isPrivate || !isPaused);

const isDue = (service: DirectService | undefined): service is DirectService =>
  service !== undefined && needsFill(service, pauseSetting(service) === 'on');

export function startFilling({ runtime, term, services, cluster: { policy } }: WriterParts): void {
  const { signal, events } = term;
  const queue = new WorkQueue(signal);
  const backoffs = new Map<string, RivalBackoff>();

  async function fill(key: string, service: DirectService): Promise<void> {
    // The cache keeps neither the ports nor managedFields.
    const raw = await runtime.client.get<V1Service>(pathOf(SERVICES, service), { signal });
    const isCurrent = raw.metadata?.resourceVersion === service.resourceVersion;
    const patch = isCurrent ? fillOf(raw, policy).patch : undefined;
    if (!patch) return services.observe(raw);
    const send = (): Promise<V1Service> => services.patch(service, patch, signal, fillManager(policy));
    if (!patch.spec) return send().then(() => undefined);
    const backoff = backoffs.get(key) ?? new RivalBackoff();
    backoffs.set(key, backoff);
    await backoff.write({ part: 'the source ranges or NodePorts', goal: patch }, () =>
      verified(patch, send()),
    );
    runtime.log.info({ service: key, filledIn: patch.metadata.annotations }, 'Patched the spec');
  }

  services.subscribe(signal, (key, service, previous) => {
    if (service?.uid !== previous?.uid) backoffs.delete(key);
    if (isDue(service)) queue.add(key);
  });
  queue.start(CONCURRENCY, async (key) => {
    const service = services.items.get(key);
    if (!isDue(service)) return;
    try {
      await fill(key, service);
    } catch (error) {
      if (signal.aborted || hasStatus(error, 404, 409)) throw error;
      const isBackingOff = error instanceof BackingOff;
      const message = `Cannot set the source ranges and NodePorts. ${messageOf(error)}`;
      events.warning(subjectOf(SERVICES, service), isBackingOff ? 'RivalWriter' : 'WriteRefused', message);
      if (!isBackingOff) throw error;
      queue.addAfter(key, error.pauseMs);
    }
  });
}
