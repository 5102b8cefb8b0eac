// Our Services share addresses by design, and kube-vip does not check that their ports differ.
import { canonicalTexts } from '../model/address.ts';
import { keyOf, namedBy } from '../model/names.ts';
import type { Policy } from '../model/policy.ts';
import { notice, type Notice } from '../model/reasons.ts';
import type { Service } from '../model/service.ts';
import { lookup } from '../model/string-map.ts';
import { otherThan, type PortIndex } from './port-index.ts';

export interface Conflict {
  port: string;
  address: string;
  /** `namespace/name`. */
  other: string;
}

/** Any tenant can fill a Service with these, and every replica would pay for it in memory. The rest is not checked. */
const MAX_ADDRESSES = 256;
const MAX_PORTS = 1000;

/** Most Services have the same list, and parsing it for each would take much of a sweep's time. */
let lastParsed = { value: '', addresses: [] as string[] };

function addressesOf(value: string): string[] {
  if (value === lastParsed.value) return lastParsed.addresses;
  const addresses = canonicalTexts(value.split(/[\s,]+/, MAX_ADDRESSES));
  lastParsed = { value, addresses };
  return addresses;
}

/** The list that a load balancer serves for the Service, whoever wrote it. */
export function announcedValue(service: Service, policy: Policy): string | undefined {
  if (service.type !== 'LoadBalancer') return undefined;
  return lookup(service.annotations, policy.annotationKey) || service.ingress.join(',') || undefined;
}

/** Notes the Service's ports on the listed addresses, and on spec.externalIPs, which kube-proxy serves too. */
export function occupy(index: PortIndex, service: Service, value = ''): void {
  const addresses = addressesOf([value, ...service.externalIps].join());
  index.set(keyOf(service), addresses, service.ports.slice(0, MAX_PORTS));
}

/** One other Service for each of the first ports that clash, so that a report does not grow with the pairs. */
export function conflictsOf(index: PortIndex, service: Service, value: string, most: number): Conflict[] {
  const conflicts: Conflict[] = [];
  for (const port of service.ports.slice(0, MAX_PORTS).filter((each) => index.isInUse(each))) {
    for (const overlap of index.overlaps(new Set(addressesOf(value)), [port])) {
      const other = otherThan(keyOf(service), overlap);
      if (other === undefined) continue;
      conflicts.push({ port, address: overlap.addresses[0] ?? '', other });
      break;
    }
    if (conflicts.length === most) break;
  }
  return conflicts;
}

/** A tenant reads it, so it names no Service of another namespace. */
export function nameFor({ namespace }: Service, otherKey: string): string {
  const other = namedBy(otherKey);
  return other.namespace === namespace ? `Service ${other.name}` : 'a Service in another namespace';
}

/** At most one warning. */
export function conflictWarnings(index: PortIndex, service: Service, value = ''): Notice[] {
  const [first, ...rest] = conflictsOf(index, service, value, 4);
  if (!first) return [];
  const likewise = rest.length > 0 ? `; also taken: ${rest.map(({ port }) => port).join(', ')}` : '';
  const user = nameFor(service, first.other);
  return [
    notice('PortConflict', `port ${first.port} on ${first.address} is also used by ${user}${likewise}`),
  ];
}
