import { EventRecorder, subjectOf } from '../../kube/events.ts';
import { SERVICES } from '../../kube/paths.ts';
import { keyOf } from '../../model/names.ts';
import type { Service } from '../../model/service.ts';
import type { Runtime } from '../../runtime/runtime.ts';

const EVERY_MS = 60_000;
const MAX_EVENTS = 100;

/**
 * Only the writer sees the warning when the webhook undoes its value, and a program reads no warnings. So this counts
 * it and tells the operator: once a minute for each Service, and for so many Services.
 */
export function reportOverruled(
  { client, log, metrics, stopped }: Runtime,
  component: string,
): (service: Service, writer: string) => void {
  const count = metrics.counter('values_overruled_total');
  const events = new EventRecorder(client, log, component);
  void events.run(stopped, () => Promise.resolve());
  const told = new Set<string>();
  setInterval(() => told.clear(), EVERY_MS).unref();
  return (service, writer) => {
    count();
    if (told.size >= MAX_EVENTS || told.has(keyOf(service))) return;
    told.add(keyOf(service));
    const message = `${writer} tried to set the value, and the webhook kept ours`;
    events.warning(subjectOf(SERVICES, service), 'RivalWriter', message);
    log.warn({ key: keyOf(service), reason: 'RivalWriter' }, message);
  };
}
