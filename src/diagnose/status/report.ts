import type { V1CronJob } from '@kubernetes/client-node';
import { installOf } from '../../model/policy.ts';
import { matches, type Selector } from '../../model/selector.ts';
import type { Access } from '../access.ts';
import { isProblem, type Finding } from '../finding.ts';
import { networkOf, placesOf, type Network } from '../networks.ts';
import { surveyNodes, type NodeRow } from '../nodes.ts';
import { CRON_JOBS } from '../resources.ts';
import { findNext, type Next } from '../setup/next.ts';
import type { Situation } from '../setup/steps.ts';
import type { ListedService, Snapshot } from '../snapshot.ts';
import type { Surroundings } from '../surroundings.ts';
import { withSweep } from '../sweep-advice.ts';
import { byUrgency } from '../urgency.ts';
import { checkAgent } from './agent.ts';
import { off, readWorkload, type Check } from './check.ts';
import { abandonedFindings, serviceLbFindings, stuckFindings } from './leftovers.ts';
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
  nodes: readonly (NodeRow & { network: Network })[] | null;
  services: readonly ServiceRow[];
  findings: readonly Finding[];
  surroundings: Surroundings;
  /** Null once the install serves anything. */
  next: Next | null;
  /** The command that tries what the cluster cannot show. Null if no Service of ours has an address. */
  probe: string | null;
}

export interface StatusQuestion extends Pick<Situation, 'isFloating' | 'chart'> {
  /** These narrow the Services that are reported. */
  namespace: string | undefined;
  selector: Selector;
}

function situationOf(snapshot: Snapshot, { isFloating, chart }: StatusQuestion): Situation {
  const { cluster, surroundings, services } = snapshot;
  const [nodes, family] = [cluster?.nodes.nodes ?? [], cluster?.families[0] ?? 'IPv4'];
  const expectsFloating =
    isFloating || surroundings.kubeVip.state === 'on' || services.some(({ records }) => records.length > 0);
  const question = { places: placesOf(nodes), family, expectsFloating };
  const networks = new Map(nodes.map((node) => [node, networkOf(node, question)]));
  return { snapshot, networks, family, isFloating, chart };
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

export async function gatherStatus(
  access: Access,
  snapshot: Snapshot,
  question: StatusQuestion,
): Promise<StatusReport> {
  const { namespace, selector } = question;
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
  const asked = { ...snapshot, services: snapshot.services.filter(isAsked) };
  const findings = byUrgency([
    ...abandonedFindings(asked),
    ...serviceLbFindings(snapshot),
    ...stuckFindings(asked),
    ...[...checks, nodes, services].flatMap((part) => part.findings),
  ]);
  const situation = situationOf(snapshot, question);
  const networks = new Map(Array.from(situation.networks, ([{ name }, network]) => [name, network]));
  const hasController = controllers.some(({ workload }) => workload.deployment);
  const isPublished = services.rows.some(
    ({ controller, stored, announced }) => stored || (controller && announced.length > 0),
  );
  // A script must not take a report of nothing for a clean one.
  const isBlind =
    !nodes.rows && services.rows.length === 0 && checks.every(({ state }) => state === 'unknown');
  return {
    install: installOf(snapshot.policy),
    healthy: !isBlind && !findings.some(isProblem),
    notices: access.notices,
    checks: checks.map(({ name, state, detail }) => ({ name, state, detail })),
    nodes: nodes.rows && nodes.rows.map((row) => ({ ...row, network: networks.get(row.name) ?? 'Unknown' })),
    services: services.rows,
    findings,
    surroundings: snapshot.surroundings,
    next: hasController ? null : await findNext(access, situation),
    probe: isPublished ? `${snapshot.nodevip} probe` : null,
  };
}
