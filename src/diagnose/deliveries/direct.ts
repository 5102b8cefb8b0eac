// What `direct` makes of a Service.
import { familiesOf } from '../../addresses/families.ts';
import { CLEANUP_FINALIZER } from '../../direct/plan/servicelb.ts';
import { familyMissing } from '../../kube-vip/plan/mistakes.ts';
import { isContested } from '../../direct/plan/address-check.ts';
import { DirectCluster, isServed } from '../../direct/plan/cluster.ts';
import { contested, decideStatus, type StatusDecision } from '../../direct/plan/decide.ts';
import { DIRECT_CLASS, directName } from '../../direct/plan/policy.ts';
import { conditionOf, isMarked, matters, type DirectService } from '../../direct/plan/service.ts';
import { unproxiedBy } from '../../direct/plan/unproxied.ts';
import { keyOf } from '../../model/names.ts';
import { REASONS, type Notice, type Reason } from '../../model/reasons.ts';
import { misspelt } from '../../model/spelling.ts';
import { difference, fitList, LIST_ROOM, quote, shorten } from '../../model/text.ts';
import { shellWord } from '../access.ts';
import type { Concluded, Conclusion, ServiceRequest } from '../assessment.ts';
import { groupBy, note, objectOf, problem, type Finding } from '../finding.ts';
import { classCommands, commandOn, noticeFindings, patchCommand } from '../remedies.ts';
import type { ListedService, Snapshot } from '../snapshot.ts';
import { endpointFindings, SERVICE_LB_OFF } from './announcing.ts';
import { driftFindings } from './drift.ts';
import { forwardFindings } from './forwards.ts';
import { pauseFindings } from './opt-in.ts';

/** A Service with a thousand neighbours must not fill the report. */
const MAX_CLASHES = 5;
const GATEWAY_ADDRESSES = 16;

/** The API server settles the families of a Service from a file only when it stores it, and `direct` then fills it in. */
function asSeen({ service, stored }: ServiceRequest, { cluster }: Snapshot): DirectService {
  if (service === stored) return service.direct;
  const exposure = { ...service.direct.exposure, due: undefined };
  return { ...service.direct, exposure, ipFamilies: familiesOf(service, stored, cluster?.families ?? []) };
}

function clusterOf(requests: readonly DirectService[], snapshot: Snapshot): DirectCluster | undefined {
  const { direct, directNodes, services, hasAllServices, evidence } = snapshot;
  // With a guess at its settings, or at who has which port, a right status would be called wrong.
  if (!directNodes || !hasAllServices || direct.deployment === 'forbidden') return undefined;
  const cluster = new DirectCluster(direct.policy, () => directNodes);
  for (const service of services)
    if (matters(service.direct)) cluster.setService(keyOf(service), service.direct);
  for (const service of requests) cluster.setService(keyOf(service), service);
  for (const slices of evidence.withEndpoints?.values() ?? [])
    for (const slice of slices) cluster.replaceSlice(slice);
  // Only the controller reads Cilium's settings.
  const words = services.map((service) => lastWord(service.direct));
  cluster.ciliumHazard = words.find((word) => word?.reason === 'CiliumDropsTraffic')?.message;
  return cluster;
}

const asksForDirect = ({ direct, loadBalancerClass }: ListedService): boolean =>
  !direct.outOfScope || loadBalancerClass === DIRECT_CLASS;

function scopeFindings(service: ListedService, { direct, kubectl }: Snapshot): Finding[] {
  const [object, { outOfScope, namespace }] = [objectOf(service), service.direct];
  if (direct.deployment === 'absent') {
    const deployment = keyOf({ namespace: direct.policy.systemNamespace, name: directName(direct.policy) });
    return asksForDirect(service)
      ? [problem('ControllerNotInstalled', object, `there is no Deployment ${deployment}`)]
      : [];
  }
  if (outOfScope === 'NamespaceNotWatched') {
    const message = `${namespace} is not among ${direct.policy.watchNamespaces.join(', ')}`;
    return [(asksForDirect(service) ? problem : note)(outOfScope, object, message)];
  }
  if (outOfScope === 'NotLoadBalancer') {
    const command = patchCommand(kubectl, service, { type: 'LoadBalancer', loadBalancerClass: DIRECT_CLASS });
    return [note(outOfScope, object, `its type is ${quote(service.type)}`, [command])];
  }
  if (!outOfScope || direct.deployment === 'forbidden') return pauseFindings(service, kubectl);
  const message = 'a change of type and back also sets the class, and gives up any address that it has';
  const commands = classCommands(kubectl, service, DIRECT_CLASS);
  if (outOfScope !== 'OtherClass') return [note('Classless', object, message, commands)];
  return [{ ...note(outOfScope, object, message, commands), remedy: `Give it the class ${DIRECT_CLASS}.` }];
}

/** The controller's own message is for a tenant, and names no Service of another namespace. Whoever gets here may list all. */
function noticesOf(service: DirectService, { notices, lost, conflict, addresses }: StatusDecision): Notice[] {
  const byRival = groupBy(lost ?? [], ([, { other }]) => other);
  const clashes = [...byRival].slice(0, MAX_CLASHES).map(([other, entries]): Notice => {
    const [[, { port }]] = entries;
    const texts = fitList(entries.map(([address]) => address).sort(), LIST_ROOM);
    return {
      reason: 'PortConflict',
      message: `port ${port} is used by ${keyOf(other)}, so it goes without ${texts}`,
    };
  });
  const others = notices.filter((each) => each !== conflict);
  return [...clashes, ...others, ...familyMissing(service, addresses.join())];
}

function gatewayFindings(service: ListedService, { addresses }: StatusDecision): Finding[] {
  const message = `it lists ${addresses.length} addresses, and a Gateway would keep the first ${GATEWAY_ADDRESSES}`;
  return addresses.length > GATEWAY_ADDRESSES ? [note('OverGatewayLimit', objectOf(service), message)] : [];
}

function proxyFindings(service: ListedService): Finding[] {
  const object = objectOf(service);
  return unproxiedBy(isServed(service.direct) ? service.direct.labels : undefined).map((label) =>
    problem('HiddenFromKubeProxy', object, `kube-proxy ignores it, as it has the label ${label}`),
  );
}

function staleFindings(service: ListedService, { addresses }: StatusDecision, snapshot: Snapshot): Finding[] {
  const { ingress } = service.direct;
  if (ingress.toSorted().join() === addresses.toSorted().join()) return [];
  const drift = `status.loadBalancer ${difference(ingress, addresses)}`;
  if (!snapshot.evidence.underServiceLb.has(keyOf(service)))
    return driftFindings(service, drift, snapshot, 'StatusStale');
  const message = `probably because k3s's ServiceLB is still on: ${drift}`;
  return [{ ...problem('StatusStale', objectOf(service), message), remedy: SERVICE_LB_OFF }];
}

/** ServiceLB left it, and nothing removes it now. Until the Service is gone, it keeps its ports from others. */
function finalizerFindings(service: ListedService, { kubectl, evidence }: Snapshot): Finding[] {
  if (
    !isMarked(service.direct) ||
    !service.finalizers.includes(CLEANUP_FINALIZER) ||
    evidence.underServiceLb.has(keyOf(service))
  )
    return [];
  const patch = shellWord(
    JSON.stringify({ metadata: { '$deleteFromPrimitiveList/finalizers': [CLEANUP_FINALIZER] } }),
  );
  const command = commandOn(kubectl, objectOf(service), 'patch', '-p', patch);
  return [
    problem('DeletionStuck', objectOf(service), `it still has the finalizer ${CLEANUP_FINALIZER}`, [command]),
  ];
}

/** Anyone with the right to the status can write a condition, so its reason may be none of ours. */
function lastWord(service: DirectService): Notice | undefined {
  const { reason = '', message = '' } = (isMarked(service) && conditionOf(service)) || {};
  return Object.hasOwn(REASONS, reason)
    ? { reason: reason as Reason, message: shorten(message, 300) }
    : undefined;
}

type Outcome = Omit<Conclusion, 'controller' | 'stored'>;

/** For a person whose rights do not reach far enough to repeat the decision. */
function recalled({ service, stored }: ServiceRequest): Outcome {
  const word = service === stored ? lastWord(service.direct) : undefined;
  const isAmiss = word && word.reason !== 'Published';
  const findings = isAmiss ? [problem(word.reason, objectOf(service), word.message)] : [];
  const reason = word?.reason ?? (isServed(service.direct) ? undefined : service.direct.outOfScope);
  return { reason: reason ?? null, wanted: null, choice: undefined, findings };
}

const servedOn = ({ addresses, unlisted = [] }: StatusDecision): string[] => [...addresses, ...unlisted];

function decided(
  request: ServiceRequest,
  seen: DirectService,
  cluster: DirectCluster,
  snapshot: Snapshot,
): Outcome {
  const { service, stored } = request;
  const decision = isServed(seen) && isContested(seen) ? contested(seen) : decideStatus(seen, cluster);
  const { outcome, addresses, desired } = decision;
  const notices = noticesOf(seen, decision);
  const isAtWork = service === stored && snapshot.direct.deployment === 'read';
  const findings = [
    ...noticeFindings(notices, service, snapshot.kubectl, desired?.list),
    ...gatewayFindings(service, decision),
    ...forwardFindings(service, decision, cluster.nodes),
    ...(isAtWork ? staleFindings(service, decision, snapshot) : []),
    ...(isAtWork && outcome === 'Published' ? endpointFindings(service, snapshot) : []),
  ];
  return {
    // NoAddress speaks of the Nodes, which are not at fault where a port is taken.
    reason: (outcome === 'NoAddress' && !desired?.obstacle && notices[0]?.reason) || outcome,
    wanted: addresses.join() || null,
    choice: desired && { list: desired.list, nodes: cluster.nodes, granted: servedOn(decision) },
    findings,
  };
}

export function assessDirect(requests: readonly ServiceRequest[], snapshot: Snapshot): Concluded[] {
  if (requests.length === 0) return [];
  const seen = new Map(requests.map((request) => [request, asSeen(request, snapshot)]));
  const fromFiles = [...seen].flatMap(([{ service }, each]) => (each === service.direct ? [] : each));
  const cluster = clusterOf(fromFiles, snapshot);
  return Array.from(seen, ([request, direct]) => {
    const { service } = request;
    const lacksSlices = direct.externalTrafficPolicy === 'Local' && !snapshot.evidence.withEndpoints;
    const { reason, wanted, choice, findings } =
      cluster && !lacksSlices ? decided(request, direct, cluster, snapshot) : recalled(request);
    const scope = (service.isDeleting ? finalizerFindings : scopeFindings)(service, snapshot);
    const spelling = noticeFindings(misspelt(service, snapshot.policy), service, snapshot.kubectl);
    const controller = asksForDirect(service) || isMarked(direct) ? 'direct' : null;
    const all = [...scope, ...spelling, ...findings, ...proxyFindings(service)];
    return [request, { reason, controller, stored: null, wanted, choice, findings: all }];
  });
}
