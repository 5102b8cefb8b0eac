// Applies the plan. The queue holds policies, to patch, and Services, to warn.
import { isDeepStrictEqual } from 'node:util';
import type { KubernetesObject, V1Node } from '@kubernetes/client-node';
import { subjectOf } from '../../kube/events.ts';
import { NODES, pathOf, resource, SERVICES } from '../../kube/paths.ts';
import type { WatchCache } from '../../kube/watch-cache.ts';
import { MultiMap } from '../../model/multi-map.ts';
import { keyOf, type Named } from '../../model/names.ts';
import type { Notice } from '../../model/reasons.ts';
import type { StringMap } from '../../model/string-map.ts';
import { quote } from '../../model/text.ts';
import { attempt } from '../../runtime/attempt.ts';
import { runController, watching, type Result, type Term } from '../../runtime/controller.ts';
import { tally } from '../../runtime/metrics.ts';
import { RivalBackoff } from '../../runtime/rival-backoff.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { verified } from '../../runtime/verified.ts';
import {
  ANNOUNCED_AT,
  slimEgressPolicy,
  slimVipService,
  type EgressPolicy,
  type RawEgressPolicy,
  type VipService,
} from './objects.ts';
import {
  blockagesOf,
  planPolicy,
  serviceProblems,
  type Blockage,
  type PolicyChange,
  type Surroundings,
} from './plan.ts';

const EGRESS_POLICIES = resource('cilium.io/v2', 'CiliumEgressGatewayPolicy', 'ciliumegressgatewaypolicies');
const NO_CRD =
  "Waiting for the CRD ciliumegressgatewaypolicies.cilium.io. Turn on Cilium's egress gateway to install it.";

export interface EgressSettings {
  hostLabel: string;
  nodeWatchTimeout: number;
  serviceWatchTimeout: number;
}

/** Gives the items that have any of some addresses. */
function byAddress<Item extends { addresses: readonly string[] }>(
  cache: Pick<WatchCache<KubernetesObject, Item>, 'subscribe'>,
  signal: AbortSignal,
): (addresses: readonly string[]) => Item[] {
  const index = new MultiMap<string, Item>();
  cache.subscribe(signal, (_key, item, previous) => {
    previous?.addresses.forEach((address) => index.delete(address, previous));
    item?.addresses.forEach((address) => index.add(address, item));
  });
  return (addresses) => [...new Set(addresses.flatMap((address) => [...index.get(address)]))];
}

/** A change concerns the object, and those of the other kind on its old and new addresses. */
function withNeighbours(at: (addresses: readonly string[]) => Named[]) {
  return (key: string, ...versions: (VipService | EgressPolicy | undefined)[]): string[] => [
    ...at(versions.flatMap((version) => version?.addresses ?? [])).map(keyOf),
    key,
  ];
}

/** Keeps egress gateways on the holders of their addresses, until the runtime stops. */
export async function followVips(runtime: Runtime, lease: Named, settings: EgressSettings): Promise<void> {
  const { hostLabel, nodeWatchTimeout, serviceWatchTimeout: timeoutSeconds } = settings;
  // Only a Node's labels are cached, so its heartbeats wake nothing.
  const labelsOf = ({ metadata }: V1Node): StringMap => metadata?.labels ?? {};
  const nodes = runtime.watch({ resource: NODES, slim: labelsOf, timeoutSeconds: nodeWatchTimeout });
  const services = runtime.watch({ resource: SERVICES, slim: slimVipService, timeoutSeconds });
  const policies = runtime.watch({
    resource: EGRESS_POLICIES,
    slim: slimEgressPolicy,
    timeoutSeconds,
    whenNotServed: NO_CRD,
  });
  const servicesAt = byAddress<VipService>(services, runtime.stopped);
  const policiesAt = byAddress<EgressPolicy>(policies, runtime.stopped);
  const surroundings: Surroundings = { hostLabel, nodes: nodes.items, servicesAt };
  void services
    .synced(runtime.stopping)
    .then(() => (surroundings.inherited = new WeakSet(services.items.values())));
  const backoffs = new Map<string, RivalBackoff>();
  /** By policy. Services read this, or each would plan its policies over all the others on its address. */
  const blockages = new Map<string, Blockage[]>();

  async function write(
    policy: EgressPolicy,
    { spec, announcedAt }: PolicyChange,
    signal: AbortSignal,
  ): Promise<void> {
    const patch = { metadata: { annotations: { [ANNOUNCED_AT]: announcedAt } }, spec };
    const body = { spec, metadata: { ...patch.metadata, resourceVersion: policy.resourceVersion } };
    // Not the cache's own patch, which after a conflict would need the right to get a policy.
    const reply = runtime.client.mergePatch<RawEgressPolicy>(pathOf(EGRESS_POLICIES, policy), body, {
      signal,
    });
    policies.observe(await verified(patch, reply));
  }

  async function follow(
    { signal, events, queue }: Term,
    policy: EgressPolicy,
    notices: Notice[],
  ): Promise<void> {
    const plan = planPolicy(policy, surroundings);
    const blocked = blockagesOf(policy, plan);
    notices.push(...blocked.map(({ notice }) => notice));
    if (!isDeepStrictEqual(blocked, blockages.get(policy.name) ?? []))
      for (const service of servicesAt(policy.addresses)) queue.add(keyOf(service));
    blockages.set(policy.name, blocked);
    const { change } = plan;
    if (!change) return;
    const backoff = backoffs.get(policy.name) ?? new RivalBackoff();
    backoffs.set(policy.name, backoff);
    await backoff.write({ part: 'the policy', goal: [policy.uid, change], rival: policy.rival }, () =>
      write(policy, change, signal),
    );

    for (const placement of plan.placements.filter((candidate) => candidate.state === 'moving')) {
      const message = `Egress from ${placement.address} in policy ${policy.name} now leaves through ${quote(placement.host, 253)}`;
      runtime.log.info({ key: policy.name }, message);
      events.normal(subjectOf(EGRESS_POLICIES, policy), 'Updated', message);
      for (const service of placement.services)
        events.normal(subjectOf(SERVICES, service), 'EgressAssigned', message);
    }
  }

  async function reconcile(term: Term, key: string): Promise<Result> {
    const [service, policy] = [services.items.get(key), policies.items.get(key)];
    if (policy) {
      const subject = subjectOf(EGRESS_POLICIES, policy);
      return attempt(term, { subject, failure: 'UpdateFailed' }, ({ notices }) =>
        follow(term, policy, notices),
      );
    }
    for (const byPolicy of [backoffs, blockages]) byPolicy.delete(key);
    if (service) {
      const blocked = policiesAt(service.addresses).map(({ name }) => blockages.get(name) ?? []);
      term.conditions.report(subjectOf(SERVICES, service), { notices: serviceProblems(service, blocked) });
    } else term.conditions.forget(key);
    return {};
  }

  runtime.metrics.gauge('egress_gateways', () => {
    const placements = [...policies.items.values()].flatMap(
      (policy) => planPolicy(policy, surroundings).placements,
    );
    return tally(['placed', 'moving', 'blocked'], placements, ({ state }) => state);
  });
  await runController(runtime, {
    lease,
    watches: [
      watching('the Nodes', nodes, () => policies.items.keys()),
      watching('the Services', services, withNeighbours(policiesAt)),
      watching('the CiliumEgressGatewayPolicies', policies, withNeighbours(servicesAt)),
    ],
    concurrency: 16,
    lead: (term) => {
      blockages.clear();
      return (key) => reconcile(term, key);
    },
  });
}
