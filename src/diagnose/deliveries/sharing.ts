// What goes wrong in kube-vip when Services share an address. Under svc_election it elects a Node for each lease, so
// they must share a lease too. From 1.3 it also refuses to share with a Service whose policy is Local.
import { hasLocalPolicy, isServedByKubeVip, type Announcers } from '../../kube-vip/plan/announcements.ts';
import { keyOf, KUBE_VIP_LEASE } from '../../model/names.ts';
import { lookup } from '../../model/string-map.ts';
import { quote, splitList } from '../../model/text.ts';
import { valueOf } from '../../kube-vip/plan/service.ts';
import { groupBy, note, objectOf, problem, type Finding } from '../finding.ts';
import type { ListedService, Snapshot } from '../snapshot.ts';

/** A name without a namespace is in the Service's own, and without a name each Service has a lease to itself. */
function leaseOf({ namespace, name, annotations }: ListedService): string {
  const lease = lookup(annotations, KUBE_VIP_LEASE) || `kubevip-${name}`;
  return lease.includes('/') ? lease : `${namespace}/${lease}`;
}

/** For each address, the first Service to have it. Thousands may have the same list, so each list is read once. */
function firstUsers(
  services: readonly ListedService[],
  listOf: (service: ListedService) => string,
): (list: string) => Map<ListedService, string> {
  const byAddress = new Map<string, ListedService>();
  for (const [list, [first]] of groupBy(services, listOf))
    for (const address of splitList(list)) if (!byAddress.has(address)) byAddress.set(address, first);
  const byList = new Map<string, Map<ListedService, string>>();
  return (list) => {
    let users = byList.get(list);
    if (users) return users;
    byList.set(list, (users = new Map()));
    for (const address of splitList(list)) {
      const user = byAddress.get(address);
      if (user && !users.has(user)) users.set(user, address);
    }
    return users;
  };
}

export class SharedAddresses {
  readonly #snapshot: Snapshot;
  readonly #announcers: Announcers;
  readonly #listing: ReturnType<typeof firstUsers>;
  /** Among the Services that kube-vip serves: those with the policy Local, and all. */
  readonly #served: ReturnType<typeof firstUsers>[];

  constructor(snapshot: Snapshot, announcers: Announcers) {
    this.#snapshot = snapshot;
    this.#announcers = announcers;
    const { policy } = snapshot;
    const services = snapshot.services.filter((service) => isServedByKubeVip(service, policy));
    const hasHost = (service: ListedService): number => Number(this.#hostOf(service) !== undefined);
    const hostsFirst = services.toSorted((a, b) => hasHost(b) - hasHost(a));
    this.#listing = firstUsers(hostsFirst, (service) => valueOf(service, policy) ?? '');
    this.#served = [services.filter(hasLocalPolicy), services].map((group) =>
      firstUsers(group, ({ ingress }) => ingress.join()),
    );
  }

  /** Whether two Nodes announce, or could come to announce, an address of the Service. */
  leaseFindings(service: ListedService, value: string): Finding[] {
    const found = [...this.#listing(value)].flatMap(([other, address]) =>
      this.#compare(service, other, address),
    );
    return [found.find(({ severity }) => severity === 'problem') ?? found[0] ?? []].flat();
  }

  /** For a Service that kube-vip does not announce. */
  sharingFindings(service: ListedService, value: string): Finding[] {
    for (const [other, address] of this.#served.flatMap((usersOf) => [...usersOf(value)])) {
      const why = other === service ? undefined : this.#whyRefused(service, other);
      const message = `it shares ${address} with ${keyOf(other)}, and ${why}`;
      if (why) return [problem('SharingRefused', objectOf(service), message)];
    }
    return [];
  }

  #whyRefused(service: ListedService, other: ListedService): string | undefined {
    if (hasLocalPolicy(service)) return 'has externalTrafficPolicy Local';
    if (hasLocalPolicy(other)) return 'that has externalTrafficPolicy Local';
    return this.#areElectedApart(service, other) ? `they differ in ${KUBE_VIP_LEASE}` : undefined;
  }

  /** Under one leader no Service's lease is ever held. */
  #areElectedApart(...pair: [ListedService, ListedService]): boolean {
    const leases = pair.map(leaseOf);
    return leases[0] !== leases[1] && leases.some((lease) => this.#snapshot.evidence.liveLeases.has(lease));
  }

  /** Under BGP many Nodes may serve an address. And kube-vip leaves the last host on a Service that has lost its pods. */
  #hostOf(service: ListedService): string | undefined {
    const isIdle =
      service.hasSelector && this.#snapshot.evidence.withEndpoints?.has(keyOf(service)) === false;
    return this.#announcers.usesBgp || isIdle ? undefined : service.vipHost;
  }

  #compare(service: ListedService, other: ListedService, address: string): Finding[] {
    const [object, message] = [objectOf(service), `shares ${address} with ${keyOf(other)}`];
    const [host, otherHost] = [this.#hostOf(service), this.#hostOf(other)];
    if (!host || !otherHost || host === otherHost)
      return this.#areElectedApart(service, other) ? [note('LeaseNotShared', object, message)] : [];
    const twice = `${message}, and both ${quote(host, 63)} and ${quote(otherHost, 63)} announce it`;
    if (leaseOf(service) !== leaseOf(other)) return [problem('LeaseNotShared', object, twice)];
    // Agents see the interfaces, which an annotation can lag behind.
    return this.#announcers.isComplete ? [] : [problem('AddressDuplicated', object, twice)];
  }
}
