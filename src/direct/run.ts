import type { V1EndpointSlice, V1Service } from '@kubernetes/client-node';
import type { Signature } from '../addresses/history.ts';
import { isBehindNat } from '../addresses/node-view.ts';
import { watchCilium } from './cilium.ts';
import { startFilling } from './exposure/filler.ts';
import { Dispatcher } from './forwarding/dispatcher.ts';
import { DirectCluster } from './plan/cluster.ts';
import { SERVICE_NAME, slimSlice, type ReadyNodes } from './plan/endpoints.ts';
import { directName, type DirectPolicy } from './plan/policy.ts';
import { matters, pastLimit, slimDirect, type DirectService } from './plan/service.ts';
import { ENDPOINT_SLICES, SERVICES } from '../kube/paths.ts';
import type { WatchCache } from '../kube/watch-cache.ts';
import type { Named } from '../model/names.ts';
import { DIRECT_STATES } from '../model/reasons/direct.ts';
import { NodeTracker } from '../reconcile/node-tracker.ts';
import { runController, watching } from '../runtime/controller.ts';
import { NamespaceBudget, OVER_BUDGET, weightOf } from '../reconcile/namespace-budget.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { CONCURRENCY } from '../reconcile/apply.ts';
import { Reconciler } from '../reconcile/reconciler.ts';
import { concernsUs, directDelivery, type DirectPlan, type DirectState } from './delivery.ts';
import { removeServiceLbFinalizers } from './servicelb.ts';

export interface DirectSettings extends DirectPolicy {
  nodeWatchTimeout: number;
  serviceWatchTimeout: number;
}

export function leaseOf(policy: DirectPolicy): Named {
  return { namespace: policy.systemNamespace, name: directName(policy) };
}

const signature: Signature = (node) =>
  String([node.externalIps.toSorted(), node.internalIps.toSorted(), node.isReady, isBehindNat(node)]);

/** Those of unwatched namespaces too: they occupy ports all the same. */
function watchServices(runtime: Runtime, settings: DirectSettings): WatchCache<V1Service, DirectService> {
  const budget = new NamespaceBudget(weightOf);
  const services = runtime.watch<V1Service, DirectService>({
    resource: SERVICES,
    timeoutSeconds: settings.serviceWatchTimeout,
    slim(raw) {
      const service = slimDirect(raw, settings);
      if (!matters(service)) return undefined;
      return budget.admit(service) ? service : pastLimit(service, OVER_BUDGET);
    },
  });
  services.subscribe(runtime.stopped, (key, service) => {
    if (!service && budget.release(key)) void services.refresh(runtime.stopped);
  });
  return services;
}

/** One that does not fit in its namespace's budget counts as having no ready endpoint. */
function watchSlices(runtime: Runtime, settings: DirectSettings): WatchCache<V1EndpointSlice, ReadyNodes> {
  const budget = new NamespaceBudget(({ nodes }: Named & ReadyNodes) =>
    nodes.reduce((sum, name) => sum + 40 + name.length, 500),
  );
  const slices = runtime.watch<V1EndpointSlice, ReadyNodes>({
    resource: ENDPOINT_SLICES,
    labelSelector: `${SERVICE_NAME},!service.kubernetes.io/headless`,
    timeoutSeconds: settings.serviceWatchTimeout,
    slim(raw) {
      const [slice, { namespace, name = '' } = {}] = [slimSlice(raw), raw.metadata];
      return slice && budget.admit({ namespace, name, ...slice }) ? slice : undefined;
    },
  });
  slices.subscribe(runtime.stopped, (key, slice) => {
    if (!slice && budget.release(key)) void slices.refresh(runtime.stopped);
  });
  return slices;
}

/** Publishes whenever this replica holds the Lease. */
export async function publishContinuously(runtime: Runtime, settings: DirectSettings): Promise<void> {
  const lease = leaseOf(settings);
  const tracker = new NodeTracker(runtime, settings, settings.nodeWatchTimeout, { lease, signature });
  const services = watchServices(runtime, settings);
  const slices = watchSlices(runtime, settings);
  const cluster = new DirectCluster(settings, () => tracker.view().nodes);
  services.subscribe(runtime.stopped, (key, service) => cluster.setService(key, service));
  slices.subscribe(runtime.stopped, (_key, slice, previous) => cluster.replaceSlice(slice, previous));

  const isLocal = (key: string): boolean => {
    const service = services.items.get(key);
    return service?.externalTrafficPolicy === 'Local' && !service.outOfScope;
  };
  const cilium = settings.claimClassless ? watchCilium(runtime, cluster, settings.serviceWatchTimeout) : [];
  const countPatch = runtime.metrics.counter('patches_total', ['written', 'conflict', 'failed']);
  await tracker.synced;
  await runController(runtime, {
    lease,
    handover: tracker.handover(),
    watches: [
      tracker.watch,
      ...cilium,
      watching('the Services', services, (key, ...versions) => (versions.some(concernsUs) ? [key] : [])),
      watching('the EndpointSlices', slices, (_key, ...versions) =>
        versions.flatMap((slice) => slice?.service ?? []).filter(isLocal),
      ),
    ],
    concurrency: CONCURRENCY,
    gauge: { name: 'direct_services', states: DIRECT_STATES },
    eventsYield: true,
    lead(term) {
      const { signal } = term;
      if (settings.forwarding) new Dispatcher({ runtime, term, tracker, services, cluster }).start();
      const parts = { runtime, term, services, cluster };
      startFilling(parts);
      const reconciler: Reconciler<DirectService, DirectPlan, DirectState> = new Reconciler(
        {
          runtime,
          tracker,
          services,
          countPatch,
          settleMs: 0,
          fieldManager: lease.name,
          contested: 'StatusContested',
        },
        term,
        directDelivery({ ...parts, recordOf: (key) => reconciler.records.get(key) }),
      );
      // An older Service may no longer want a Node that a younger one has left to it.
      slices.subscribe(signal, (_key, ...versions) => {
        if (versions.some((slice) => slice && isLocal(slice.service))) reconciler.recheckConflicts();
      });
      removeServiceLbFinalizers({ runtime, tracker, services, fieldManager: lease.name }, term);
      return (key) => reconciler.reconcile(key);
    },
  });
}
