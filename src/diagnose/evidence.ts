// What the rest of the cluster tells about a Service's trouble. None of it is needed for an answer.
import type { CoreV1Event, KubernetesObject, V1EndpointSlice } from '@kubernetes/client-node';
import { SERVICE_NAME, slimSlice, type ReadyNodes } from '../direct/plan/endpoints.ts';
import { liveHolder, type Lease } from '../kube/lease.ts';
import { keyOfObject, type Collection } from '../kube/list.ts';
import { ENDPOINT_SLICES, EVENTS, LEASES } from '../kube/paths.ts';
import { keyOf } from '../model/names.ts';
import type { Access } from './access.ts';
import { groupBy } from './finding.ts';
import { DAEMON_SETS } from './resources.ts';
import { slimDaemon, type Daemon } from './surroundings.ts';

export interface RecentEvent {
  reason: string;
  message: string;
  /** When it last happened, in milliseconds since the epoch. */
  at: number;
}

export interface Evidence {
  /** The install's Events by the uid of their Service, the latest first. */
  events: ReadonlyMap<string | undefined, readonly RecentEvent[]>;
  /** By the key of their Service, the EndpointSlices with a ready endpoint. Undefined without the right. */
  withEndpoints: ReadonlyMap<string, readonly ReadyNodes[]> | undefined;
  /** The DaemonSets of the programs that we know. Undefined without the right. */
  daemons: readonly Daemon[] | undefined;
  /** By the key of each Lease that has a live one, its holder. */
  liveLeases: ReadonlyMap<string, string>;
}

/** In all namespaces or, where a person's rights end there, in `namespaces`. */
async function listWhereAllowed<Raw extends KubernetesObject, Item>(
  access: Access,
  collection: Collection<Raw, Item>,
  { namespaces, isOnlyThere }: NamespaceScope,
): Promise<Item[] | undefined> {
  const all = isOnlyThere ? undefined : await access.listIfAllowed(collection);
  if (all) return all;
  const lists = await Promise.all(
    [...new Set(namespaces)].map((namespace) => access.listIfAllowed({ ...collection, namespace })),
  );
  return lists.every((list) => list !== undefined) ? lists.flat() : undefined;
}

/** Which Services are asked about. */
export interface NamespaceScope {
  namespaces: readonly string[];
  /** Otherwise all are, as far as the rights go. */
  isOnlyThere: boolean;
}

async function readEvents(
  access: Access,
  sources: readonly string[],
  scope: NamespaceScope,
): Promise<Evidence['events']> {
  const slim = ({ involvedObject: { uid }, reason = '', message = '', lastTimestamp }: CoreV1Event) => ({
    uid,
    reason,
    message,
    at: new Date(lastTimestamp ?? 0).getTime(),
  });
  const lists = sources.map((source) => {
    const fieldSelector = `involvedObject.kind=Service,source=${source},reason!=ValueChanged`;
    return listWhereAllowed(access, { resource: EVENTS, fieldSelector, slim }, scope);
  });
  const events = (await Promise.all(lists)).flatMap((list) => list ?? []);
  return groupBy(
    events.sort((a, b) => b.at - a.at),
    ({ uid }) => uid,
  );
}

/** Unlike `slimSlice`, it keeps one whose ready endpoints are on no Node. */
function readySlice(raw: V1EndpointSlice): ReadyNodes | undefined {
  const { namespace, labels } = raw.metadata ?? {};
  const name = labels?.[SERVICE_NAME];
  const isReady = raw.endpoints?.some(({ conditions }) => conditions?.ready !== false);
  return name && isReady ? (slimSlice(raw) ?? { service: keyOf({ namespace, name }), nodes: [] }) : undefined;
}

/** `sources` name the controllers whose Events count. */
export async function readEvidence(
  access: Access,
  sources: readonly string[],
  scope: NamespaceScope,
): Promise<Evidence> {
  const live = (lease: Lease): [string, string] | undefined => {
    const holder = liveHolder(lease, Date.now());
    return holder ? [keyOfObject(lease), holder] : undefined;
  };
  const [events, withEndpoints, daemons, liveLeases] = await Promise.all([
    readEvents(access, sources, scope),
    listWhereAllowed(access, { resource: ENDPOINT_SLICES, slim: readySlice }, scope),
    access.listIfAllowed({ resource: DAEMON_SETS, slim: slimDaemon }),
    access.listIfAllowed({
      resource: LEASES,
      fieldSelector: 'metadata.namespace!=kube-node-lease',
      slim: live,
    }),
  ]);
  return {
    events,
    withEndpoints: withEndpoints && groupBy(withEndpoints, ({ service }) => service),
    daemons,
    liveLeases: new Map(liveLeases),
  };
}
