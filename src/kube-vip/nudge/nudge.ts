// kube-vip v1.2 drops a Service when its list changes. It builds it again at the next event on the Service, and
// announces it at the next one on an EndpointSlice. Kubernetes copies a Service's labels to its EndpointSlices, so one
// changed label gives both, in that order. Where it does not, an annotation on one slice is the second event.
import type { V1EndpointSlice, V1EndpointSliceList, V1Service } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus, ignoring } from '../../kube/errors.ts';
import { ENDPOINT_SLICES, pathOf, SERVICES } from '../../kube/paths.ts';
import { digest } from '../../model/digest.ts';
import { keyOf, KUBE_VIP_DDNS, NUDGE, type Named } from '../../model/names.ts';
import type { Service } from '../../model/service.ts';
import { lookup } from '../../model/string-map.ts';
import { messageOf } from '../../model/text.ts';
import type { ServiceCache } from '../sweeper/stored-service.ts';

export interface NudgeParts {
  client: KubeClient;
  services: ServiceCache;
  signal: AbortSignal;
  log: Logger;
  countNudge: () => void;
}

/** The label counts the tries for a value, so that a new leader goes on where the last one stopped. */
export function triesOn({ labels }: Service, value: string): number {
  const [, sum, tries] = /^(\w+)-(\d)-/.exec(lookup(labels, NUDGE) ?? '') ?? [];
  return sum === digest(value, 8) ? Number(tries) : 0;
}

const servingIn = ({ endpoints }: V1EndpointSlice): number =>
  // The API server sends null for none.
  (endpoints ?? []).filter(({ conditions }) => conditions?.serving !== false).length;

/** Kubernetes' controller has kept up if it has copied the last label. A write of ours would only make its next fail. */
function getsLabel({ metadata }: V1EndpointSlice, { labels }: Service, mark: string): boolean {
  const own = metadata?.labels ?? {};
  return (
    own['endpointslice.kubernetes.io/managed-by'] === 'endpointslice-controller.k8s.io' &&
    [lookup(labels, NUDGE), mark].includes(own[NUDGE])
  );
}

export function listSlices(
  { client, signal }: NudgeParts,
  { namespace, name }: Named,
): Promise<V1EndpointSliceList> {
  const query = { labelSelector: `kubernetes.io/service-name=${name}`, limit: '100' };
  return client.get(pathOf(ENDPOINT_SLICES, { namespace }), { query, signal });
}

/** kube-vip takes the slice that it last heard of for all the endpoints, so an empty one would make it withdraw. */
async function touchSlice(parts: NudgeParts, service: Service, mark: string): Promise<void> {
  const { client, signal } = parts;
  const { items } = await listSlices(parts, service);
  const [fullest] = items.toSorted((a, b) => servingIn(b) - servingIn(a));
  if (!fullest?.endpoints?.length || getsLabel(fullest, service, mark)) return;
  const patch = { metadata: { annotations: { [NUDGE]: mark } } };
  await client.mergePatch(pathOf(ENDPOINT_SLICES, fullest.metadata), patch, { signal }).catch(ignoring(404));
}

export interface Nudge {
  value: string;
  attempt: number;
  withReset: boolean;
}

/**
 * kube-vip drops what it has built for a Service whenever this annotation changes. "false" is its default, and the
 * second write takes it away again, whatever has happened since the first.
 */
async function resetAndLabel(parts: NudgeParts, service: Service, labels: object): Promise<V1Service> {
  const { client, services, signal } = parts;
  await services.patch(service, { metadata: { labels, annotations: { [KUBE_VIP_DDNS]: 'false' } } }, signal);
  const undo = { metadata: { annotations: { [KUBE_VIP_DDNS]: null } } };
  const stored = await client.mergePatch<V1Service>(pathOf(SERVICES, service), undo, { signal });
  services.observe(stored);
  return stored;
}

async function write(
  parts: NudgeParts,
  service: Service,
  { value, attempt, withReset }: Nudge,
): Promise<void> {
  // The version makes it differ from the last one even when a value comes back.
  const mark = `${digest(value, 8)}-${attempt}-${service.resourceVersion}`;
  const labels = { [NUDGE]: mark };
  const { spec } =
    withReset && lookup(service.annotations, KUBE_VIP_DDNS) === undefined
      ? await resetAndLabel(parts, service, labels)
      : await parts.services.patch(service, { metadata: { labels } }, parts.signal);
  // An install may go without the right to EndpointSlices, which a Service with a selector seldom needs.
  await touchSlice(parts, service, mark).catch(spec?.selector ? ignoring(403) : undefined);
}

/** Fails with 409 if the Service has changed since we read it, as when kube-vip has just followed. */
export async function nudge(parts: NudgeParts, service: Service, what: Nudge): Promise<void> {
  const details = { service: keyOf(service), attempt: what.attempt, withReset: what.withReset };
  try {
    await write(parts, service, what);
    parts.countNudge();
    parts.log.info(details, 'Nudged kube-vip');
  } catch (error) {
    if (parts.signal.aborted || hasStatus(error, 404, 409)) throw error;
    // It counts as a try all the same, so that one that is always refused ends in the warning.
    parts.log.warn(details, `Could not nudge kube-vip. ${messageOf(error)}`);
  }
}

export async function removeLabel({ client, signal }: NudgeParts, service: Named): Promise<void> {
  const patch = { metadata: { labels: { [NUDGE]: null } } };
  await client.mergePatch(pathOf(SERVICES, service), patch, { signal }).catch(ignoring(404));
}
