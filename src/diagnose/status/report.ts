import type { V1CronJob } from '@kubernetes/client-node';
import { installOf } from '../../model/policy.ts';
import { matches, type Selector } from '../../model/selector.ts';
import type { Access } from '../access.ts';
import { isProblem, type Finding } from '../finding.ts';
import { surveyNodes, type NodeRow } from '../nodes.ts';
import { CRON_JOBS } from '../resources.ts';
import type { ListedService, Snapshot } from '../snapshot.ts';
import { withSweep } from '../sweep-advice.ts';
import { byUrgency } from '../urgency.ts';
import { checkAgent } from './agent.ts';
import { off, readWorkload, type Check } from './check.ts';
import { checkController, readControllers } from './optional-controllers.ts';
import { surveyServices, type ServiceRow } from './services.ts';
import { checkVersion } from './version.ts';
import { checkWebhook } from './webhook.ts';
import { checkCronJob, checkLeader, checkReplicas, checkSettings } from './workloads.ts';

/** What `status -o json` prints. */
export interface StatusReport {
  install: string;
  healthy: boolean;
  notices: readonly string[];
  checks: readonly Omit<Check, 'findings'>[];
  /** Null without the right to list them. */
  nodes: readonly NodeRow[] | null;
  services: readonly ServiceRow[];
  findings: readonly Finding[];
}

async function checkInstall(
  access: Access,
  snapshot: Snapshot,
  namespaces: readonly string[],
): Promise<Check[]> {
  const { policy, mode, kubectl } = snapshot;
  const { systemNamespace: namespace, name } = policy;
  if (mode.noWebhook) return [off('webhook', 'the install has none')];
  const sweep = { namespace, name: `${name}-sweep` };
  const [workload, cronJob] = await Promise.all([
    readWorkload(access, { namespace, name }),
    access.get<V1CronJob>(CRON_JOBS, sweep),
  ]);
  const cron = checkCronJob(cronJob, sweep, { isOnlySweeper: mode.noSweep, now: Date.now() });
  return [
    ...(await checkWebhook({ access, snapshot, workload, namespaces })),
    ...checkVersion('version', workload),
    checkReplicas('replicas', workload, kubectl),
    mode.noSweep ? off('leader', 'the pods run with --no-sweep') : checkLeader('leader', workload, kubectl),
    checkSettings(workload, snapshot),
    { ...cron, findings: cron.findings.map((finding) => withSweep(finding, snapshot)) },
  ];
}

/** `namespace` and `selector` narrow the Services that are reported. */
export async function gatherStatus(
  access: Access,
  snapshot: Snapshot,
  { namespace, selector }: { namespace: string | undefined; selector: Selector },
): Promise<StatusReport> {
  const isAsked = (service: ListedService): boolean =>
    (!namespace || service.namespace === namespace) && matches(selector, service.labels);
  const [install, agent, controllers] = await Promise.all([
    checkInstall(access, snapshot, [namespace ?? access.client.namespace]),
    checkAgent(access, snapshot),
    readControllers(access, snapshot.policy),
  ]);
  const checks = [
    ...install,
    ...agent,
    ...controllers.flatMap((controller) => checkController(controller, snapshot.kubectl)),
  ];
  const [nodes, services] = [surveyNodes(snapshot), surveyServices(snapshot, controllers, isAsked)];
  const findings = byUrgency([...checks, nodes, services].flatMap((part) => part.findings));
  // A script must not take a report of nothing for a clean one.
  const isBlind =
    !nodes.rows && services.rows.length === 0 && checks.every(({ state }) => state === 'unknown');
  return {
    install: installOf(snapshot.policy),
    healthy: !isBlind && !findings.some(isProblem),
    notices: access.notices,
    checks: checks.map(({ name, state, detail }) => ({ name, state, detail })),
    nodes: nodes.rows,
    services: services.rows,
    findings,
  };
}
