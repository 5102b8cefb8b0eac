// Whether the agent runs everywhere. One that has stopped leaves its last report behind, so the Nodes do not show it.
import type { CoreV1Event, V1DaemonSet, V1Namespace } from '@kubernetes/client-node';
import { valueOf } from '../../kube-vip/plan/service.ts';
import { EVENTS } from '../../kube/paths.ts';
import { whyOutOfScope } from '../../model/scope.ts';
import { formatSelector, fromLabelSelector } from '../../model/selector.ts';
import { fitList, LIST_ROOM, printable, shorten, splitList } from '../../model/text.ts';
import { shellWord, type Access } from '../access.ts';
import { note, problem, refTo, type Finding } from '../finding.ts';
import { ANY_SERVICE } from '../node-survey.ts';
import { DAEMON_SETS, NAMESPACES } from '../resources.ts';
import type { Snapshot } from '../snapshot.ts';
import { judged, off, unknown, type Check } from './check.ts';
import { imageFinding, readTrouble } from './pods.ts';

const NAME = 'agent';
const ENFORCE = 'pod-security.kubernetes.io/enforce';

/** The addresses that kube-vip has or would get, and that neither an agent nor a person has looked for. */
function unguarded({ policy, cluster, services, mode }: Snapshot): Finding[] {
  if (!cluster || mode.noWebhook || policy.allowInternalIps) return [];
  const looked = new Set(cluster.nodes.nodes.flatMap(({ floatingIps = [] }) => floatingIps));
  const listed = services.flatMap((service) =>
    whyOutOfScope(service, policy) ? [] : (valueOf(service, policy) ?? []),
  );
  const addresses = [...new Set([cluster.nodes.select(ANY_SERVICE).value, ...listed])].flatMap((value) =>
    splitList(value).filter((text) => !looked.has(text)),
  );
  if (addresses.length === 0) return [];
  const message = `nothing checks whether a node has ${printable(fitList([...new Set(addresses)], LIST_ROOM))} on an interface`;
  return [note('Unguarded', { kind: 'Node' }, message)];
}

/** An upgrade with --reuse-values keeps the agent off, and nothing else would tell of it. */
function hostsUnseen({ direct }: Snapshot): Finding[] {
  const message = 'nothing checks which ports they use';
  return direct.deployment === 'read' ? [note('HostsUnseen', { kind: 'Node' }, message)] : [];
}

export async function checkAgent(access: Access, snapshot: Snapshot): Promise<Check[]> {
  const { policy, cluster, configMap } = snapshot;
  if (!policy.requireAgent)
    return configMap === 'read'
      ? [{ ...off(NAME, 'turned off'), findings: [...unguarded(snapshot), ...hostsUnseen(snapshot)] }]
      : [];
  // It may be in any namespace.
  const fieldSelector = `metadata.name=${policy.name}-agent`;
  const found = await access.listIfAllowed({
    resource: DAEMON_SETS,
    fieldSelector,
    slim: (raw: V1DaemonSet) => raw,
  });
  if (!found) return [unknown(NAME, 'no right to list DaemonSets')];
  const [daemonSet] = found;
  if (!daemonSet) return [unknown(NAME, `there is no DaemonSet ${policy.name}-agent`)];
  const down = cluster?.nodes.nodes.filter(({ isReady, otherOs }) => !isReady && !otherOs).length ?? 0;
  return [await checkPods(access, daemonSet, down)];
}

async function checkPods(access: Access, daemonSet: V1DaemonSet, down: number): Promise<Check> {
  const {
    observedGeneration,
    numberReady: ready = 0,
    currentNumberScheduled: created = 0,
    desiredNumberScheduled: wanted = 0,
  } = daemonSet.status ?? {};
  const hasStatus = observedGeneration !== undefined;
  const detail = `${ready} of ${wanted} ready`;
  // A pod is created even for a Node that is down.
  const areCreated = hasStatus && Math.max(created, ready) >= wanted;
  const refusal = areCreated ? undefined : await whyRefused(access, daemonSet);
  if (refusal) return judged(NAME, 'its pods are refused', [refusal]);
  if (!hasStatus) return unknown(NAME, 'the DaemonSet has no status yet');
  if (ready + down >= wanted) return judged(NAME, detail);
  return judged(NAME, detail, [await whyLacking(access, daemonSet, detail)]);
}

/** A refused pod does not exist, so only the DaemonSet's Events tell of it, and they expire. */
async function whyRefused(access: Access, daemonSet: V1DaemonSet): Promise<Finding | undefined> {
  const { namespace, uid } = daemonSet.metadata ?? {};
  const [levels, messages] = await Promise.all([
    access.listIfAllowed({
      resource: NAMESPACES,
      fieldSelector: `metadata.name=${namespace}`,
      slim: ({ metadata }: V1Namespace) => metadata?.labels?.[ENFORCE],
    }),
    access.listIfAllowed({
      resource: EVENTS,
      namespace,
      fieldSelector: `involvedObject.uid=${uid},reason=FailedCreate`,
      slim: ({ message }: CoreV1Event) => message,
    }),
  ]);
  const level = levels?.find((each) => each !== 'privileged');
  const why = level
    ? `the namespace ${namespace} enforces Pod Security "${level}", which forbids the host's network`
    : messages?.at(-1);
  return why
    ? problem('AgentRefused', refTo('DaemonSet', daemonSet.metadata), shorten(printable(why), 300))
    : undefined;
}

async function whyLacking(access: Access, daemonSet: V1DaemonSet, detail: string): Promise<Finding> {
  const [object, trouble] = [refTo('DaemonSet', daemonSet.metadata), await readTrouble(access, daemonSet)];
  const namespace = daemonSet.metadata?.namespace;
  if (trouble?.image) {
    const finding = imageFinding(object, trouble);
    return { ...finding, remedy: `${finding.remedy} The agent's pull secrets must be in ${namespace}.` };
  }
  const pods = shellWord(formatSelector(fromLabelSelector(daemonSet.spec?.selector)));
  const command = `${access.kubectl} -n ${namespace} get pods -o wide -l ${pods}`;
  const message = trouble ? `${detail}; ${trouble.text}` : detail;
  return problem('AgentNotRunning', object, message, [command]);
}
