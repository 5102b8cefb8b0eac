// What a Service is due, and what to write on it. Pure.
import { callsForRelease, WHY_NOT_OURS } from '../../model/class-scope.ts';
import { parseCidr, unusableKind } from '../../model/address.ts';
import type { Notice } from '../../model/reasons.ts';
import { differing, lookup, type Edits } from '../../model/string-map.ts';
import { quote } from '../../model/text.ts';
import type { Allocation } from './api.ts';
import {
  CONDITION,
  conditionOf,
  ID,
  IP,
  isMarked,
  VIP,
  type AllocatedService,
  type Condition,
} from './service.ts';

export type Intent = { action: 'hold' | 'release' | 'ignore' } | { action: 'warn'; warning: Notice };

/** A merge patch of `status`. */
export interface StatusPatch {
  loadBalancer: { ingress: AllocatedService['published'] };
  conditions: readonly Condition[];
}

/** The reason of the Event and of the condition, when the API does not know an id. */
export const LOST = 'AllocationLost';

export function isLoss({ reason }: Notice): boolean {
  return reason === LOST;
}

/** A POST may have been sent since its id was lost. */
export function isBeingReplaced(service: AllocatedService): boolean {
  return conditionOf(service)?.reason === LOST;
}

export function isSupported(port: string): boolean {
  return port.endsWith('/TCP') || port.endsWith('/UDP');
}

/** One spelling, whatever their order. */
export function formatPorts(ports: readonly string[]): string {
  return ports
    .toSorted((a, b) => parseInt(a) - parseInt(b) || (a < b ? -1 : 1))
    .join(',')
    .toLowerCase();
}

export function whyNotAllocatable({ ports }: AllocatedService): Notice | undefined {
  if (ports.length === 0) return { reason: 'NoPorts', message: 'No address: the Service has no ports' };
  const unsupported = formatPorts(ports.filter((port) => !isSupported(port)));
  return unsupported
    ? { reason: 'UnsupportedProtocol', message: `No address: the API takes TCP and UDP, not ${unsupported}` }
    : undefined;
}

export function recordOf(service: AllocatedService): { id: string; ports: string } | undefined {
  const [, id, ports = ''] =
    /^Allocation (.+) for ports (\S*)$/.exec(conditionOf(service)?.message ?? '') ?? [];
  return id ? { id, ports } : undefined;
}

/** The ids that may be the Service's, the most trustworthy first. */
export function candidateIds(service: AllocatedService, remembered?: string): string[] {
  const ids = [recordOf(service)?.id, remembered, lookup(service.annotations, ID)?.trim()];
  return [...new Set(ids.flatMap((id) => id || []))];
}

/** We served it, and a class changes only by way of another type, which we must have missed. */
export function hasChangedHands(service: AllocatedService): boolean {
  return service.scope === 'OtherClass' && conditionOf(service) !== undefined;
}

export function intentOf(service: AllocatedService): Intent {
  const { scope } = service;
  if (callsForRelease(scope)) return { action: isMarked(service) ? 'release' : 'ignore' };
  if (hasChangedHands(service)) return { action: 'release' };
  if (scope !== 'Ours') {
    const message = `It keeps its address, but is not looked after: ${WHY_NOT_OURS[scope]}`;
    return service.hasFinalizer
      ? { action: 'warn', warning: { reason: 'NotClaimed', message } }
      : { action: 'ignore' };
  }
  // Without the finalizer, nothing can have been asked for.
  const warning =
    service.hasFinalizer || candidateIds(service).length > 0 ? undefined : whyNotAllocatable(service);
  return warning ? { action: 'warn', warning } : { action: 'hold' };
}

/** The bare IP, if the API gave one that a client could reach. */
export function addressOf({ ip }: Allocation): string | undefined {
  const address = parseCidr(ip.trim())?.network;
  return address && !unusableKind(address) ? address.text : undefined;
}

export function annotationEdits(service: AllocatedService, allocation: Allocation): Edits {
  const address = addressOf(allocation);
  const wanted = { [ID]: allocation.id, [IP]: address ?? null, [VIP]: address ? allocation.ip.trim() : null };
  return differing(service.annotations, new Map(Object.entries(wanted)));
}

/** For annotations that said something else than the API does. */
export function corrections(service: AllocatedService, edits: Edits): Notice[] {
  const wrong = Object.entries(service.annotations).filter(([key]) => edits.has(key));
  const listed = wrong.map(([key, value]) => `${key}=${quote(value)}`).join(', ');
  const message = `Replaced ${listed}, which the API does not confirm`;
  return listed ? [{ reason: 'AnnotationCorrected', message }] : [];
}

/** The API does not tell an allocation's ports. Those of an adopted Service are taken to be the present ones. */
export function allocatedPorts(
  service: AllocatedService,
  { id }: Allocation,
  remembered: string | undefined,
): string {
  const record = recordOf(service);
  return record?.id === id ? record.ports : (remembered ?? formatPorts(service.ports));
}

export function portWarnings(service: AllocatedService, allocated: string): Notice[] {
  const present = formatPorts(service.ports);
  const message = `The API has no update, so the allocation stays one for ${allocated}. Recreate the Service to get one for ${present}`;
  return present === allocated ? [] : [{ reason: 'PortsChanged', message }];
}

/** Undefined if the status is right already. */
export function statusWith(
  service: AllocatedService,
  allocation: Allocation,
  ports: string,
  now: Date,
): StatusPatch | undefined {
  const ip = addressOf(allocation);
  const [status, reason] = ip ? ['True', 'Allocated'] : ['False', 'InvalidAddress'];
  const message = `Allocation ${allocation.id} for ports ${ports}`;
  const stored = conditionOf(service);
  const isPublished = service.published.length === (ip ? 1 : 0) && service.published[0]?.ip === ip;
  if (isPublished && stored?.reason === reason && stored.message === message) return undefined;
  return {
    loadBalancer: { ingress: ip ? [{ ip }] : [] },
    conditions: conditionsWith(service, { status, reason, message }, now),
  };
}

/** Keeps the id and the address, in case the API comes to know them again. Undefined if it says so already. */
export function statusOfLoss(service: AllocatedService, now: Date): StatusPatch | undefined {
  if (isBeingReplaced(service)) return undefined;
  const message = conditionOf(service)?.message ?? 'The API does not know its id';
  return {
    loadBalancer: { ingress: service.published },
    conditions: conditionsWith(service, { status: 'False', reason: LOST, message }, now),
  };
}

function conditionsWith(
  service: AllocatedService,
  ours: Pick<Condition, 'status' | 'reason' | 'message'>,
  now: Date,
): Condition[] {
  const stored = conditionOf(service);
  const lastTransitionTime = stored?.status === ours.status ? stored.lastTransitionTime : now;
  return [
    ...service.conditions.filter((condition) => condition !== stored),
    { type: CONDITION, ...ours, lastTransitionTime },
  ];
}

/** Addresses that another controller published stay. Undefined if nothing of ours is there. */
export function statusWithout(
  service: AllocatedService,
  released: Allocation | undefined,
): StatusPatch | undefined {
  const ours = [released && addressOf(released), lookup(service.annotations, IP)];
  const ingress = service.published.filter(({ ip }) => !ip || !ours.includes(ip));
  if (ingress.length === service.published.length && !conditionOf(service)) return undefined;
  return {
    loadBalancer: { ingress },
    conditions: service.conditions.filter(({ type }) => type !== CONDITION),
  };
}
