// One look at the settings, the Services and the Nodes.
import type { V1Node, V1Service } from '@kubernetes/client-node';
import type { ClusterView } from '../addresses/choose.ts';
import { NodeView, type GuardOf } from '../addresses/node-view.ts';
import { PUBLISHED_PATH } from '../direct/plan/authors.ts';
import { kubeVipGuard } from '../kube-vip/plan/guard.ts';
import { slimAnnotated, type AnnotatedService } from '../kube-vip/plan/service.ts';
import { lookalikes } from '../model/spelling.ts';
import { directName, PUBLISHED, type DirectPolicy } from '../direct/plan/policy.ts';
import { slimDirect, type DirectService } from '../direct/plan/service.ts';
import { readFamilies, recallNodes } from '../reconcile/cluster-view.ts';
import { NODES, SERVICES } from '../kube/paths.ts';
import { fieldsAt, INGRESS, othersLastWrite } from '../model/managers.ts';
import { KUBE_VIP_HOST } from '../model/names.ts';
import { slimNode, type Node } from '../model/node.ts';
import type { Policy } from '../model/policy.ts';
import { lookup, type StringMap } from '../model/string-map.ts';
import type { Access } from './access.ts';
import { readEvidence, type Evidence, type NamespaceScope } from './evidence.ts';
import { surroundingsOf, type Surroundings } from './surroundings.ts';

export interface ListedService extends AnnotatedService {
  /** The Node that kube-vip says announces it. */
  vipHost: string | undefined;
  hasHostname: boolean;
  hasSelector: boolean;
  finalizers: readonly string[];
  /** kube-vip is told to announce it all the same. */
  needsNoEndpoints: boolean;
  /** Such as "30080/TCP". */
  nodePorts: readonly string[];
  sourceRanges: readonly string[];
  /** Of the Service that owns it. */
  ownerUid: string | undefined;
  /** The status has `ipMode: Proxy`. */
  isProxied: boolean;
  /** The field managers of the status's addresses and, if it is there, of direct's condition. */
  statusWriter: string | undefined;
  publisher: string | undefined;
  /** As that controller sees it. */
  direct: DirectService;
}

function publisherOf({ metadata, status }: V1Service): string | undefined {
  if (!status?.conditions?.some(({ type }) => type === PUBLISHED)) return undefined;
  return metadata?.managedFields?.find((entry) => fieldsAt(entry, PUBLISHED_PATH))?.manager ?? '';
}

function reachOf({
  metadata,
  spec = {},
  status,
}: V1Service): Pick<ListedService, 'nodePorts' | 'sourceRanges' | 'ownerUid' | 'isProxied'> {
  const annotated = lookup(metadata?.annotations, 'service.beta.kubernetes.io/load-balancer-source-ranges');
  return {
    nodePorts: (spec.ports ?? []).flatMap(({ nodePort, protocol = 'TCP' }) =>
      nodePort ? `${nodePort}/${protocol}` : [],
    ),
    sourceRanges: spec.loadBalancerSourceRanges ?? annotated?.split(',') ?? [],
    ownerUid: metadata?.ownerReferences?.find(
      ({ kind, apiVersion }) => kind === 'Service' && apiVersion === 'v1',
    )?.uid,
    isProxied: status?.loadBalancer?.ingress?.some(({ ipMode }) => ipMode === 'Proxy') ?? false,
  };
}

/** It keeps all its labels, for -l. */
export function slimListed(raw: V1Service, { policy, direct }: Settings): ListedService {
  const { metadata: { labels = {}, annotations, finalizers = [] } = {}, spec = {}, status } = raw;
  return Object.assign(slimAnnotated(raw, policy), {
    labels,
    finalizers,
    vipHost: lookup(annotations, KUBE_VIP_HOST),
    hasHostname: status?.loadBalancer?.ingress?.some(({ hostname }) => hostname) ?? false,
    hasSelector: Object.keys(spec.selector ?? {}).length > 0,
    needsNoEndpoints: lookup(annotations, 'kube-vip.io/allow-reconcile-without-endpoints') === 'true',
    ...reachOf(raw),
    statusWriter: othersLastWrite(raw.metadata, [INGRESS])?.manager,
    publisher: publisherOf(raw),
    direct: slimDirect(raw, direct.policy),
  });
}

export type Reading = 'read' | 'absent' | 'forbidden';

export interface Settings {
  policy: Policy;
  /** Unless they are from the ConfigMap, the pods may run with others. */
  configMap: Reading;
  /** The Helm release, unless the install has none or a controller such as Flux owns it. */
  release?: string | undefined;
  direct: { policy: DirectPolicy; deployment: Reading };
  /** The settings of `serve` that change what a healthy install looks like. */
  mode: { noSweep: boolean; noWebhook: boolean; tlsCertFile: string | undefined };
}

export interface Snapshot extends Settings {
  /** Those that may be read, in order of namespace and name. */
  services: readonly ListedService[];
  hasAllServices: boolean;
  /** Absent without the right to list Nodes. */
  cluster: ClusterView | undefined;
  /** The same Nodes as `direct` counts them: with its own memory of their changes, and no guard for kube-vip. */
  directNodes: NodeView | undefined;
  /** By name: all labels, and the annotations that look like ours. */
  nodeMetadata: ReadonlyMap<string, { labels?: StringMap; annotations?: StringMap }>;
  evidence: Evidence & {
    /** While ServiceLB runs, it writes the status of every LoadBalancer, whatever its class. */
    underServiceLb: Pick<ReadonlySet<string>, 'has'>;
  };
  surroundings: Surroundings;
  /** These begin each suggested command. */
  kubectl: string;
  nodevip: string;
  helm: string;
}

/** For a look at the cluster as it would be. */
export interface Edits {
  node?: (raw: V1Node) => V1Node;
  service?: (raw: V1Service) => V1Service;
}

async function listServices(
  access: Access,
  settings: Settings & Edits,
  { namespace, onService }: { namespace?: string; onService?: () => void },
): Promise<ListedService[] | undefined> {
  const slim = (raw: V1Service): ListedService => {
    onService?.();
    return slimListed(settings.service?.(raw) ?? raw, settings);
  };
  const listing = await access.attempt(
    `list services in ${namespace ?? 'all namespaces'}`,
    access.list({ resource: SERVICES, namespace, slim }),
  );
  return listing && [...listing.items.values()];
}

async function readCluster(
  access: Access,
  { policy, node: edit }: Settings & Edits,
): Promise<Pick<Snapshot, 'cluster' | 'directNodes' | 'nodeMetadata'>> {
  const nodeMetadata = new Map<string, { labels?: StringMap; annotations: StringMap }>();
  const slim = (stored: V1Node): Node => {
    const raw = edit?.(stored) ?? stored;
    const { name = '', labels, annotations = {} } = raw.metadata ?? {};
    const alike = lookalikes(annotations).map((key) => [key, annotations[key] ?? ''] as const);
    nodeMetadata.set(name, { labels, annotations: Object.fromEntries(alike) });
    return slimNode(raw, policy);
  };
  const listing = await access.attempt('list nodes', access.list({ resource: NODES, slim }));
  if (!listing) return { cluster: undefined, directNodes: undefined, nodeMetadata };
  const families = await access.attempt('get services in default', readFamilies(access.client));
  if (!families) access.say("The cluster's IP families are unknown, so a new Service is taken to get IPv4.");
  const viewOf = async (name: string, guardOf?: GuardOf): Promise<NodeView> => {
    const lease = { namespace: policy.systemNamespace, name };
    const nodes = await recallNodes(access.client, policy, listing.items.values(), lease);
    return new NodeView(nodes, policy, Date.now(), guardOf);
  };
  const [nodes, directNodes] = await Promise.all([
    viewOf(policy.name, kubeVipGuard),
    viewOf(directName(policy)),
  ]);
  const cluster = { nodes, version: listing.version, families: families ?? ['IPv4' as const] };
  return { cluster, directNodes, nodeMetadata };
}

/** A port can clash with any namespace, so all are read if that is allowed, and otherwise those of `scope`. */
async function readServicesThenNodes(
  access: Access,
  settings: Settings & Edits,
  { namespaces }: NamespaceScope,
): Promise<Pick<Snapshot, 'services' | 'hasAllServices' | 'cluster' | 'directNodes' | 'nodeMetadata'>> {
  const one = async (namespace: string): Promise<ListedService[]> =>
    (await listServices(access, settings, { namespace })) ?? [];
  // A list is a snapshot from its first page. Nodes that are listed after that are at least as new as any value in it.
  let cluster: ReturnType<typeof readCluster> | undefined;
  const onService = (): void => {
    // A failure is thrown where it is awaited.
    if (!cluster) (cluster = readCluster(access, settings)).catch(() => undefined);
  };
  const all = await listServices(access, settings, { onService });
  const services = all ?? (await Promise.all([...new Set(namespaces)].map(one))).flat();
  return {
    services,
    hasAllServices: all !== undefined,
    ...(await (cluster ?? readCluster(access, settings))),
  };
}

export async function takeSnapshot(
  access: Access,
  settings: Settings,
  scope: NamespaceScope,
  edits: Edits = {},
): Promise<Snapshot> {
  const { policy, direct } = settings;
  const sources = [policy.name, ...(direct.deployment === 'absent' ? [] : [directName(policy)])];
  const [objects, evidence] = await Promise.all([
    readServicesThenNodes(access, { ...settings, ...edits }, scope),
    readEvidence(access, sources, scope),
  ]);
  const surroundings = surroundingsOf({ ...evidence, nodes: objects.cluster?.nodes.nodes });
  const underServiceLb = { has: () => surroundings.serviceLb.state === 'on' };
  const { kubectl, nodevip, helm } = access;
  return {
    ...settings,
    ...objects,
    evidence: { ...evidence, underServiceLb },
    surroundings,
    kubectl,
    nodevip,
    helm,
  };
}
