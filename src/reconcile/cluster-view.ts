// Reads what the decision needs to know of the cluster.
import type { V1Node, V1Service, V1ServiceCIDR } from '@kubernetes/client-node';
import type { ClusterView } from '../addresses/choose.ts';
import { NodeHistory } from '../addresses/history.ts';
import { NodeView, type GuardOf } from '../addresses/node-view.ts';
import type { Family } from '../model/address.ts';
import { NODE_HISTORY, type Named } from '../model/names.ts';
import { slimNode, type Node } from '../model/node.ts';
import { leaseOf, type Policy } from '../model/policy.ts';
import type { StringMap } from '../model/string-map.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/errors.ts';
import { readLease } from '../kube/lease.ts';
import { listAll, type Collection } from '../kube/list.ts';
import { NODES, pathOf, SERVICE_CIDRS, SERVICES } from '../kube/paths.ts';

/** Unselected Nodes too, for their InternalIPs. */
export function allNodes(policy: Policy): Collection<V1Node, Node> {
  return { resource: NODES, slim: (raw) => slimNode(raw, policy) };
}

/** The primary family first. Before 1.33, or without the right to read ServiceCIDRs, a second cannot be seen. */
export async function readFamilies(client: KubeClient, signal?: AbortSignal): Promise<Family[]> {
  const ranges = await client
    .get<V1ServiceCIDR>(pathOf(SERVICE_CIDRS, { name: 'kubernetes' }), { signal })
    .catch(ignoring(403, 404));
  const cidrs = ranges?.spec?.cidrs ?? [];
  if (cidrs.length > 0) return cidrs.map((cidr) => (cidr.includes(':') ? 'IPv6' : 'IPv4'));
  const { spec } = await client.get<V1Service>(
    pathOf(SERVICES, { namespace: 'default', name: 'kubernetes' }),
    { signal },
  );
  return [spec?.ipFamilies?.[0] === 'IPv6' ? 'IPv6' : 'IPv4'];
}

/** The annotations of a controller's Lease. They only refine what we do, so a failure to read them stops nothing. */
export async function readLeaseNotes(
  client: KubeClient,
  lease: Named,
  signal?: AbortSignal,
): Promise<StringMap> {
  const found = await readLease(client, lease, { signal, timeoutMs: 4000 }).catch(() => undefined);
  return found?.metadata.annotations ?? {};
}

/** The Nodes as the leader counts them, which has seen their recent changes. */
export async function recallNodes(
  client: KubeClient,
  policy: Policy,
  nodes: Iterable<Node>,
  lease: Named = leaseOf(policy),
): Promise<Node[]> {
  const history = new NodeHistory(policy.flapLimit);
  history.recall((await readLeaseNotes(client, lease))[NODE_HISTORY], Date.now());
  return history.apply(nodes, Date.now());
}

/** One fresh look, for commands that do not watch. */
export async function readClusterView(
  client: KubeClient,
  policy: Policy,
  guardOf?: GuardOf,
): Promise<ClusterView> {
  const { items, version } = await listAll(client, allNodes(policy));
  const nodes = new NodeView(await recallNodes(client, policy, items.values()), policy, Date.now(), guardOf);
  return { nodes, version, families: await readFamilies(client) };
}
