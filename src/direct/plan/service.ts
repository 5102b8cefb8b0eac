import type { V1Condition, V1LoadBalancerIngress, V1PortStatus, V1Service } from '@kubernetes/client-node';
import { intendedAddress } from '../../model/address.ts';
import { keyOf, KUBE_VIP_IGNORE, PAUSED } from '../../model/names.ts';
import type { Reason } from '../../model/reasons.ts';
import { lookup } from '../../model/string-map.ts';
import { slimService, type Service } from '../../model/service.ts';
import { classScope } from '../../model/class-scope.ts';
import { linkOf, routingDigest, type CompanionLink } from '../exposure/companion.ts';
import { PLAIN, slimExposure, type Exposure } from '../exposure/exposure.ts';
import { authorsOf, type Authors } from './authors.ts';
import { readClaim, type Claim } from './claim.ts';
import { DIRECT_CLASS, directName, KUBE_VIP_LIST, PUBLISHED, type DirectPolicy } from './policy.ts';
import { besideServiceLb } from './servicelb.ts';
import { UNPROXIED_LABELS } from './unproxied.ts';

export type OutOfScope = Extract<
  Reason,
  'NotLoadBalancer' | 'OtherClass' | 'Classless' | 'ManagedByWebhook' | 'NamespaceNotWatched'
>;

export interface DirectService extends Service {
  /** As the API server writes it, which sorts as text. */
  createdAt: string;
  outOfScope: OutOfScope | undefined;
  /** The ports that were added since the addresses were published. Undefined if the status records no ports. */
  addedPorts: ReadonlySet<string> | undefined;
  /** Those that our status records, and that it no longer has. */
  droppedPorts: readonly string[];
  /** Allocated to it on every Node. */
  nodePorts: readonly string[];
  /** Only of the API server's own Service: the port that it listens on. */
  apiPort: string | undefined;
  kubeVipList: 'absent' | 'empty' | 'set';
  claim: Claim | undefined;
  /** Whether this install has written to it. */
  isOurs: boolean;
  /** Whether every entry of the status has the form that we write. */
  isInOurForm: boolean;
  /** Everyone's, since a merge patch replaces the whole list. */
  conditions: readonly V1Condition[];
  authors: Authors;
  /** Set only if it has ServiceLB's finalizer. */
  otherFinalizers: readonly string[] | undefined;
  exposure: Exposure;
  /** The addresses in the status that have `ipMode: Proxy`. */
  proxied: readonly string[];
  /** Equal on a Service and on a companion that follows it. */
  routing: string | undefined;
  /** Only on a companion. */
  link: CompanionLink | undefined;
  /** The limit that it is past, for which most of it was dropped. */
  exceeds?: string;
  /** It has added ports, which were dropped too. */
  hasUnreadPorts?: boolean;
}

export const API_SERVICE = 'default/kubernetes';

const NONE: readonly never[] = [];
const NO_PORTS: ReadonlySet<string> = new Set();
/** Of another controller's Service that is past a limit. */
const MAX_FOREIGN_PORTS = 100;

function whyOutOfScope(raw: V1Service, policy: DirectPolicy): OutOfScope | undefined {
  const { namespace = '', labels } = raw.metadata ?? {};
  const { watchNamespaces, claimClassless, noWebhook } = policy;
  if (watchNamespaces.length > 0 && !watchNamespaces.includes(namespace)) return 'NamespaceNotWatched';
  // Whether it is being deleted is a separate question.
  const scope = classScope({ metadata: { namespace, labels }, spec: raw.spec }, DIRECT_CLASS, policy);
  const isOurs = scope === 'Ours' || (scope === 'ManagedByWebhook' && claimClassless && noWebhook);
  return isOurs ? undefined : (scope as OutOfScope);
}

const portText = ({ port, protocol }: V1PortStatus): string => `${port}/${protocol}`;

function portChangesOf(
  ports: readonly string[],
  [first]: V1LoadBalancerIngress[],
  isOurs: boolean,
): Pick<DirectService, 'addedPorts' | 'droppedPorts'> {
  if (!first?.ports?.length) return { addedPorts: undefined, droppedPorts: NONE };
  const recorded = new Set(first.ports.map(portText));
  const added = ports.filter((port) => !recorded.delete(port));
  return {
    addedPorts: added.length > 0 ? new Set(added) : NO_PORTS,
    droppedPorts: isOurs && recorded.size > 0 ? [...recorded] : NONE,
  };
}

function nodePortsOf({ spec: { ports = [], healthCheckNodePort } = {} }: V1Service): readonly string[] {
  const all = ports.flatMap(({ nodePort, protocol = 'TCP' }) => (nodePort ? `${nodePort}/${protocol}` : []));
  if (healthCheckNodePort) all.push(`${healthCheckNodePort}/TCP`);
  return all.length > 0 ? all : NONE;
}

function hasOurForm({ ip, hostname, ports = [] }: V1LoadBalancerIngress, wanted: readonly string[]): boolean {
  const hasPorts = ports.length === wanted.length && ports.every((port, at) => portText(port) === wanted[at]);
  return Boolean(ip) && !hostname && hasPorts;
}

/** Other controllers may spell an address in their own way. */
const canonical = (text: string): string => intendedAddress(text)?.text ?? text;

const apiPortOf = ({ spec }: V1Service): string => `${spec?.ports?.[0]?.targetPort}/TCP`;

const presenceOf = (value: string | undefined): DirectService['kubeVipList'] =>
  value === undefined ? 'absent' : value === '' ? 'empty' : 'set';

function exposureOf(
  raw: V1Service,
  outOfScope: OutOfScope | undefined,
  policy: DirectPolicy,
): Pick<DirectService, 'exposure' | 'proxied' | 'routing' | 'link'> {
  const link = linkOf(raw, policy);
  const proxied = raw.status?.loadBalancer?.ingress?.flatMap(({ ip, ipMode }) =>
    ip && ipMode === 'Proxy' ? ip : [],
  );
  return {
    exposure: outOfScope ? PLAIN : slimExposure(raw, policy),
    proxied: proxied?.length ? proxied : NONE,
    routing: outOfScope && !link ? undefined : routingDigest(raw),
    link,
  };
}

export function slimDirect(raw: V1Service, policy: DirectPolicy): DirectService {
  const { metadata = {}, status = {} } = raw;
  const service = slimService(raw, {
    labels: [policy.gatewayLabel, ...UNPROXIED_LABELS],
    annotations: [KUBE_VIP_IGNORE],
  });
  const entries = status.loadBalancer?.ingress ?? [];
  const authors = authorsOf(metadata.managedFields ?? NONE, directName(policy));
  const conditions = status.conditions ?? NONE;
  const claim = readClaim(conditions, entries.length > 0);
  const isOthers = claim ? claim.by !== directName(policy) : authors.isOtherInstall;
  const isOurs = !isOthers && conditions.some(({ type }) => type === PUBLISHED);
  const list = lookup(metadata.annotations, KUBE_VIP_LIST);
  const outOfScope = whyOutOfScope(raw, policy);
  return Object.assign(
    service,
    portChangesOf(service.ports, entries, isOurs),
    exposureOf(raw, outOfScope, policy),
    {
      ingress: authors.ingress ? service.ingress.map(canonical) : service.ingress,
      createdAt: String(metadata.creationTimestamp ?? 'now'),
      outOfScope,
      nodePorts: nodePortsOf(raw),
      apiPort: keyOf(service) === API_SERVICE ? apiPortOf(raw) : undefined,
      kubeVipList: presenceOf(list),
      claim,
      isOurs,
      isInOurForm: entries.every((entry) => hasOurForm(entry, service.ports)),
      conditions,
      authors,
      otherFinalizers: besideServiceLb(metadata),
    },
  );
}

/** The least that is safe to remember: the ports that it was published with, since it occupies them. */
export function pastLimit(service: DirectService, exceeds: string): DirectService {
  const { ingress, ports, addedPorts, isOurs } = service;
  const occupied =
    isOurs && addedPorts ? ports.filter((port) => !addedPorts.has(port)) : ports.slice(0, MAX_FOREIGN_PORTS);
  const kept = Object.entries(service.annotations).filter(
    ([key, value]) => (key === PAUSED || key === KUBE_VIP_IGNORE) && value.length < 20,
  );
  return {
    ...service,
    annotations: Object.fromEntries(kept),
    ports: ingress.length > 0 ? occupied : NONE,
    addedPorts: addedPorts && NO_PORTS,
    hasUnreadPorts: ingress.length > 0 && occupied.length < ports.length,
    externalIps: NONE,
    exposure: { ...service.exposure, pins: NONE },
    exceeds,
  };
}

export function conditionOf({ conditions }: DirectService): V1Condition | undefined {
  return conditions.find(({ type }) => type === PUBLISHED);
}

export const isMarked = ({ isOurs }: DirectService): boolean => isOurs;

/** We record the ports with every address. */
export const hasTheirAddresses = ({ ingress, addedPorts }: DirectService): boolean =>
  ingress.length > 0 && addedPorts === undefined;

/** Most Services neither are ours nor occupy a port, and need not be remembered. */
export function matters({
  outOfScope,
  isOurs,
  ingress,
  externalIps,
  nodePorts,
  apiPort,
  link,
}: DirectService): boolean {
  return (
    !outOfScope ||
    isOurs ||
    (apiPort ?? link) !== undefined ||
    ingress.length + externalIps.length + nodePorts.length > 0
  );
}
