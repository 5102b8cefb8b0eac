// The one write that carries out a decision. The status subresource takes annotations too, so no address is ever
// stored without kube-vip.io/ignore.
import type { V1LoadBalancerIngress } from '@kubernetes/client-node';
import { REASONS, type Reason } from '../../model/reasons.ts';
import { lookup } from '../../model/string-map.ts';
import type { StatusDecision } from './decide.ts';
import { KUBE_VIP_IGNORE, PUBLISHED } from './policy.ts';
import { splitPort } from '../../ports/reserved-ports.ts';
import { conditionOf, hasTheirAddresses, type DirectService } from './service.ts';

/** A merge patch for `services/status`. */
export interface StatusPatch {
  metadata: { annotations?: Record<string, string | null> };
  status: { loadBalancer?: { ingress: V1LoadBalancerIngress[] | null }; conditions?: readonly object[] };
}

export function conditionFor({ action, outcome, addresses, notices: [first] }: StatusDecision): {
  status: 'True' | 'False';
  reason: Reason;
  message: string;
} {
  return {
    status: action === 'publish' && addresses.length > 0 ? 'True' : 'False',
    reason: first?.reason ?? outcome,
    message: first?.message ?? REASONS[outcome].meaning,
  };
}

const otherConditions = ({ conditions }: DirectService): object[] =>
  conditions.filter(({ type }) => type !== PUBLISHED);

/** Undefined if the stored condition says the same. */
function newConditions(service: DirectService, decision: StatusDecision, now: Date): object[] | undefined {
  const [stored, wanted] = [conditionOf(service), conditionFor(decision)];
  const isSameStatus = stored?.status === wanted.status;
  if (isSameStatus && stored.reason === wanted.reason && stored.message === wanted.message) return undefined;
  const lastTransitionTime = isSameStatus
    ? stored.lastTransitionTime
    : now.toISOString().replace(/\.\d+/, '');
  return [...otherConditions(service), { type: PUBLISHED, ...wanted, lastTransitionTime }];
}

function newIngress(
  service: DirectService,
  { action, addresses }: StatusDecision,
): StatusPatch['status']['loadBalancer'] {
  if (action !== 'publish' || (service.isInOurForm && String(service.ingress) === String(addresses)))
    return undefined;
  const ports = service.ports.map(splitPort);
  return { ingress: addresses.length > 0 ? addresses.map((ip) => ({ ip, ipMode: 'VIP', ports })) : null };
}

/** Removes what we wrote, and nothing that someone else has written since. */
export function withdrawal(service: DirectService): StatusPatch {
  const { authors } = service;
  return {
    metadata: {
      annotations: authors.isIgnoreTheirs ? undefined : { [KUBE_VIP_IGNORE]: null },
    },
    status: {
      loadBalancer: hasTheirAddresses(service) ? undefined : { ingress: null },
      conditions: otherConditions(service),
    },
  };
}

/** Undefined if the Service is as it should be. */
export function statusPatch(
  service: DirectService,
  decision: StatusDecision,
  now: Date,
): StatusPatch | undefined {
  if (decision.action === 'leave') return undefined;
  if (decision.action === 'withdraw') return withdrawal(service);
  // kube-vip adopts the status of a Service without a class, and then deletes those addresses from the node.
  const needsIgnore =
    decision.action === 'publish' &&
    decision.addresses.length > 0 &&
    !service.loadBalancerClass &&
    lookup(service.annotations, KUBE_VIP_IGNORE) !== 'true';
  const status = {
    loadBalancer: newIngress(service, decision),
    conditions: newConditions(service, decision, now),
  };
  if (!needsIgnore && !status.loadBalancer && !status.conditions) return undefined;
  const annotations = needsIgnore ? { [KUBE_VIP_IGNORE]: 'true' } : undefined;
  return { metadata: { annotations }, status };
}
