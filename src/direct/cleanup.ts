import type { V1Service } from '@kubernetes/client-node';
import { removeCompanion } from './exposure/companion-writes.ts';
import { withdrawal } from './plan/patch.ts';
import { directName, type DirectPolicy } from './plan/policy.ts';
import { isMarked, slimDirect } from './plan/service.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/errors.ts';
import { listAll } from '../kube/list.ts';
import { pathOf, SERVICES } from '../kube/paths.ts';
import { namedBy } from '../model/names.ts';

/** The Services that this install has written to, companions and paused ones too: nothing would guard their ports afterwards. */
export async function findPublished(client: KubeClient, policy: DirectPolicy): Promise<string[]> {
  const slim = (raw: V1Service): true | undefined => {
    const service = slimDirect(raw, policy);
    return isMarked(service) || service.link ? true : undefined;
  };
  return [...(await listAll(client, { resource: SERVICES, slim })).items.keys()];
}

export async function withdrawNow(client: KubeClient, policy: DirectPolicy, key: string): Promise<void> {
  const path = pathOf(SERVICES, namedBy(key));
  const raw = await client.get<V1Service>(path).catch(ignoring(404));
  const service = raw && slimDirect(raw, policy);
  if (service?.link) return removeCompanion(client, policy, service);
  if (!service || !isMarked(service)) return;
  const { metadata, status } = withdrawal(service);
  const body = { metadata: { ...metadata, resourceVersion: service.resourceVersion }, status };
  await client.mergePatch(`${path}/status`, body, {
    query: { fieldManager: directName(policy) },
  });
}
