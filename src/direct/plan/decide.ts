// What `direct` publishes for a Service, and why. The controller, `explain` and `status` all ask here.
import { parseAddress } from '../../model/address.ts';
import { notice, type Notice, type Reason } from '../../model/reasons.ts';
import { pauseSetting } from '../../model/scope.ts';
import { count } from '../../model/text.ts';
import { keptPrivate, whyNotPrivate, withheldNotices } from '../exposure/exposure.ts';
import { listingOf, type Listing } from '../exposure/listing.ts';
import {
  AddressCheck,
  isClash,
  isContested,
  refusalOf,
  type Memory,
  type Obstacle,
} from './address-check.ts';
import { placeForwards } from '../forwarding/placement.ts';
import { assign, limitOf, MAX_ADDRESSES } from './assign.ts';
import type { Claim } from './claim.ts';
import type { Clash } from './claims.ts';
import type { DirectCluster } from './cluster.ts';
import type { DesiredAddresses } from './desired.ts';
import { summarized } from './notices.ts';
import { directName } from './policy.ts';
import { hasTheirAddresses, isMarked, type DirectService } from './service.ts';
import { isDormant } from './targets.ts';

export interface StatusDecision extends Partial<Listing> {
  /**
   * `publish` keeps the addresses and the conditions current. `restrain` does so for a Service that is paused or being
   * deleted, which only loses addresses. `report` writes only the condition.
   */
  action: 'publish' | 'restrain' | 'report' | 'withdraw' | 'leave';
  /** Published, Held, NoAddress, Paused, Deleting, what keeps it from every address, or why it is not ours. */
  outcome: Reason;
  /** What the status should list. */
  addresses: readonly string[];
  /** The gravest first, which is the condition's. */
  notices: readonly Notice[];
  claim?: Claim;
  /** Absent if the Nodes were not asked. */
  desired?: DesiredAddresses;
  /** By address: the Service that has it instead. */
  lost?: ReadonlyMap<string, Clash>;
  /** The notice that tells a tenant of `lost`. */
  conflict?: Notice | undefined;
  /** Why a published address goes, if a host or another Service is the cause. */
  cause?: Reason | undefined;
  /** It is published on an address that no Node has. */
  hasOrphan?: boolean;
}

const MAX_SLOTS = 4 * MAX_ADDRESSES;

export function contested({ ingress, authors }: DirectService): StatusDecision {
  const message = `${authors.ingress ?? 'another controller'} keeps rewriting the status, so nodevip leaves it alone for a while`;
  const notices = [notice('StatusContested', message)];
  return { action: 'report', outcome: 'StatusContested', addresses: ingress, notices };
}

function refused(
  action: 'publish' | 'restrain',
  outcome: Reason,
  why: Notice | undefined,
  cluster: DirectCluster,
): StatusDecision {
  const claim = { by: directName(cluster.policy), nodes: [], query: '', hostPorts: [] };
  return { action, outcome, addresses: [], notices: why ? [why] : [], claim, cause: why?.reason ?? outcome };
}

interface Granted {
  addresses: readonly string[];
  obstacles: ReadonlyMap<string, Obstacle>;
  /** The slots that it keeps without being published there. */
  dormant: readonly string[];
  query: string;
}

/** The part of a decision that follows from the addresses that were granted. */
function settle(
  service: DirectService,
  cluster: DirectCluster,
  check: AddressCheck,
  { addresses, obstacles, dormant, query }: Granted,
): Omit<StatusDecision, 'action' | 'outcome'> {
  const targets = check.targetsOf(addresses);
  const slots = [...targets.flatMap((target) => target.slots), ...(addresses.length > 0 ? dormant : [])];
  const nodes = [...new Set(slots)].slice(0, MAX_SLOTS).sort();
  const sharing = (find: (address: string) => Obstacle | undefined): [string, Obstacle][] =>
    addresses.flatMap((address) =>
      [find(address)].flatMap((found) => (found ? [[address, found] as [string, Obstacle]] : [])),
    );
  const [intruders, shadowed] = [
    sharing((text) => check.rivals.intruderOn(text)),
    sharing((text) => check.shadowed.get(text)),
  ];
  const taken = service.ingress.flatMap((text) => obstacles.get(text) ?? [])[0];
  const leftOut = summarized(service, obstacles, (texts) => `left out ${texts}`);
  return {
    addresses,
    conflict: leftOut.find(({ reason }) => reason === 'PortConflict'),
    notices: [
      ...leftOut,
      ...summarized(
        service,
        intruders,
        (texts) => `it came later, and either may get the traffic to ${texts}`,
      ),
      ...summarized(
        service,
        shadowed,
        (texts) => `the Service was there first, and takes its traffic on ${texts}`,
      ),
    ],
    claim: {
      by: directName(cluster.policy),
      nodes,
      behind: check.behindAmong(nodes, addresses),
      query,
      hostPorts: check.hostPorts.vitalAt(targets),
    },
    lost: new Map([...obstacles].filter((entry): entry is [string, Clash] => isClash(entry[1]))),
    cause: taken && (isClash(taken) ? 'PortConflict' : taken.reason),
    hasOrphan: targets.some(({ address }) => check.isOrphan(address)),
  };
}

/** The published addresses that nothing stands in the way of. */
function stillAllowed(
  { ingress, exposure }: DirectService,
  check: AddressCheck,
  memory: Memory,
  obstacles: Map<string, Obstacle>,
): string[] {
  return keptPrivate(exposure, ingress).filter((text) => {
    const address = parseAddress(text);
    const obstacle = address && check.obstacleAt(address, memory);
    if (obstacle) obstacles.set(text, obstacle);
    return address && !obstacle;
  });
}

/** These say why no Node gives an address better than NoAddress does. */
const isCause = ({ reason }: Notice): boolean =>
  ['InvalidNodeSelector', 'PinNotMet', 'NoSourceRange'].includes(reason);

function remarks(
  service: DirectService,
  { obstacle, notices }: DesiredAddresses,
  outcome: Reason,
  isCut: boolean,
): Notice[] {
  const said = notices.filter(isCause);
  if (obstacle && (outcome === 'Held' || outcome === 'NoAddress')) {
    const result = outcome === 'Held' ? ', so the published ones stay' : '';
    said.push(notice(outcome, `no Node gives an address${result}. ${obstacle}`));
  }
  if (isCut) {
    const ports = count(service.ports.length, 'port');
    said.push(
      notice(
        'TooManyAddresses',
        `only ${limitOf(service)} addresses are published for a Service with ${ports}`,
      ),
    );
  }
  if (pauseSetting(service) === 'unreadable')
    said.push(
      notice('InvalidPause', 'nodevip.io/paused is neither "true" nor "false", so the Service is not paused'),
    );
  return said.concat(notices.filter((each) => !isCause(each)));
}

function publication(service: DirectService, cluster: DirectCluster, memory: Memory): StatusDecision {
  const desired = cluster.desiredOf(service);
  const { list, query, isHeld } = desired;
  const check = new AddressCheck(service, cluster, desired);
  const {
    addresses: assigned,
    obstacles,
    isCut,
  } = assign(service, desired, (address) => check.obstacleAt(address, memory));
  const targets = check.targetsOf(assigned);
  const unused = (service.claim?.nodes ?? []).filter(
    (slot) => !targets.some(({ slots }) => slots.includes(slot)),
  );
  const dormant = unused.filter(
    (slot) =>
      (isHeld || isDormant(cluster.nodes, slot, list.inputs.nodeQuery)) && !check.rivals.winnerOf([slot]),
  );
  // A claim needs a published address to record its ports, as when the only Node that it has won is NotReady.
  const isWaiting = assigned.length === 0 && dormant.length > 0 && !isHeld && query === service.claim?.query;
  const addresses = isWaiting ? stillAllowed(service, check, memory, obstacles) : assigned;
  const settled = settle(service, cluster, check, { addresses, obstacles, dormant, query });
  const isStandIn = isWaiting || (desired.obstacle !== undefined && list.standIns.length > 0);
  const outcome = addresses.length === 0 ? 'NoAddress' : isStandIn ? 'Held' : 'Published';
  const published = { service, addresses: settled.addresses, nodeQuery: list.inputs.nodeQuery };
  const unforwarded = isStandIn
    ? []
    : placeForwards(published, cluster.policy.forwarding, cluster.nodes).notices;
  const notices = [...settled.notices, ...unforwarded, ...remarks(service, desired, outcome, isCut)];
  return { ...settled, action: 'publish', outcome, notices, desired };
}

/** A Service that is paused, or waits for a finalizer, is still served by kube-proxy. That must cost others nothing. */
function restraint(
  service: DirectService,
  outcome: Reason,
  cluster: DirectCluster,
  memory: Memory,
): StatusDecision {
  const { ingress, addedPorts = [], claim } = service;
  if (!isMarked(service) || hasTheirAddresses(service) || ingress.length === 0)
    return { action: 'leave', outcome, addresses: ingress, notices: [] };
  const refusal = refusalOf([...addedPorts], service, cluster);
  if (refusal) return refused('restrain', outcome, refusal, cluster);
  const [check, obstacles] = [new AddressCheck(service, cluster), new Map<string, Obstacle>()];
  const addresses = stillAllowed(service, check, memory, obstacles);
  const dormant = (claim?.nodes ?? []).filter((slot) => !check.rivals.winnerOf([slot]));
  const settled = settle(service, cluster, check, {
    addresses,
    obstacles,
    dormant,
    query: claim?.query ?? '',
  });
  const notices = [...settled.notices, ...withheldNotices(service.exposure, ingress)];
  return { ...settled, action: 'restrain', outcome, notices };
}

function decide(service: DirectService, cluster: DirectCluster, memory: Memory): StatusDecision {
  const { outOfScope, ingress } = service;
  if (outOfScope && !isMarked(service))
    return { action: 'leave', outcome: outOfScope, addresses: ingress, notices: [] };
  if (service.isDeleting) return restraint(service, 'Deleting', cluster, memory);
  if (pauseSetting(service) === 'on') return restraint(service, 'Paused', cluster, memory);
  if (outOfScope)
    return {
      action: 'withdraw',
      outcome: outOfScope,
      addresses: hasTheirAddresses(service) ? ingress : [],
      notices: [],
    };
  const refusal = refusalOf(service.ports, service, cluster);
  if (refusal) return refused('publish', refusal.reason, refusal, cluster);
  const leaks = whyNotPrivate(service.exposure);
  return leaks ? refused('publish', 'NotPrivate', leaks[0], cluster) : publication(service, cluster, memory);
}

/** The Service need not be stored, nor be in `cluster`. A stored one of its name does not count against it. */
export function decideStatus(
  service: DirectService,
  cluster: DirectCluster,
  memory: Memory = { isBlocked: isContested, awaitedNode: cluster.unreported[0] },
): StatusDecision {
  const decision = decide(cluster.pairs.joined(service), cluster, memory);
  return { ...decision, ...listingOf(service, decision, cluster) };
}
