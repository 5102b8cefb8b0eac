// Whether one Service may have an address: what the hosts, other Services and the clock say to it.
import { contains, parseAddress, type Address } from '../../model/address.ts';
import { notice, type Notice } from '../../model/reasons.ts';
import { shorten } from '../../model/text.ts';
import { isAmong } from '../../ports/reserved-ports.ts';
import { whyNotPrivate } from '../exposure/exposure.ts';
import { assign, isDesired } from './assign.ts';
import type { Clash, Rivals } from './claims.ts';
import type { DirectCluster } from './cluster.ts';
import type { DesiredAddresses } from './desired.ts';
import { HostPorts } from './host-ports.ts';
import { some } from './notices.ts';
import { conditionOf, type DirectService } from './service.ts';
import { addressesOf, isNodeAddress, nodeOf, targetOf, type Target } from './targets.ts';

/** What only the running controller knows. */
export interface Memory {
  /** Whether we cannot write the Service's status just now, so that nobody should wait for it. */
  isBlocked: (service: DirectService) => boolean;
  /** It has been published on an address of no Node for as long as that is allowed. */
  isHoldOver?: boolean;
  /** A Node whose first report is still worth waiting for. */
  awaitedNode?: string | undefined;
}

export const isContested = (service: DirectService): boolean =>
  conditionOf(service)?.reason === 'StatusContested';

/** Why a Service goes without an address: another has the port there, or something else. */
export type Obstacle = Clash | Notice;
export const isClash = (obstacle: Obstacle): obstacle is Clash => 'other' in obstacle;

export class AddressCheck {
  readonly rivals: Rivals;
  readonly hostPorts: HostPorts;
  /** By address: a program of the host's that came after the Service. */
  readonly shadowed = new Map<string, Notice>();
  readonly #service: DirectService;
  readonly #cluster: DirectCluster;
  readonly #desired: DesiredAddresses | undefined;
  readonly #targets = new Map<string, Target>();
  #older: Clash[] | undefined;
  /** The places that each older Service is about to take. */
  readonly #promised = new Map<DirectService, ReadonlySet<string>>();

  /** `desired` is absent for a Service whose addresses are not being chosen. */
  constructor(service: DirectService, cluster: DirectCluster, desired?: DesiredAddresses) {
    this.#service = service;
    this.#cluster = cluster;
    this.#desired = desired;
    this.rivals = cluster.claims.rivalsOf(service);
    this.hostPorts = new HostPorts(service, cluster);
  }

  targetOf(address: Address): Target {
    const [query, claimed] = [this.#desired?.list.inputs.nodeQuery, this.#service.claim?.nodes ?? []];
    const target = this.#targets.get(address.text) ?? targetOf(this.#cluster.nodes, address, query, claimed);
    this.#targets.set(address.text, target);
    return target;
  }

  /** No Node has it and no setting allows it, so by now it may be a stranger's. */
  isOrphan(address: Address): boolean {
    const { nodes, policy } = this.#cluster;
    if (isNodeAddress(nodes, address.text) || address.text === policy.defaultGateway?.text) return false;
    return !policy.extraCidrs.some((cidr) => contains(cidr, address));
  }

  obstacleAt(address: Address, memory: Memory): Obstacle | undefined {
    const obstacle = this.#takenAt(address);
    if (obstacle) return obstacle;
    if (!this.rivals.holds(address.text))
      return this.#promisedToOlder(address, memory) ?? this.#awaitedAt(address, memory);
    if (!this.isOrphan(address) || !(memory.isHoldOver || this.#service.addedPorts?.size)) return undefined;
    const why = memory.isHoldOver
      ? 'has been on no Node for 5 minutes'
      : 'is on no Node, and takes no new port';
    return notice('HoldEnded', `the address ${why}`);
  }

  #takenAt(address: Address): Obstacle | undefined {
    const target = this.targetOf(address);
    const claimed = target.slots.filter((slot) => this.#isClaimedFor(target, slot));
    const wasFirst = this.rivals.holds(address.text) || claimed.length > 0;
    const host = this.hostPorts.at(target, wasFirst);
    if (host?.blocks) return host.use;
    if (host) this.shadowed.set(address.text, host.use);
    const hasNode = claimed.length > 0 && claimed.length === target.slots.length;
    return this.rivals.winnerOf(target.places, address.text, hasNode);
  }

  /** A slot stands for an address that has changed or been away, and not for one beside the address that it has. */
  #isClaimedFor({ address, places }: Target, slot: string): boolean {
    if (!this.rivals.holds(slot) || this.#service.claim?.behind?.includes(slot)) return false;
    const isBeside = ({ text }: Address): boolean => this.rivals.holds(text) && !places.includes(text);
    return this.rivals.holds(address.text) || !addressesOf(this.#cluster.nodes, slot).some(isBeside);
  }

  /** The slots with an address that it may not have. Once the status records its ports, nothing else tells who was first. */
  behindAmong(slots: readonly string[], granted: readonly string[]): string[] {
    const { claim, addedPorts } = this.#service;
    const { nodes, policy } = this.#cluster;
    return slots.filter((slot) => {
      const addresses = addressesOf(nodes, slot);
      const isUnseen = addresses.length === 0 || (policy.requireAgent && !nodeOf(nodes, slot)?.report);
      if (isUnseen && (addedPorts?.size || claim?.behind?.includes(slot))) return true;
      return addresses.some((address) => !granted.includes(address.text) && this.#takenAt(address));
    });
  }

  /** An older Service that is about to get the address. It is published first, and then this one is planned again. */
  #promisedToOlder(address: Address, { isBlocked }: Memory): Clash | undefined {
    const { places, hosts } = this.targetOf(address);
    const nearby = hosts
      .flatMap(({ node }) => [...node.externalIps, ...node.internalIps])
      .concat(address.text);
    this.#older ??= this.#cluster.claims.olderThan(this.#service);
    return this.#older.find(({ other }) => {
      const desired = this.#cluster.desiredOfOlder(other);
      if (!nearby.some((text) => isDesired(text, desired)) || isBlocked(other)) return false;
      const promised = this.#promised.get(other) ?? this.#placesFor(other, desired);
      this.#promised.set(other, promised);
      return places.some((place) => promised.has(place) && !this.rivals.holds(place));
    });
  }

  #placesFor(other: DirectService, desired: DesiredAddresses): ReadonlySet<string> {
    if (refusalOf(other.ports, other, this.#cluster) || whyNotPrivate(other.exposure)?.length)
      return new Set();
    const check = new AddressCheck(other, this.#cluster, desired);
    const { addresses } = assign(other, desired, (address) => check.#takenAt(address));
    return new Set(check.targetsOf(addresses).flatMap(({ places }) => places));
  }

  targetsOf(addresses: readonly string[]): Target[] {
    return addresses.flatMap((text) => parseAddress(text) ?? []).map((address) => this.targetOf(address));
  }

  /** Any Node's proxy may bind a published address, so a Service's first one waits for them all. */
  #awaitedAt(address: Address, { awaitedNode }: Memory): Notice | undefined {
    if (!this.#cluster.policy.requireAgent) return undefined;
    const own = this.targetOf(address).hosts.find(({ node }) => !node.report)?.node.name;
    const name = own ?? (this.#service.ingress.length === 0 ? awaitedNode : undefined);
    return name === undefined
      ? undefined
      : notice('AwaitingAgent', `the agent of Node ${shorten(name, 63)} has not reported`);
  }
}

/** Why a Service with these ports gets no address at all. */
export function refusalOf(
  ports: readonly string[],
  { hasUnreadPorts, exceeds, loadBalancerClass }: DirectService,
  { ipvsNode, ciliumHazard, policy }: DirectCluster,
): Notice | undefined {
  if (ipvsNode) {
    const why = "binds published addresses, as kube-proxy's IPVS mode and kube-router do";
    return notice('ProxyModeIPVS', `the proxy on Node ${ipvsNode} ${why}, so nothing is published`);
  }
  if (ciliumHazard && !loadBalancerClass) return notice('CiliumDropsTraffic', ciliumHazard);
  if (hasUnreadPorts)
    return notice('OverLimit', `${exceeds}, and it has added ports, so nothing is published`);
  const reserved = ports.filter((port) => isAmong(port, policy.reservedPorts));
  if (reserved.length === 0) return undefined;
  return notice(
    'ReservedPort',
    `--reserved-ports keeps ${some(reserved)} for the nodes themselves, so nothing is published`,
  );
}
