// The calls that make, change and remove a companion.
import type { V1Service } from '@kubernetes/client-node';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus, ignoring, noteRefusal, Refusal } from '../../kube/errors.ts';
import { pathOf, SERVICES } from '../../kube/paths.ts';
import { directName, type DirectPolicy } from '../plan/policy.ts';
import type { DirectService } from '../plan/service.ts';
import { companionFor, linkOf, routingDigest } from './companion.ts';

export const statusOf = (addresses: readonly string[]): { status: object } => ({
  status: {
    loadBalancer: { ingress: addresses.length > 0 ? addresses.map((ip) => ({ ip, ipMode: 'VIP' })) : null },
  },
});

/** Creates it, or replaces the stored one's spec. Throws a `Refusal` if it cannot be as the owner needs it. */
export async function storeCompanion(
  client: KubeClient,
  policy: DirectPolicy,
  owner: V1Service,
  stored: V1Service | undefined,
  signal: AbortSignal,
): Promise<V1Service> {
  const body = companionFor(owner, policy, stored);
  const { name, namespace } = body.metadata ?? {};
  const options = { signal, query: { fieldManager: directName(policy) } };
  if (stored)
    return client.replace<V1Service>(pathOf(SERVICES, { name, namespace }), body, options).catch(noteRefusal);
  try {
    return await client.create<V1Service>(pathOf(SERVICES, { namespace }), body, options);
  } catch (error) {
    if (hasStatus(error, 409)) throw new Refusal(`Another Service has the name ${name}.`);
    return noteRefusal(error);
  }
}

/** An admission webhook may have changed what we sent. */
export const follows = (companion: V1Service, owner: V1Service, policy: DirectPolicy): boolean =>
  routingDigest(companion) === routingDigest(owner) && linkOf(companion, policy)?.isOpened === false;

/** The addresses go first, since anyone's finalizer can keep the Service. */
export async function removeCompanion(
  client: KubeClient,
  policy: DirectPolicy,
  companion: DirectService,
  signal?: AbortSignal,
): Promise<void> {
  const [path, { uid }] = [pathOf(SERVICES, companion), companion];
  const options = { signal, query: { fieldManager: directName(policy) } };
  try {
    if (companion.ingress.length > 0)
      await client
        .mergePatch(`${path}/status`, { metadata: { uid }, ...statusOf([]) }, options)
        .catch(ignoring(404));
  } finally {
    if (!companion.isDeleting)
      await client.delete(path, { preconditions: { uid } }, { signal }).catch(ignoring(404, 409));
  }
}
