import type { V1Service } from '@kubernetes/client-node';
import { brief, causeOfChange } from '../addresses/causes.ts';
import type { NodeView } from '../addresses/node-view.ts';
import { subjectOf, type EventRecorder } from '../kube/events.ts';
import { SERVICES } from '../kube/paths.ts';
import type { Patch, WatchCache } from '../kube/watch-cache.ts';
import type { Service } from '../model/service.ts';
import { verified } from '../runtime/verified.ts';
import type { Plan } from './delivery.ts';

/** As many writes at a time as a bare client gains from. More would only queue in the API server. */
export const CONCURRENCY = 16;

export interface Writer<S> {
  services: WatchCache<V1Service, S>;
  events: EventRecorder;
  signal: AbortSignal;
  fieldManager?: string | undefined;
  /** The Node that last had an address, where that is known. */
  formerOwner?: (address: string) => string | undefined;
}

/** Stores the plan's patch, and tells of changed addresses. Fails with 409 if the Service has changed since it was read. */
export async function apply<S extends Service>(
  { services, events, signal, fieldManager, formerOwner }: Writer<S>,
  service: S,
  { patch, from, to, list, outcome, cause }: Plan & { patch: Patch },
  nodes: NodeView,
): Promise<{ stored: V1Service; cause: string | undefined }> {
  const stored = await verified(patch, services.patch(service, patch, signal, fieldManager));
  if (from === to) return { stored, cause: undefined };
  cause ??= list ? causeOfChange(from, { ...list, value: to ?? '' }, nodes, formerOwner) : outcome;
  const subject = subjectOf(SERVICES, service);
  if (to === undefined) events.normal(subject, 'ValueRemoved', `Removed ${brief(from)}: ${cause}`);
  else events.normal(subject, 'ValueChanged', `Changed from ${brief(from)} to ${brief(to)}: ${cause}`);
  return { stored, cause };
}
