// Our Services share addresses by design, and kube-vip does not check that their ports differ.
import { parseAddress } from '../model/address.ts';
import { MultiMap } from '../model/multi-map.ts';
import { keyOf, namedBy } from '../model/names.ts';
import type { Policy } from '../model/policy.ts';
import { notice, type Notice } from '../model/reasons.ts';
import type { Service } from '../model/service.ts';
import { lookup } from '../model/string-map.ts';

export interface Conflict {
  port: string;
  address: string;
  /** `namespace/name`. */
  other: string;
}

/** The Services that have one value. A thousand with the same long list then cost the memory of one. */
interface Group {
  value: string;
  addresses: ReadonlySet<string>;
  servicesByPort: MultiMap<string, string>;
}

/** The addresses that a Service occupies, whoever gave them to it. */
export function announcedValue(service: Service, policy: Policy): string | undefined {
  if (service.type !== 'LoadBalancer') return undefined;
  return lookup(service.annotations, policy.annotationKey) || service.ingress.join(',') || undefined;
}

/** Any tenant can fill a Service with these, and every replica would pay for it in memory. The rest is not checked. */
const MAX_ADDRESSES = 256;
const MAX_PORTS = 1000;

const addressesOf = (value: string): Set<string> =>
  new Set(value.split(/[\s,]+/, MAX_ADDRESSES).flatMap((text) => parseAddress(text)?.text ?? []));

function commonAddress(a: ReadonlySet<string>, b: ReadonlySet<string>): string | undefined {
  const [fewer, more] = a.size <= b.size ? [a, b] : [b, a];
  for (const address of fewer) if (more.has(address)) return address;
  return undefined;
}

export class ConflictIndex {
  readonly #groups = new Map<string, Group>();
  readonly #groupsByPort = new MultiMap<string, Group>();
  readonly #groupsByAddress = new MultiMap<string, Group>();
  readonly #members = new Map<string, { group: Group; ports: readonly string[] }>();

  /** Without a value, forgets the Service. */
  update(key: string, value: string | undefined, allPorts: readonly string[]): void {
    const ports = allPorts.length > MAX_PORTS ? allPorts.slice(0, MAX_PORTS) : allPorts;
    const member = this.#members.get(key);
    if (member && member.group.value === value && String(member.ports) === String(ports)) return;
    this.#remove(key);
    if (!value || ports.length === 0) return;
    const group = this.#groups.get(value) ?? this.#addGroup(value);
    this.#members.set(key, { group, ports });
    for (const port of ports) {
      group.servicesByPort.add(port, key);
      this.#groupsByPort.add(port, group);
    }
  }

  /** One other Service for each port that clashes. Lazily, so that a caller who needs only the first pays for no more. */
  *conflicts(key: string, value: string, ports: readonly string[]): Generator<Conflict> {
    const contested = ports.slice(0, MAX_PORTS).filter((port) => this.#groupsByPort.get(port).size > 0);
    if (contested.length === 0) return;
    const addresses = this.#groups.get(value)?.addresses ?? addressesOf(value);
    const sharing = [...addresses].map((address) => this.#groupsByAddress.get(address));
    const sharingCount = sharing.reduce((sum, { size }) => sum + size, 0);
    const disjoint = new Set<Group>();
    for (const port of contested) {
      // Whichever are fewer: the groups that use the port, or those that use the addresses.
      const onPort = this.#groupsByPort.get(port);
      const suspects = onPort.size <= sharingCount ? onPort : sharing.flatMap((groups) => [...groups]);
      const conflict = firstConflict(suspects, { key, port, addresses, disjoint });
      if (conflict) yield conflict;
    }
  }

  #addGroup(value: string): Group {
    const group: Group = { value, addresses: addressesOf(value), servicesByPort: new MultiMap() };
    this.#groups.set(value, group);
    for (const address of group.addresses) this.#groupsByAddress.add(address, group);
    return group;
  }

  #remove(key: string): void {
    const member = this.#members.get(key);
    if (!member) return;
    const { group, ports } = member;
    this.#members.delete(key);
    for (const port of ports) {
      group.servicesByPort.delete(port, key);
      if (group.servicesByPort.get(port).size === 0) this.#groupsByPort.delete(port, group);
    }
    if (group.servicesByPort.size > 0) return;
    this.#groups.delete(group.value);
    for (const address of group.addresses) this.#groupsByAddress.delete(address, group);
  }
}

interface Search {
  key: string;
  port: string;
  addresses: ReadonlySet<string>;
  /** Groups already found to have none of the addresses. */
  disjoint: Set<Group>;
}

function firstConflict(
  groups: Iterable<Group>,
  { key, port, addresses, disjoint }: Search,
): Conflict | undefined {
  for (const group of groups) {
    const [first, second] = group.servicesByPort.get(port);
    const other = first === key ? second : first;
    if (other === undefined || disjoint.has(group)) continue;
    const address = commonAddress(addresses, group.addresses);
    if (address !== undefined) return { port, address, other };
    disjoint.add(group);
  }
  return undefined;
}

/** At most one warning. It is read by the Service's tenant, so it names no Service of another namespace. */
export function conflictWarnings(
  index: ConflictIndex,
  service: Service,
  value: string | undefined,
): Notice[] {
  if (!value) return [];
  const [first, second, third, fourth] = index.conflicts(keyOf(service), value, service.ports);
  const rest = [second, third, fourth].filter((conflict) => conflict !== undefined);
  if (!first) return [];
  const { namespace, name } = namedBy(first.other);
  const user = namespace === service.namespace ? `Service ${name}` : 'a Service in another namespace';
  const likewise = rest.length > 0 ? `; also taken: ${rest.map(({ port }) => port).join(', ')}` : '';
  return [
    notice('PortConflict', `port ${first.port} on ${first.address} is also used by ${user}${likewise}`),
  ];
}
