// Writing the annotation through which an agent learns its ports.
import type { V1Node } from '@kubernetes/client-node';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { listAll } from '../../kube/list.ts';
import { NODES, pathOf } from '../../kube/paths.ts';
import { forwardsKey } from '../../model/forwards.ts';
import { namedBy } from '../../model/names.ts';
import { lookup } from '../../model/string-map.ts';
import type { Cleanup } from '../../runtime/stopped-controller.ts';
import { verified } from '../../runtime/verified.ts';
import { directName, type DirectPolicy } from '../plan/policy.ts';

export function writeForwards(
  client: KubeClient,
  policy: DirectPolicy,
  name: string,
  ports: readonly string[],
  signal?: AbortSignal,
): Promise<V1Node> {
  const patch = { metadata: { annotations: { [forwardsKey(policy)]: ports.join() || null } } };
  const options = { signal, query: { fieldManager: directName(policy) } };
  return verified(patch, client.mergePatch<V1Node>(pathOf(NODES, { name }), patch, options));
}

/** Closes the routers' ports first, so that none leads to a host that no longer has the Service. */
export function withForwards(client: KubeClient, policy: DirectPolicy, services: Cleanup): Cleanup {
  const slim = ({ metadata }: V1Node): string | undefined =>
    lookup(metadata?.annotations, forwardsKey(policy));
  return {
    async find() {
      const { items } = await listAll(client, { resource: NODES, slim });
      return [...items.keys(), ...(await services.find())];
    },
    async release(key) {
      if (namedBy(key).namespace) return services.release(key);
      await writeForwards(client, policy, key, []).catch(ignoring(404));
    },
  };
}
