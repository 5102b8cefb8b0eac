// The one write that carries out a decision. The status subresource takes annotations too, so no address is ever
// stored without those that keep kube-vip away.
import type { V1Condition, V1LoadBalancerIngress } from '@kubernetes/client-node';
import { KUBE_VIP_IGNORE } from '../../model/names.ts';
import { REASONS, type Reason } from '../../model/reasons.ts';
import { lookup } from '../../model/string-map.ts';
import { splitPort } from '../../ports/reserved-ports.ts';
import { CLAIMED, formatClaim } from './claim.ts';
import type { StatusDecision } from './decide.ts';
import { KUBE_VIP_LIST, PUBLISHED } from './policy.ts';
import { hasTheirAddresses, type DirectService } from './service.ts';

/** A merge patch for `services/status`. */
export interface StatusPatch {
  metadata: { annotations?: Record<string, string | null | undefined> };
  status: { loadBalancer?: { ingress: V1LoadBalancerIngress[] | null }; conditions?: readonly object[] };
}

type Condition = Pick<V1Condition, 'type' | 'status' | 'reason' | 'message'>;

export function conditionFor({ action, outcome, addresses, notices: [first] }: StatusDecision): Condition & {
  reason: Reason;
} {
  return {
    type: PUBLISHED,
    status: action !== 'report' && addresses.length > 0 ? 'True' : 'False',
    reason: first?.reason ?? outcome,
    message: first?.message ?? REASONS[outcome].meaning,
  };
}

function conditionsFor(decision: StatusDecision): Condition[] {
  const { action, notices, claim, addresses } = decision;
  const wanted: Condition[] = action === 'restrain' && notices.length === 0 ? [] : [conditionFor(decision)];
  const status = addresses.length > 0 ? 'True' : 'False';
  return claim
    ? [...wanted, { type: CLAIMED, status, reason: 'Recorded', message: formatClaim(claim) }]
    : wanted;
}

/** The whole list, since a merge patch replaces it. Undefined if the stored one says the same. */
function newConditions({ conditions }: DirectService, wanted: Condition[], now: Date): object[] | undefined {
  const all = new Map<string, object>(conditions.map((condition) => [condition.type, condition]));
  let isChanged = false;
  for (const condition of wanted) {
    const stored = conditions.find(({ type }) => type === condition.type);
    const isSameStatus = stored?.status === condition.status;
    if (isSameStatus && stored.reason === condition.reason && stored.message === condition.message) continue;
    const lastTransitionTime = isSameStatus
      ? stored.lastTransitionTime
      : now.toISOString().replace(/\.\d+/, '');
    all.set(condition.type, { ...condition, lastTransitionTime });
    isChanged = true;
  }
  return isChanged ? [...all.values()] : undefined;
}

function ingressOf(
  addresses: readonly string[],
  portTexts: readonly string[],
  proxied: readonly string[],
): V1LoadBalancerIngress[] | null {
  const ports = portTexts.map(splitPort);
  return addresses.length > 0
    ? addresses.map((ip) => ({ ip, ipMode: proxied.includes(ip) ? 'Proxy' : 'VIP', ports }))
    : null;
}

/**
 * kube-vip adopts the status of a Service without a class, and then deletes those addresses from the node. From v1.2 it
 * looks for its ignore annotation only before it begins to wait for an address. But its list outranks the status.
 */
function hidingFromKubeVip({
  loadBalancerClass,
  annotations,
  kubeVipList,
}: DirectService): StatusPatch['metadata'] {
  const isIgnored = lookup(annotations, KUBE_VIP_IGNORE) === 'true';
  if (loadBalancerClass || (isIgnored && kubeVipList !== 'absent')) return {};
  return {
    annotations: { [KUBE_VIP_IGNORE]: 'true', [KUBE_VIP_LIST]: kubeVipList === 'absent' ? '' : undefined },
  };
}

/** Removes what we wrote, and nothing that someone else has written since. */
export function withdrawal(service: DirectService): StatusPatch {
  const { authors, kubeVipList, conditions } = service;
  const annotations = {
    [KUBE_VIP_IGNORE]: authors.isIgnoreTheirs ? undefined : null,
    [KUBE_VIP_LIST]: kubeVipList === 'empty' ? null : undefined,
  };
  return {
    metadata: { annotations },
    status: {
      loadBalancer: hasTheirAddresses(service) ? undefined : { ingress: null },
      conditions: conditions.filter(({ type }) => type !== PUBLISHED && type !== CLAIMED),
    },
  };
}

/** Takes these addresses away, and changes nothing else. Undefined if it has none of them. */
export function bareWithdrawal(
  service: DirectService,
  dropped: readonly string[],
): StatusPatch['status'] | undefined {
  const { ingress, ports, addedPorts, droppedPorts } = service;
  const kept = ingress.filter((text) => !dropped.includes(text));
  if (kept.length === ingress.length) return undefined;
  const recorded = [...ports.filter((port) => !addedPorts?.has(port)), ...droppedPorts];
  return { loadBalancer: { ingress: ingressOf(kept, recorded, service.proxied) } };
}

const isStored = (
  service: DirectService,
  addresses: readonly string[],
  proxied: readonly string[],
): boolean =>
  service.isInOurForm &&
  String(service.ingress) === String(addresses) &&
  String(service.proxied) === String(proxied);

/** Undefined if the Service is as it should be. */
export function statusPatch(
  service: DirectService,
  decision: StatusDecision,
  now: Date,
): StatusPatch | undefined {
  const { action, addresses, proxied = [] } = decision;
  if (action === 'leave') return undefined;
  if (action === 'withdraw') return withdrawal(service);
  const isListed = action === 'report' || isStored(service, addresses, proxied);
  const metadata = action !== 'report' && addresses.length > 0 ? hidingFromKubeVip(service) : {};
  const status = {
    loadBalancer: isListed ? undefined : { ingress: ingressOf(addresses, service.ports, proxied) },
    conditions: newConditions(service, conditionsFor(decision), now),
  };
  return metadata.annotations || status.loadBalancer || status.conditions ? { metadata, status } : undefined;
}
