import type { V1Service } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import type { ClassRule } from '../../model/class-scope.ts';
import type { KubeClient } from '../../kube/client.ts';
import { listAll } from '../../kube/list.ts';
import { SERVICES } from '../../kube/paths.ts';
import { WatchCache, type WatchOptions } from '../../kube/watch-cache.ts';
import { keyOf, type Named } from '../../model/names.ts';
import { runController, watching } from '../../runtime/controller.ts';
import { tally } from '../../runtime/metrics.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { ServiceWriter } from '../../reconcile/service-writer.ts';
import type { Cleanup } from '../../runtime/stopped-controller.ts';
import { Allocations } from './allocations.ts';
import { Allocator, unmark } from './allocator.ts';
import type { AddressApi } from './api.ts';
import { intentOf } from './plan.ts';
import { conditionOf, isMarked, slimAllocated, type AllocatedService } from './service.ts';

export interface AllocatorSettings extends ClassRule {
  serviceWatchTimeout: number;
}

/** High, because a worker that waits for the API is busy for up to the whole timeout. */
const CONCURRENCY = 64;
/** The API has no watch, so this is how a lost allocation is found. */
const CONFIRM_EVERY_MS = 10 * 60_000;

function servicesOfInterest(settings: AllocatorSettings): WatchOptions<V1Service, AllocatedService> {
  const slim = (raw: V1Service): AllocatedService | undefined => {
    // Without its version, a change to other fields queues nothing.
    const service = { ...slimAllocated(raw, settings), resourceVersion: undefined };
    return intentOf(service).action === 'ignore' ? undefined : service;
  };
  return { resource: SERVICES, slim, timeoutSeconds: settings.serviceWatchTimeout };
}

function stateOf(service: AllocatedService): string {
  if (service.scope !== 'Ours') return intentOf(service).action === 'release' ? 'releasing' : 'unclaimed';
  return conditionOf(service)?.status === 'True' ? 'allocated' : 'pending';
}

/** Allocates and releases addresses until the runtime stops. */
export async function allocateContinuously(
  runtime: Runtime,
  lease: Named,
  api: AddressApi,
  settings: AllocatorSettings,
): Promise<void> {
  const services = runtime.watch(servicesOfInterest(settings));
  const allocations = new Allocations(api);
  const states = ['allocated', 'pending', 'releasing', 'unclaimed'];
  runtime.metrics.gauge('allocator_services', () => tally(states, services.items.values(), stateOf));
  await runController(runtime, {
    lease,
    watches: [watching('the Services', services)],
    concurrency: CONCURRENCY,
    lead(term) {
      const writer = new ServiceWriter(
        runtime.client,
        services,
        (raw) => slimAllocated(raw, settings),
        term.signal,
      );
      const allocator = new Allocator(term, writer, allocations, runtime.log);
      allocations.doubtAll();
      for (const key of allocations.keys()) term.queue.add(key);
      term.queue.addEvery(CONFIRM_EVERY_MS, () => services.items.keys());
      return (key) => allocator.reconcile(key);
    },
  });
}

/** Of the Services that have our finalizer or condition, claimed or not. */
export function allocationsCleanup(
  client: KubeClient,
  log: Logger,
  api: AddressApi,
  settings: AllocatorSettings,
): Cleanup {
  const slim = (raw: V1Service): AllocatedService => slimAllocated(raw, settings);
  const writer = new ServiceWriter(client, new WatchCache(client, log, servicesOfInterest(settings)), slim);
  return {
    find: async () =>
      [...(await listAll(client, { resource: SERVICES, slim })).items.values()].filter(isMarked).map(keyOf),
    async release(key) {
      const service = await writer.read(key);
      if (service && isMarked(service))
        await unmark(writer, service, await new Allocations(api).release(service));
    },
  };
}
