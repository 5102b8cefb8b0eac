// k3s's ServiceLB puts a finalizer on each LoadBalancer. Once it is off nothing removes that, and a deletion hangs for ever.
import type { V1ObjectMeta } from '@kubernetes/client-node';
import { K3S_MANAGER } from '../../model/k3s.ts';
import { fieldsAt } from '../../model/managers.ts';
import type { Node } from '../../model/node.ts';

/** Every cloud's controller uses the same one, to guard a load balancer that costs money. */
export const CLEANUP_FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';

/** They are kept in memory, and a tenant chooses how many there are. */
const MAX_FINALIZERS = 8;
const FINALIZER_PATH = ['f:metadata', 'f:finalizers', `v:"${CLEANUP_FINALIZER}"`];

/**
 * The rest of its finalizers, if by the API server's record k3s alone put that one there. A tenant can forge the record,
 * but could as well remove the finalizer.
 */
export function besideServiceLb({ finalizers, managedFields = [] }: V1ObjectMeta): string[] | undefined {
  if (!finalizers?.includes(CLEANUP_FINALIZER) || finalizers.length > MAX_FINALIZERS) return undefined;
  const authors = managedFields.filter((entry) => fieldsAt(entry, FINALIZER_PATH));
  const isCertain = authors.length > 0 && authors.every(({ manager }) => manager === K3S_MANAGER);
  return isCertain ? finalizers.filter((name) => name !== CLEANUP_FINALIZER) : undefined;
}

/** Every k3s server says that it is off, and there is no cloud whose controller could have adopted the finalizer. */
export function isServiceLbGone(nodes: readonly Node[]): boolean {
  return (
    nodes.some(({ runsServiceLb }) => runsServiceLb === false) &&
    !nodes.some(({ runsServiceLb, isInCloud }) => runsServiceLb === true || isInCloud)
  );
}
