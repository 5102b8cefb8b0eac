// What kube-vip makes of a Service, and the likely cause where that is not what the annotation says.
import { candidatesOf } from '../../addresses/inputs.ts';
import { whyOutOfScope } from '../../model/scope.ts';
import { valueOf } from '../../kube-vip/plan/service.ts';
import {
  isIgnored,
  isServedByKubeVip,
  announcementProblem,
  noPodOnLeader,
  type Announcers,
} from '../../kube-vip/plan/announcements.ts';
import { hasLeaseAndLocalPolicy } from '../../kube-vip/plan/mistakes.ts';
import { keyOf, KUBE_VIP_IGNORE } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import { REASONS } from '../../model/reasons.ts';
import { fitList, LIST_ROOM, splitList } from '../../model/text.ts';
import { shellWord } from '../access.ts';
import { note, objectOf, problem, type Finding } from '../finding.ts';
import { commandOn } from '../remedies.ts';
import type { ListedService, Snapshot } from '../snapshot.ts';
import type { SharedAddresses } from './sharing.ts';

export const SERVICE_LB_OFF = 'Start every k3s server with --disable=servicelb.';

function lacksEndpoints(service: ListedService, { evidence: { withEndpoints } }: Snapshot): boolean {
  return withEndpoints !== undefined && !withEndpoints.has(keyOf(service));
}

/** Without a selector, someone else writes the endpoints. */
export function endpointFindings(service: ListedService, snapshot: Snapshot): Finding[] {
  if (!service.hasSelector || !lacksEndpoints(service, snapshot)) return [];
  return [problem('NoEndpoints', objectOf(service), 'no ready pod matches its selector')];
}

/** `text` completes "probably because ...". */
function likelyCause(service: ListedService, snapshot: Snapshot): [text: string, remedy?: string] | [] {
  if (snapshot.evidence.underServiceLb.has(keyOf(service)))
    return ["k3s's ServiceLB is still on, and writes the status too", SERVICE_LB_OFF];
  if (isIgnored(service)) return [`it has ${KUBE_VIP_IGNORE}`, REASONS.IgnoredByKubeVip.remedy];
  if (hasLeaseAndLocalPolicy(service))
    return ['it has a lease name and the policy Local', REASONS.LeaseWithLocalPolicy.remedy];
  if (lacksEndpoints(service, snapshot) && !service.needsNoEndpoints)
    return ['it has no ready endpoint, and kube-vip waits for one', REASONS.NoEndpoints.remedy];
  return [];
}

/** For a Service whose stored value is the wanted one. */
export function announcementFindings(
  service: ListedService,
  value: string,
  context: Snapshot & { announcers: Announcers; shared: SharedAddresses },
): Finding[] {
  const { announcers, shared, evidence } = context;
  const endpointNodes = evidence.withEndpoints?.get(keyOf(service))?.flatMap(({ nodes }) => nodes) ?? [];
  const found = announcementProblem(service, value, announcers, endpointNodes);
  if (!found) return [];
  const finding = problem(found.reason, objectOf(service), found.message);
  if (found.reason !== 'NotAnnounced' && found.reason !== 'AddressLost') return [finding];
  const [cause, remedy = null] = likelyCause(service, context);
  if (cause) return [{ ...finding, message: `probably because ${cause}: ${found.message}`, remedy }];
  if (found.reason === 'AddressLost') return [finding];
  const noPod = noPodOnLeader(service, value, announcers, endpointNodes);
  return [
    ...shared.sharingFindings(service, value),
    ...(noPod ? [problem(noPod.reason, finding.subject, noPod.message)] : []),
    finding,
  ];
}

export interface NodeAddresses {
  /** The names of the Nodes, by address. */
  internal: ReadonlyMap<string, string>;
  external: ReadonlyMap<string, string>;
  /** The InternalIPs that, by the Node's own agent, kube-vip put there. */
  addedByKubeVip: ReadonlySet<string>;
}

export function nodeAddressesOf({ cluster }: Snapshot): NodeAddresses {
  const nodes = cluster?.nodes.nodes ?? [];
  const index = (field: 'internalIps' | 'externalIps'): Map<string, string> =>
    new Map(nodes.flatMap((node) => node[field].map((address) => [address, node.name])));
  const addedByKubeVip = nodes.flatMap(({ internalIps, report }) =>
    internalIps.filter((text) => report?.announced.includes(text)),
  );
  return {
    internal: index('internalIps'),
    external: index('externalIps'),
    addedByKubeVip: new Set(addedByKubeVip),
  };
}

/** A kubelet with no --node-ip may report any address of its interface, among them one that kube-vip put there. */
function isReportedBack(
  service: ListedService,
  address: string,
  { internal, external, addedByKubeVip }: NodeAddresses,
  policy: Policy,
): boolean {
  if (addedByKubeVip.has(address)) return true;
  const isMeant = external.has(address) || candidatesOf(service, policy).some(({ text }) => text === address);
  return isMeant && service.records.length > 0 && service.vipHost === internal.get(address);
}

/** For any Service, opted in or not: without its annotation, kube-vip announces what it finds in the status. */
export function internalIpFindings(
  service: ListedService,
  snapshot: Snapshot,
  addresses: NodeAddresses,
): Finding[] {
  const { policy, mode, kubectl, evidence } = snapshot;
  const found = service.ingress.filter((address) => addresses.internal.has(address));
  if (found.length === 0 || policy.allowInternalIps || mode.noWebhook || !isServedByKubeVip(service, policy))
    return [];
  const echoed = found.find((address) => isReportedBack(service, address, addresses, policy));
  if (echoed) {
    const message = `it announces ${echoed} for ${keyOf(service)}, and reports that as its InternalIP`;
    return [
      problem('AnnouncedAsInternalIP', { kind: 'Node', name: addresses.internal.get(echoed) }, message),
    ];
  }
  // Those that are in our value are reported as UnsafeValue or Stale.
  const listed = splitList(valueOf(service, policy) ?? '');
  if (!whyOutOfScope(service, policy) && found.every((address) => listed.includes(address))) return [];
  const isStillOn = evidence.underServiceLb.has(keyOf(service));
  const message = `status.loadBalancer has ${fitList(found, LIST_ROOM)}${isStillOn ? ', and ServiceLB is still on' : ''}`;
  const target = objectOf(service);
  const clear = [
    '--subresource=status',
    '--type=merge',
    '-p',
    shellWord('{"status":{"loadBalancer":{"ingress":null}}}'),
  ];
  if (!isStillOn)
    return [
      problem('InternalIPInStatus', objectOf(service), message, [
        commandOn(kubectl, target, 'patch', ...clear),
      ]),
    ];
  // ServiceLB would only write them again.
  if (!whyOutOfScope(service, policy))
    return [{ ...problem('InternalIPInStatus', objectOf(service), message), remedy: SERVICE_LB_OFF }];
  const ignore = commandOn(kubectl, target, 'annotate', '--overwrite', `${KUBE_VIP_IGNORE}=true`);
  const remedy = `${SERVICE_LB_OFF} If it should go on serving this Service, keep kube-vip away from it.`;
  return [{ ...problem('InternalIPInStatus', objectOf(service), message, [ignore]), remedy }];
}

/** kube-vip goes on with the status when the annotation goes, so a removed value shows nowhere else. `scope` says why. */
export function removalFindings(
  service: ListedService,
  scope: readonly Finding[],
  snapshot: Snapshot,
  { external }: NodeAddresses,
): Finding[] {
  const { policy, evidence } = snapshot;
  if (scope.length === 0 || service.type !== 'LoadBalancer' || valueOf(service, policy) !== undefined)
    return [];
  const wasSwept = evidence.events.get(service.uid ?? '')?.some(({ reason }) => reason === 'ValueRemoved');
  const isLeft = service.vipHost !== undefined && service.ingress.some((address) => external.has(address));
  if (!isLeft && !wasSwept) return [];
  const why = `its value was removed, because ${scope.map(({ message }) => message).join('; ')}`;
  const commands = scope.flatMap((finding) => finding.commands);
  if (service.ingress.length === 0) return [note('NoLongerManaged', objectOf(service), why, commands)];
  const message = `${why}. The status still has ${fitList(service.ingress, LIST_ROOM)}`;
  return [problem('NoLongerManaged', objectOf(service), message, commands)];
}
