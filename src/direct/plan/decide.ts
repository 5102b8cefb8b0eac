// What `direct` publishes for a Service, and why. The controller, `explain` and `status` all ask here.
import { notice, type Notice, type Reason } from '../../model/reasons.ts';
import { count } from '../../model/text.ts';
import { pauseSetting } from '../../model/scope.ts';
import { assign, limitOf, isDesired, type Assignment } from './assign.ts';
import type { Clash } from './claims.ts';
import type { DirectCluster } from './cluster.ts';
import { reservedAmong } from '../../ports/reserved-ports.ts';
import { conditionOf, hasTheirAddresses, isMarked, type DirectService } from './service.ts';
import type { DesiredAddresses } from './desired.ts';

export interface StatusDecision {
  /** `publish` keeps the addresses and the condition current. `report` writes only the condition. */
  action: 'publish' | 'report' | 'withdraw' | 'leave';
  /** Published, Held, NoAddress, ReservedPort, ProxyModeIPVS, StatusContested, Paused, Deleting, or why it is not ours. */
  outcome: Reason;
  /** What the status should list. */
  addresses: readonly string[];
  /** The gravest first, which is the condition's. */
  notices: readonly Notice[];
  /** Absent if the Nodes were not asked. */
  desired?: DesiredAddresses;
  /** By address: the Service that has it instead. */
  lost?: ReadonlyMap<string, Clash>;
}

function some(items: readonly string[]): string {
  return items.slice(0, 3).join(', ') + (items.length > 3 ? ` and ${items.length - 3} more` : '');
}

/** Why a Service with these ports gets no address at all. */
function refusal(ports: readonly string[], { ipvsNode, policy }: DirectCluster): Notice | undefined {
  if (ipvsNode) {
    const why = 'where it would bind the addresses of other nodes, so nothing is published';
    return notice('ProxyModeIPVS', `kube-proxy runs in IPVS mode on Node ${ipvsNode}, ${why}`);
  }
  const reserved = reservedAmong(ports, policy.reservedPorts);
  if (reserved.length === 0) return undefined;
  return notice(
    'ReservedPort',
    `--reserved-ports keeps ${some(reserved)} for the nodes themselves, so nothing is published`,
  );
}

/** Whether we cannot write the Service's status just now, so that nobody should wait for it. */
export type IsBlocked = (service: DirectService) => boolean;

/** Only the controller knows. Others read its word. */
export const isContested: IsBlocked = (service) => conditionOf(service)?.reason === 'StatusContested';

export function contested({ ingress, authors }: DirectService): StatusDecision {
  const message = `${authors.ingress ?? 'another controller'} keeps rewriting the status, so nodevip leaves it alone for a while`;
  const notices = [notice('StatusContested', message)];
  return { action: 'report', outcome: 'StatusContested', addresses: ingress, notices };
}

/** An older Service that is about to get the address. Whether it must yield in turn shows once the oldest is published. */
function elderFor(
  address: string,
  service: DirectService,
  cluster: DirectCluster,
  isBlocked: IsBlocked,
): Clash | undefined {
  for (const clash of cluster.claims.elders(service)) {
    const { other } = clash;
    const desired = cluster.wishOfElder(other);
    if (!isDesired(address, desired) || isBlocked(other) || refusal(other.ports, cluster)) continue;
    const { lost } = cluster.claims.occupants(other);
    if (assign(other, desired, (text) => lost.get(text)).addresses.includes(address)) return clash;
  }
  return undefined;
}

/** A tenant reads it, so it names no Service of another namespace. */
function conflictNotices(
  service: DirectService,
  clashes: Iterable<[string, Clash]>,
  result: (addresses: string) => string,
): Notice[] {
  const sorted = [...clashes].sort(([a], [b]) => (a < b ? -1 : 1));
  const [address, clash] = sorted[0] ?? [];
  if (!clash) return [];
  const { port, other } = clash;
  const user =
    other.namespace === service.namespace ? `Service ${other.name}` : 'a Service in another namespace';
  return [
    notice(
      'PortConflict',
      `port ${port} on ${address} is used by ${user}; ${result(some(sorted.map(([text]) => text)))}`,
    ),
  ];
}

function outcomeOf({ addresses }: Assignment, { obstacle, list }: DesiredAddresses): Reason {
  if (addresses.length === 0) return 'NoAddress';
  return obstacle && list.standIns.length > 0 ? 'Held' : 'Published';
}

function noticesOf(
  service: DirectService,
  desired: DesiredAddresses,
  assignment: Assignment,
  intruders: Map<string, Clash>,
): Notice[] {
  const { addresses, lost, isCut } = assignment;
  const shared = [...intruders].filter(([address]) => addresses.includes(address));
  const isMisspelt = ({ reason }: Notice): boolean => reason === 'InvalidNodeSelector';
  const notices = [
    ...conflictNotices(service, lost, (texts) => `left out ${texts}`),
    ...conflictNotices(
      service,
      shared,
      (texts) => `it came later, and either may get the traffic to ${texts}`,
    ),
    ...desired.notices.filter(isMisspelt),
  ];
  const outcome = outcomeOf(assignment, desired);
  if (desired.obstacle && outcome !== 'Published') {
    const result = outcome === 'Held' ? ', so the published ones stay' : '';
    notices.push(notice(outcome, `no Node gives an address${result}. ${desired.obstacle}`));
  }
  if (isCut)
    notices.push(
      notice(
        'TooManyAddresses',
        `only ${limitOf(service)} addresses are published for a Service with ${count(service.ports.length, 'port')}`,
      ),
    );
  if (pauseSetting(service) === 'unreadable')
    notices.push(
      notice('InvalidPause', 'nodevip.io/paused is neither "true" nor "false", so the Service is not paused'),
    );
  return notices.concat(desired.notices.filter((each) => !isMisspelt(each)));
}

function publication(service: DirectService, cluster: DirectCluster, isBlocked: IsBlocked): StatusDecision {
  const desired = cluster.desiredOf(service);
  const occupants = cluster.claims.occupants(service);
  const held = new Set(service.ingress);
  const holderOf = (address: string): Clash | undefined =>
    occupants.lost.get(address) ??
    (held.has(address) ? undefined : elderFor(address, service, cluster, isBlocked));
  const assignment = assign(service, desired, holderOf);
  const { addresses, lost } = assignment;
  return {
    action: 'publish',
    outcome: outcomeOf(assignment, desired),
    addresses,
    notices: noticesOf(service, desired, assignment, occupants.intruders),
    desired,
    lost,
  };
}

/** A Service that is paused, or waits for a finalizer, is still served by kube-proxy. That must cost others nothing. */
function restraint(service: DirectService, outcome: Reason, cluster: DirectCluster): StatusDecision {
  const { ingress, addedPorts = [], authors } = service;
  const left: StatusDecision = { action: 'leave', outcome, addresses: ingress, notices: [] };
  if (!isMarked(service) || authors.ingress !== undefined || ingress.length === 0) return left;
  const refused = refusal(addedPorts, cluster);
  if (refused) return { action: 'publish', outcome, addresses: [], notices: [refused] };
  if (addedPorts.length === 0) return left;
  const lost = new Map(
    [...cluster.claims.occupants(service).lost].filter(([text]) => ingress.includes(text)),
  );
  if (lost.size === 0) return left;
  const notices = conflictNotices(service, lost, (texts) => `left out ${texts}`);
  return { action: 'publish', outcome, addresses: ingress.filter((text) => !lost.has(text)), notices, lost };
}

/** The Service need not be stored, nor be in `cluster`. A stored one of its name does not count against it. */
export function decideStatus(
  service: DirectService,
  cluster: DirectCluster,
  isBlocked = isContested,
): StatusDecision {
  const { outOfScope, ingress } = service;
  const leave = (outcome: Reason): StatusDecision => ({
    action: 'leave',
    outcome,
    addresses: ingress,
    notices: [],
  });
  if (outOfScope && !isMarked(service)) return leave(outOfScope);
  if (service.isDeleting) return restraint(service, 'Deleting', cluster);
  if (pauseSetting(service) === 'on') return restraint(service, 'Paused', cluster);
  if (outOfScope)
    return {
      action: 'withdraw',
      outcome: outOfScope,
      addresses: hasTheirAddresses(service) ? ingress : [],
      notices: [],
    };
  const refused = refusal(service.ports, cluster);
  if (refused) return { action: 'publish', outcome: refused.reason, addresses: [], notices: [refused] };
  return publication(service, cluster, isBlocked);
}
