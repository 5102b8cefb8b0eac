import type { V1Condition, V1LoadBalancerIngress, V1PortStatus, V1Service } from '@kubernetes/client-node';
import { intendedAddress } from '../../model/address.ts';
import { PAUSED } from '../../model/names.ts';
import type { Reason } from '../../model/reasons.ts';
import { slimService, type Service } from '../../model/service.ts';
import { classScope } from '../../model/class-scope.ts';
import { authorsOf, type Authors } from './authors.ts';
import { DIRECT_CLASS, directName, KUBE_VIP_IGNORE, PUBLISHED, type DirectPolicy } from './policy.ts';

export type OutOfScope = Extract<
  Reason,
  'NotLoadBalancer' | 'OtherClass' | 'Classless' | 'ManagedByWebhook' | 'NamespaceNotWatched'
>;

export interface DirectService extends Service {
  /** As the API server writes it, which sorts as text. */
  createdAt: string;
  outOfScope: OutOfScope | undefined;
  /** The ports that were added since the addresses were published. Undefined if the status records no ports. */
  addedPorts: readonly string[] | undefined;
  /** Whether every entry of the status has the form that we write. */
  isInOurForm: boolean;
  /** Everyone's, since a merge patch replaces the whole list. */
  conditions: readonly V1Condition[];
  authors: Authors;
  /** The limit that it is past, for which most of it was dropped. */
  exceeds?: string;
}

const NONE: readonly never[] = [];

function whyOutOfScope(raw: V1Service, policy: DirectPolicy): OutOfScope | undefined {
  const { namespace = '', labels } = raw.metadata ?? {};
  const { watchNamespaces, claimClassless, noWebhook } = policy;
  if (watchNamespaces.length > 0 && !watchNamespaces.includes(namespace)) return 'NamespaceNotWatched';
  // Whether it is being deleted is a separate question.
  const scope = classScope({ metadata: { namespace, labels }, spec: raw.spec }, DIRECT_CLASS, policy);
  const isClaimed = scope === 'Claimed' || (scope === 'ManagedByWebhook' && claimClassless && noWebhook);
  return isClaimed ? undefined : (scope as OutOfScope);
}

const portText = ({ port, protocol }: V1PortStatus): string => `${port}/${protocol}`;

function addedPortsOf(
  ports: readonly string[],
  [first]: V1LoadBalancerIngress[],
): readonly string[] | undefined {
  if (!first?.ports?.length) return undefined;
  const recorded = new Set(first.ports.map(portText));
  const added = ports.filter((port) => !recorded.has(port));
  return added.length > 0 ? added : NONE;
}

function hasOurForm(
  { ip, hostname, ipMode = 'VIP', ports = [] }: V1LoadBalancerIngress,
  wanted: readonly string[],
): boolean {
  const hasPorts = ports.length === wanted.length && ports.every((port, at) => portText(port) === wanted[at]);
  return Boolean(ip) && !hostname && ipMode === 'VIP' && hasPorts;
}

/** Other controllers may spell an address in their own way. */
const canonical = (text: string): string => intendedAddress(text)?.text ?? text;

export function slimDirect(raw: V1Service, policy: DirectPolicy): DirectService {
  const { metadata = {}, status = {} } = raw;
  const service = slimService(raw, { labels: [policy.gatewayLabel], annotations: [KUBE_VIP_IGNORE] });
  const entries = status.loadBalancer?.ingress ?? [];
  const authors = authorsOf(metadata.managedFields ?? NONE, directName(policy));
  return Object.assign(service, {
    ingress: authors.ingress ? service.ingress.map(canonical) : service.ingress,
    createdAt: String(metadata.creationTimestamp ?? 'now'),
    outOfScope: whyOutOfScope(raw, policy),
    addedPorts: addedPortsOf(service.ports, entries),
    isInOurForm: entries.every((entry) => hasOurForm(entry, service.ports)),
    conditions: status.conditions ?? NONE,
    authors,
  });
}

/** The least that is safe to remember. The ports stay if it has an address, since it occupies them. */
export function pastLimit(service: DirectService, exceeds: string): DirectService {
  const isOccupant = service.ingress.length + service.externalIps.length > 0;
  const kept = Object.entries(service.annotations).filter(
    ([key, value]) => (key === PAUSED || key === KUBE_VIP_IGNORE) && value.length < 20,
  );
  return {
    ...service,
    annotations: Object.fromEntries(kept),
    ports: isOccupant ? service.ports : NONE,
    exceeds,
  };
}

export function conditionOf({ conditions }: DirectService): V1Condition | undefined {
  return conditions.find(({ type }) => type === PUBLISHED);
}

/** Whether this install has written to it. */
export function isMarked(service: DirectService): boolean {
  return conditionOf(service) !== undefined && !service.authors.isOtherInstall;
}

/** After a restore our own addresses have another author, but still our form. */
export function hasTheirAddresses({ authors, isInOurForm }: DirectService): boolean {
  return authors.ingress !== undefined && !isInOurForm;
}

/** Most Services neither are ours nor occupy an address, and need not be remembered. */
export function matters(service: DirectService): boolean {
  return !service.outOfScope || isMarked(service) || service.ingress.length + service.externalIps.length > 0;
}
