import { SETTINGS_DIGEST } from '../../model/names.ts';
import { installOf, policyDigest, type Policy } from '../../model/policy.ts';
import { quote } from '../../model/text.ts';
import type { KubeClient } from '../../kube/client.ts';
import { liveHolder, readLease } from '../../kube/lease.ts';

/** Two writers with different settings would undo each other for ever. Says so, if a live leader's differ from ours. */
export async function findRivalSettings(client: KubeClient, policy: Policy): Promise<string | undefined> {
  const { systemNamespace: namespace, name } = policy;
  const lease = await readLease(client, { namespace, name });
  const holder = liveHolder(lease, Date.now());
  if (!holder || lease?.metadata.annotations?.[SETTINGS_DIGEST] === policyDigest(policy)) return undefined;
  return (
    `The leader ${quote(holder, 100)} of ${installOf(policy)} has other settings, and would undo this sweep. ` +
    `Drop the flags and variables that differ or, if the ConfigMap was edited, run: ` +
    `kubectl -n ${namespace} rollout restart deployment/${name}`
  );
}
