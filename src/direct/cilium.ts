// Where it replaces kube-proxy, Cilium 1.19.0 to 1.19.4 takes the address of a Service without a class for one of its
// own pool, and drops all other traffic to it: SSH and the API server's too.
import type { V1ConfigMap, V1DaemonSet } from '@kubernetes/client-node';
import { CONFIG_MAPS, resource } from '../kube/paths.ts';
import { namedBy } from '../model/names.ts';
import { watching, type Watch } from '../runtime/controller.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { DirectCluster } from './plan/cluster.ts';

/** In any other, a tenant could stop `direct` with objects of these names. */
const NAMESPACES = ['kube-system', 'cilium', 'cilium-system'];
const MESSAGE =
  'Cilium 1.19.0 to 1.19.4 would drop all other traffic to the addresses of a Service without a class, so nothing is published';

function takesClassless({ data = {} }: V1ConfigMap): true | undefined {
  const { 'kube-proxy-replacement': replaces = 'false', 'default-lb-service-ipam': ipam = 'lbipam' } = data;
  return (replaces.toLowerCase() !== 'false' && ipam === 'lbipam') || undefined;
}

/** An image without a version may be one of them. */
function mayBeAffected({ spec }: V1DaemonSet): true | undefined {
  const [, version] = /:v?(\d+\.\d+\.\d+)[^/]*$/.exec(spec?.template.spec?.containers[0]?.image ?? '') ?? [];
  return version === undefined || /^1\.19\.[0-4]$/.test(version) || undefined;
}

/** Keeps `cluster.ciliumHazard` current. */
export function watchCilium(runtime: Runtime, cluster: DirectCluster, timeoutSeconds: number): Watch[] {
  const configs = runtime.watch({
    resource: CONFIG_MAPS,
    fieldSelector: 'metadata.name=cilium-config',
    slim: takesClassless,
    timeoutSeconds,
  });
  const agents = runtime.watch({
    resource: resource('apps/v1', 'DaemonSet'),
    fieldSelector: 'metadata.name=cilium',
    slim: mayBeAffected,
    timeoutSeconds,
  });
  const isAffected = (namespace: string): boolean =>
    configs.items.has(`${namespace}/cilium-config`) && agents.items.has(`${namespace}/cilium`);
  const update = (): void => void (cluster.ciliumHazard = NAMESPACES.some(isAffected) ? MESSAGE : undefined);
  for (const cache of [configs, agents]) cache.subscribe(runtime.stopped, update);
  const everyService = (key: string): Iterable<string> =>
    NAMESPACES.includes(namedBy(key).namespace ?? '') ? cluster.services.keys() : [];
  return [
    watching("Cilium's settings", configs, everyService),
    watching("Cilium's version", agents, everyService),
  ];
}
