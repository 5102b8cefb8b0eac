import type { Logger } from 'pino';
import type { KubeClient } from '../../kube/client.ts';
import { PlainError } from '../../kube/errors.ts';
import { readLease } from '../../kube/lease.ts';
import { listAll } from '../../kube/list.ts';
import { WatchCache } from '../../kube/watch-cache.ts';
import { keyOf, namedBy, type Named } from '../../model/names.ts';
import { lookup } from '../../model/string-map.ts';
import { quote } from '../../model/text.ts';
import { runController } from '../../runtime/controller.ts';
import { tally } from '../../runtime/metrics.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { Cleanup } from '../../runtime/stopped-controller.ts';
import { Caches, childrenOfKind, servicesOfInterest, type Settings } from './caches.ts';
import { CREATION_ORDER } from './children.ts';
import { PROXY_NAMESPACE, proxyName } from './naming.ts';
import { Reconciler } from './reconciler.ts';
import { Writer } from './writer.ts';

export function leaseOf({ systemNamespace, name }: Settings): Named {
  return { namespace: systemNamespace, name: `${name}-tailscale` };
}

/** Keeps a proxy for each of our Services whenever this replica holds the Lease. */
export async function runProxies(runtime: Runtime, settings: Settings): Promise<void> {
  const caches = new Caches(runtime, settings);
  let leading: AbortSignal | undefined;
  const deployments = caches.children.Deployment.items;
  const countProxies = () =>
    tally(['ready', 'unready'], deployments.values(), ({ isReady }) => (isReady ? 'ready' : 'unready'));
  runtime.metrics.gauge('tailscale_proxies', () => (leading?.aborted === false ? countProxies() : []));
  await runController(runtime, {
    lease: leaseOf(settings),
    handover: { annotations: () => ({ [PROXY_NAMESPACE]: settings.proxyNamespace }) },
    watches: caches.watches,
    concurrency: 8,
    lead(term) {
      leading = term.signal;
      const reconciler = new Reconciler(runtime, term, caches, settings);
      return (key) => reconciler.reconcile(key);
    },
  });
}

/** The Services that have our finalizer or a proxy of ours. The old controller's proxies are not ours to remove here. */
async function findHoldings(client: KubeClient, settings: Settings): Promise<string[]> {
  // Run from a laptop with the wrong namespace, a cleanup would remove the finalizers and strand the proxies.
  const lease = await readLease(client, leaseOf(settings));
  const used = lookup(lease?.metadata.annotations, PROXY_NAMESPACE) ?? settings.proxyNamespace;
  if (used !== settings.proxyNamespace)
    throw new PlainError(
      `The controller kept its proxies in ${quote(used, 63)}. Give that as --proxy-namespace.`,
    );

  const { items } = await listAll(client, servicesOfInterest(settings));
  const keys = new Set([...items.values()].filter(({ hasFinalizer }) => hasFinalizer).map(keyOf));
  for (const kind of CREATION_ORDER) {
    const children = await listAll(client, childrenOfKind(kind, settings.proxyNamespace));
    for (const { name, owner } of children.items.values())
      if (owner && name === proxyName(namedBy(owner))) keys.add(owner);
  }
  return [...keys].sort();
}

export function proxiesCleanup(client: KubeClient, log: Logger, settings: Settings): Cleanup {
  const writer = new Writer(client, new WatchCache(client, log, servicesOfInterest(settings)), settings);
  return {
    find: () => findHoldings(client, settings),
    release: async (key) => writer.release(namedBy(key), await writer.read(key)),
  };
}
