// Whether the Deployments, their leaders and the CronJob are at work.
import type { V1CronJob } from '@kubernetes/client-node';
import { liveHolder } from '../../kube/lease.ts';
import { keyOf, SETTINGS_DIGEST, type Named } from '../../model/names.ts';
import { policyDigest } from '../../model/policy.ts';
import { formatSelector, fromLabelSelector } from '../../model/selector.ts';
import { shorten } from '../../model/text.ts';
import { shellWord } from '../access.ts';
import { ago, problem, refTo } from '../finding.ts';
import type { Snapshot } from '../snapshot.ts';
import { judged, off, unknown, type Check, type Workload } from './check.ts';
import { imageFinding } from './pods.ts';

/** A sweep of thousands of Services takes seconds, so one that lasts this long is stuck. */
const STUCK_MS = 300_000;

/** Undefined until the Deployment controller has reported. */
export function readyReplicas({ deployment }: Workload): number | undefined {
  const { observedGeneration, readyReplicas: ready } = deployment?.status ?? {};
  return ready ?? (observedGeneration === undefined ? undefined : 0);
}

export function leaderOf({ lease, seenAt }: Workload): string | undefined {
  return liveHolder(lease ?? undefined, seenAt);
}

/** The command that starts the pods, or else shows why they do not. */
export function startCommand({ namespace, name, deployment }: Workload, kubectl: string): string {
  const action =
    deployment?.spec?.replicas === 0
      ? `scale deployment ${name} --replicas=2`
      : `describe deployment ${name}`;
  return `${kubectl} -n ${namespace} ${action}`;
}

export function checkReplicas(name: string, workload: Workload, kubectl: string): Check {
  const { deployment, trouble } = workload;
  const object = refTo('Deployment', workload);
  if (deployment === undefined) return unknown(name, 'no right to read the Deployment');
  if (deployment === null) return unknown(name, `there is no Deployment ${keyOf(workload)}`);
  const [ready, wanted] = [readyReplicas(workload), deployment.spec?.replicas ?? 1];
  if (trouble?.image)
    return judged(name, `${ready ?? 0} of ${wanted} ready`, [imageFinding(object, trouble)]);
  if (ready === undefined) return unknown(name, 'the Deployment has no status yet');
  const detail = `${ready} of ${wanted} ready`;
  if (ready >= Math.max(wanted, 1)) return judged(name, detail);
  const message = trouble ? `${detail}; ${trouble.text}` : detail;
  return judged(name, detail, [
    problem('ReplicasNotReady', object, message, [startCommand(workload, kubectl)]),
  ]);
}

export function checkLeader(name: string, workload: Workload, kubectl: string): Check {
  if (workload.lease === undefined) return unknown(name, 'no right to read the Lease');
  const holder = leaderOf(workload);
  if (holder) return judged(name, shorten(holder, 100));
  const { namespace, deployment } = workload;
  const pods = shellWord(formatSelector(fromLabelSelector(deployment?.spec?.selector)));
  const command =
    deployment?.spec?.replicas === 0
      ? startCommand(workload, kubectl)
      : `${kubectl} -n ${namespace} logs --prefix -l ${pods}`;
  const commands = deployment ? [command] : [];
  const state = workload.lease ? 'it has no live holder' : 'it does not exist';
  return judged(name, 'none', [problem('NoLeader', refTo('Lease', workload), state, commands)]);
}

export function checkSettings(workload: Workload, { policy, configMap, kubectl }: Snapshot): Check {
  const name = 'settings';
  const published = leaderOf(workload) && workload.lease?.metadata.annotations?.[SETTINGS_DIGEST];
  if (published === policyDigest(policy)) return judged(name, "the same as the leader's");
  if (configMap === 'forbidden') return unknown(name, 'no right to read the ConfigMap');
  if (!published && configMap === 'absent') return unknown(name, 'there is no ConfigMap');
  if (!published) return judged(name, `from the ConfigMap ${keyOf(workload)}`);
  const restart = `${kubectl} -n ${workload.namespace} rollout restart deployment/${workload.name}`;
  const message = `its digest is ${shorten(published, 32)}, and ours ${policyDigest(policy)}`;
  return judged(name, "not the same as the leader's", [
    problem('SettingsDiffer', refTo('Lease', workload), message, [restart]),
  ]);
}

const timeOf = (time: Date | undefined): number => new Date(time ?? 0).getTime();

/** `isOnlySweeper` under --no-sweep, where nothing else moves a stored value. */
export function checkCronJob(
  cronJob: V1CronJob | null | undefined,
  named: Named,
  { isOnlySweeper, now }: { isOnlySweeper: boolean; now: number },
): Check {
  const name = 'cronjob';
  const failing = (detail: string): Check =>
    judged(name, detail, [problem('SweepFailing', refTo('CronJob', named), detail)]);
  if (cronJob === undefined) return unknown(name, 'no right to read the CronJob');
  if (cronJob === null || cronJob.spec?.suspend) {
    const state = cronJob ? 'suspended' : 'not installed';
    return isOnlySweeper ? failing(`${state}, and the pods run with --no-sweep`) : off(name, state);
  }
  const { lastScheduleTime, lastSuccessfulTime, active = [] } = cronJob.status ?? {};
  const [started, succeeded] = [timeOf(lastScheduleTime), timeOf(lastSuccessfulTime)];
  const success = succeeded ? `last success ${ago(succeeded, now)}` : 'no run has ended yet';
  if (succeeded >= started || (active.length > 0 && now - started < STUCK_MS)) return judged(name, success);
  const fate = active.length > 0 ? 'has not ended' : 'failed';
  return failing(`the run of ${ago(started, now)} ${fate}; ${succeeded ? success : 'none has succeeded'}`);
}
