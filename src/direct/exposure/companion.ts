// kube-proxy serves only the addresses in a status, and external-dns and ingress controllers publish all of them. So
// a Service's private addresses go into the status of a second one with the same selector: its companion.
import type { V1Service, V1ServiceSpec } from '@kubernetes/client-node';
import { digest } from '../../model/digest.ts';
import { COMPANION_CLASS, type Named } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import { UNPROXIED_LABELS } from '../plan/unproxied.ts';

const MAX_NAME_LENGTH = 63;
/** A tenant can create both Services, so a collision would give addresses to ports that no plan has seen. */
const ROUTING_DIGITS = 48;
/** For an external-dns that names every Service by a template. The key lost its "alpha" in 0.22. */
const NOT_FOR_DNS = {
  'external-dns.kubernetes.io/controller': 'none',
  'external-dns.alpha.kubernetes.io/controller': 'none',
};

/** It tells one install's companions from another's, and no edit can change it. */
const suffixOf = ({ name }: Pick<Policy, 'name'>): string =>
  name === 'nodevip' ? '-nodevip' : `-${digest(name, 8)}`;

export function companionOf({ namespace, name }: Named, policy: Pick<Policy, 'name'>): Named {
  const suffix = suffixOf(policy);
  const room = MAX_NAME_LENGTH - suffix.length;
  return {
    namespace,
    name: (name.length <= room ? name : `${name.slice(0, room - 9)}-${digest(name, 8)}`) + suffix,
  };
}

/** All that decides who reaches which pod, in a fixed order. */
function routingOf({ spec = {} }: V1Service): Partial<V1ServiceSpec> {
  return {
    selector: spec.selector,
    ports: spec.ports?.map(({ name, protocol, port, targetPort }) => ({ name, protocol, port, targetPort })),
    loadBalancerSourceRanges: spec.loadBalancerSourceRanges,
    externalTrafficPolicy: spec.externalTrafficPolicy,
    sessionAffinity: spec.sessionAffinity,
    sessionAffinityConfig: spec.sessionAffinityConfig,
    publishNotReadyAddresses: spec.publishNotReadyAddresses,
    trafficDistribution: spec.trafficDistribution,
    ipFamilyPolicy: spec.ipFamilyPolicy,
    ipFamilies: spec.ipFamilies,
  };
}

const labelsOf = (raw: V1Service | undefined): [string, string][] =>
  Object.entries(raw?.metadata?.labels ?? {});
const isRouting = ([key]: [string, string]): boolean => UNPROXIED_LABELS.includes(key);

/** Equal for a Service and a companion that follows it. Undefined without a selector, where none can. */
export function routingDigest(raw: V1Service): string | undefined {
  if (Object.keys(raw.spec?.selector ?? {}).length === 0) return undefined;
  const labels = UNPROXIED_LABELS.map((key) => raw.metadata?.labels?.[key]);
  return digest(JSON.stringify([routingOf(raw), labels]), ROUTING_DIGITS);
}

/** The companion that `owner` should have. Of a stored one it keeps the metadata that others added. */
export function companionFor(owner: V1Service, policy: Pick<Policy, 'name'>, stored?: V1Service): V1Service {
  const { namespace, name = '', uid = '' } = owner.metadata ?? {};
  const labels = [
    ...labelsOf(stored).filter((label) => !isRouting(label)),
    ...labelsOf(owner).filter(isRouting),
  ];
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: {
      ...(stored?.metadata as object),
      ...companionOf({ namespace, name }, policy),
      labels: { ...Object.fromEntries(labels), 'app.kubernetes.io/managed-by': 'nodevip' },
      annotations: { ...stored?.metadata?.annotations, ...NOT_FOR_DNS },
      ownerReferences: [{ apiVersion: 'v1', kind: 'Service', name, uid, controller: true }],
    },
    spec: {
      ...routingOf(owner),
      type: 'LoadBalancer',
      loadBalancerClass: COMPANION_CLASS,
      allocateLoadBalancerNodePorts: false,
    },
  };
}

/** Whom a companion belongs to. An orphan has neither name nor UID. */
export interface CompanionLink {
  ownerName: string | undefined;
  ownerUid: string | undefined;
  /** It has a way in that we did not give it. */
  isOpened: boolean;
}

/** Undefined for any Service but a companion of this install. */
export function linkOf(
  { metadata = {}, spec = {} }: V1Service,
  policy: Pick<Policy, 'name'>,
): CompanionLink | undefined {
  if (spec.loadBalancerClass !== COMPANION_CLASS || !metadata.name?.endsWith(suffixOf(policy)))
    return undefined;
  const owner = metadata.ownerReferences?.find(
    ({ kind, name }) => kind === 'Service' && companionOf({ name }, policy).name === metadata.name,
  );
  const hasNodePorts =
    spec.allocateLoadBalancerNodePorts !== false || spec.ports?.some(({ nodePort }) => nodePort);
  return {
    ownerName: owner?.name,
    ownerUid: owner?.uid,
    isOpened: Boolean(hasNodePorts || spec.externalIPs?.length),
  };
}
