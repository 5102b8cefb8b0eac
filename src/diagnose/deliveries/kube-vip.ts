// What the webhook and the sweeper make of a Service.
import { exceededLimit } from '../../addresses/limits.ts';
import { inputsOf } from '../../addresses/inputs.ts';
import { decide, type Decision } from '../../kube-vip/plan/decide.ts';
import { whyOutOfScope } from '../../model/scope.ts';
import { valueOf } from '../../kube-vip/plan/service.ts';
import { announcersOf, type Announcers } from '../../kube-vip/plan/announcements.ts';
import { CLASS_OWNERS } from '../../model/spelling.ts';
import { OUR_PREFIX } from '../../model/names.ts';
import { notice, type Notice } from '../../model/reasons.ts';
import { difference, quote, splitList } from '../../model/text.ts';
import type { Concluded, ServiceRequest } from '../assessment.ts';
import {
  endpointFindings,
  internalIpFindings,
  announcementFindings,
  nodeAddressesOf,
  removalFindings,
  type NodeAddresses,
} from './announcing.ts';
import { Clashes } from './clashes.ts';
import { driftFindings } from './drift.ts';
import { objectOf, problem, type Finding } from '../finding.ts';
import { noticeFindings } from '../remedies.ts';
import { SharedAddresses } from './sharing.ts';
import { scopeFindings } from './opt-in.ts';
import type { ListedService, Snapshot } from '../snapshot.ts';
import { withSweep } from '../sweep-advice.ts';

/** kube-vip's default for the one leader of all Services. Its holder is a Node's name. */
const LEADER_LEASE = 'kube-system/plndr-svcs-lock';

/** What is worked out once for all Services. */
interface Context extends Snapshot {
  clashes: Clashes;
  announcers: Announcers;
  shared: SharedAddresses;
  addresses: NodeAddresses;
}

/** A hold never empties a value, so what is reported as left out may still be announced. */
function keptValue({ reason, list, value = '' }: Decision): Notice[] {
  if (reason !== 'Held' || list?.value !== '') return [];
  return [notice('Held', `nothing usable is left, so the value stays as it is: ${quote(value, 100)}`)];
}

/** Opting in must not take another Service's traffic unannounced. */
function clashOnOptIn(service: ListedService, { policy, cluster, clashes }: Context): string | undefined {
  if (!cluster || !whyOutOfScope(service, policy) || exceededLimit(service)) return undefined;
  const { value } = cluster.nodes.select(inputsOf(service, service, policy, cluster.families).nodeQuery);
  return value ? clashes.of(service, value)[0] : undefined;
}

/** Only of a stored Service: what has become of its value. */
function outcomeFindings(service: ListedService, { value, list }: Decision, context: Context): Finding[] {
  const { policy, shared, addresses } = context;
  const stored = valueOf(service, policy);
  const drift =
    stored === value
      ? undefined
      : `the stored value ${difference(splitList(stored ?? ''), splitList(value ?? ''))}`;
  const findings = [
    ...internalIpFindings(service, context, addresses),
    ...driftFindings(service, drift, context),
    ...(stored && !whyOutOfScope(service, policy) ? shared.leaseFindings(service, stored) : []),
  ];
  // external-dns reads the annotation and writes no status.
  if (drift || !list || !stored || policy.annotationKey.startsWith('external-dns.')) return findings;
  const problems = announcementFindings(service, stored, context);
  return [...findings, ...(problems.length > 0 ? problems : endpointFindings(service, context))];
}

function findingsOf({ service, stored }: ServiceRequest, decision: Decision, context: Context): Finding[] {
  const { policy, kubectl, clashes, addresses } = context;
  const { reason, value, list } = decision;
  const isFromFile = service !== stored;
  const scope = reason === 'Deleting' ? [] : scopeFindings(service, context, clashOnOptIn(service, context));
  // Of a stored Service nothing has been replaced yet, and `Stale` says what would be.
  const warnings = decision.warnings.filter(
    (warning) => warning.reason !== 'NotSynced' && (isFromFile || warning.reason !== 'ValueReplaced'),
  );
  const findings = [
    ...noticeFindings([...warnings, ...keptValue(decision)], service, kubectl, list),
    ...clashes
      .of(service, list || reason === 'NotSynced' ? value : undefined)
      .map((message) => problem('PortConflict', objectOf(service), message)),
  ];
  if (isFromFile) return [...scope, ...findings];
  const removal = whyOutOfScope(service, policy) ? removalFindings(service, scope, context, addresses) : [];
  const owner = warnings.find(({ details }) => details?.install)?.details?.install;
  return [
    ...(removal.length > 0 ? removal : scope),
    ...findings,
    ...outcomeFindings(service, decision, context),
  ].map((finding) => withSweep(finding, context, owner));
}

/** As the sweeper decides, since that is where a value ends up even if the webhook first keeps an older one. */
export function assessAnnotated(requests: readonly ServiceRequest[], snapshot: Snapshot): Concluded[] {
  const { policy, cluster, services, evidence } = snapshot;
  const decisions = new Map(
    requests.map((request) => [request, decide({ ...request, policy, cluster, followsNodes: true })]),
  );
  const ours = services.filter((service) => !whyOutOfScope(service, policy));
  const wanted = new Map(ours.map((service) => [service, valueOf(service, policy) ?? '']));
  for (const [{ service }, { list, value = '' }] of decisions) if (list) wanted.set(service, value);
  const announcers = announcersOf(cluster?.nodes.nodes ?? [], evidence.liveLeases.get(LEADER_LEASE));
  const context = {
    ...snapshot,
    clashes: new Clashes(snapshot, wanted),
    announcers,
    shared: new SharedAddresses(snapshot, announcers),
    addresses: nodeAddressesOf(snapshot),
  };

  return Array.from(decisions, ([request, decision]) => {
    const { reason, value, list } = decision;
    const isUnknown = reason === 'NotSynced';
    const conclusion = {
      reason: isUnknown ? null : reason,
      controller:
        CLASS_OWNERS.find((name) => request.service.loadBalancerClass === OUR_PREFIX + name) ?? null,
      stored: valueOf(request.stored, policy) ?? null,
      wanted: isUnknown ? null : (value ?? null),
      choice: list && cluster && { list, nodes: cluster.nodes },
      findings: findingsOf(request, decision, context),
    };
    return [request, conclusion];
  });
}
