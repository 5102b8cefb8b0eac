// Whether a Deployment runs the version that its chart was made for.
import { shorten } from '../../model/text.ts';
import { problem, refTo } from '../finding.ts';
import { judged, type Check, type Workload } from './check.ts';
import { leaderOf } from './workloads.ts';

/** The leader's own word outranks the tag, which can name any build. In a rollout the leader is about to go. */
function runningVersion(workload: Workload): string | undefined {
  const { spec, status } = workload.deployment ?? {};
  const { replicas = 0, updatedReplicas = replicas } = status ?? {};
  const leader = updatedReplicas < replicas ? undefined : leaderOf(workload);
  // Before 0.2.0 the identity ended with its random part.
  const [isOurs, version = '0.1.0'] = /_[\da-f]{8}(?:_v(.+))?$/.exec(leader ?? '') ?? [];
  if (isOurs) return version;
  return /:v?(\d+\.\d+\.\d+)(@|$)/.exec(spec?.template.spec?.containers[0]?.image ?? '')?.[1];
}

/** A row only where they differ. */
export function checkVersion(name: string, workload: Workload): Check[] {
  const chart = workload.deployment?.metadata?.labels?.['app.kubernetes.io/version'];
  const running = runningVersion(workload);
  if (!chart || !running || chart === running) return [];
  const detail = `the image is version ${shorten(running, 32)}, and the chart ${chart}`;
  return [judged(name, detail, [problem('VersionMismatch', refTo('Deployment', workload), detail)])];
}
