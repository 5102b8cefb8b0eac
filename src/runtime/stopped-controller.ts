import type { KubeClient } from '../kube/client.ts';
import { PlainError } from '../kube/errors.ts';
import { readLease } from '../kube/lease.ts';
import { pause } from '../kube/retry.ts';
import { keyOf, type Named } from '../model/names.ts';
import { quote } from '../model/text.ts';

export interface Cleanup {
  /** The keys of the Services, and the names of the Nodes, that something is held for. */
  find: () => Promise<string[]>;
  release: (key: string) => Promise<void>;
}

/**
 * For `--cleanup`, which a running controller would undo. Throws once the Lease is seen to be renewed, and waits out
 * one whose holder was killed. It takes no Lease itself, so that it also works after an uninstall.
 */
export async function requireStopped(client: KubeClient, named: Named): Promise<void> {
  const first = await readLease(client, named);
  // By our own clock alone, as in the election.
  const expiry = performance.now() + (first?.spec?.leaseDurationSeconds ?? 0) * 1000;
  let lease = first;
  while (lease?.spec?.holderIdentity && performance.now() < expiry) {
    const { holderIdentity, renewTime } = lease.spec;
    if (renewTime !== first?.spec?.renewTime) {
      const remedy = `kubectl -n ${named.namespace} scale deployment/${named.name} --replicas=0`;
      throw new PlainError(
        `${quote(holderIdentity, 100)} holds the Lease ${keyOf(named)}, and would undo the cleanup. Stop it first: ${remedy}`,
      );
    }
    await pause(500);
    lease = await readLease(client, named);
  }
}
