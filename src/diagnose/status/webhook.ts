// The webhook: registered, in step with the settings, trusted, and really answering.
import type { V1MutatingWebhook, V1MutatingWebhookConfiguration } from '@kubernetes/client-node';
import { WEBHOOK_CONFIGURATIONS } from '../../kube/paths.ts';
import { WEBHOOK_ENTRY } from '../../model/names.ts';
import { formatSelector, fromLabelSelector } from '../../model/selector.ts';
import { registrationOf } from '../../kube-vip/webhook/certs/store.ts';
import type { Access } from '../access.ts';
import { isProblem, problem, refTo, type ObjectRef } from '../finding.ts';
import type { Snapshot } from '../snapshot.ts';
import { checkCaBundle, checkCertificate, readServed } from './certificate.ts';
import { judged, unknown, type Check, type Workload } from './check.ts';
import { NAMESPACE_NAME, probeWebhook, watchedNamespaces, type Probe } from './webhook-probe.ts';
import { leaderOf, readyReplicas, startCommand } from './workloads.ts';

export interface WebhookQuestion {
  access: Access;
  snapshot: Snapshot;
  workload: Workload;
  /** Where the user is most likely to have the right to create a Service. */
  namespaces: readonly string[];
}

const configurationOf = ({ policy: { name } }: Snapshot): ObjectRef =>
  refTo(WEBHOOK_CONFIGURATIONS.kind, { name });

function checkSelectors(entry: V1MutatingWebhook, snapshot: Snapshot): Check {
  const { policy, configMap } = snapshot;
  // Some platforms add terms on labels of their own, to keep webhooks out of their namespaces.
  const namespaces = fromLabelSelector(entry.namespaceSelector).filter(({ key }) => key === NAMESPACE_NAME);
  const pairs = [
    ['objectSelector', fromLabelSelector(entry.objectSelector), policy.serviceSelector],
    ['namespaceSelector', namespaces, watchedNamespaces(policy)],
  ] as const;
  const findings = pairs.flatMap(([field, ...selectors]) => {
    const [registered, wanted] = selectors.map((selector) => formatSelector(selector) || 'empty');
    const message = `the ${field} is ${registered}, but by the settings ${wanted}`;
    return registered === wanted ? [] : problem('SelectorMismatch', configurationOf(snapshot), message);
  });
  if (findings.length === 0) return judged('selectors', 'in step with the settings');
  return configMap === 'forbidden'
    ? unknown('selectors', 'no right to read the settings')
    : judged('selectors', 'differ from the settings', findings);
}

/** What shows that no replica runs, if anything does. */
function signOfStop({ workload, snapshot: { mode } }: WebhookQuestion): string | undefined {
  const ready = readyReplicas(workload);
  if (ready !== undefined) return ready === 0 ? 'no replica is ready' : undefined;
  if (workload.lease === undefined || leaderOf(workload)) return undefined;
  if (workload.deployment === null) return 'there is no Deployment';
  return mode.noSweep ? undefined : 'no replica holds the Lease';
}

/** Under failurePolicy Ignore every failure looks the same to the caller, so the cause comes from the other checks. */
function checkAnswer(probe: Probe, question: WebhookQuestion, trust: readonly Check[]): Check {
  const { snapshot, workload } = question;
  if (probe.result === 'untried') return unknown('webhook', probe.why);
  if (probe.result === 'answered')
    return judged('webhook', `answered a dry-run create in ${probe.namespace}`);
  const detail = `did not answer a dry-run create in ${probe.namespace}`;
  const stop = signOfStop(question);
  if (stop) {
    const commands = workload.deployment === null ? [] : [startCommand(workload, snapshot.kubectl)];
    return judged('webhook', detail, [
      problem('WebhookStopped', refTo('Deployment', workload), stop, commands),
    ]);
  }
  if (trust.some(({ findings }) => findings.some(isProblem)))
    return { ...judged('webhook', detail), state: 'problem' };
  const isTrusted = trust.length > 0 && trust.every(({ state }) => state === 'ok');
  const message = isTrusted
    ? 'its certificate and caBundle are sound'
    : 'a caBundle that did not sign its certificate would do this, and could not be ruled out';
  return judged('webhook', detail, [problem('WebhookUnreachable', configurationOf(snapshot), message)]);
}

export async function checkWebhook(question: WebhookQuestion): Promise<Check[]> {
  const { access, snapshot, workload, namespaces } = question;
  const { policy, mode } = snapshot;
  const configuration = await access.get<V1MutatingWebhookConfiguration>(WEBHOOK_CONFIGURATIONS, {
    name: policy.name,
  });
  if (configuration === undefined) {
    const probe = await probeWebhook(access, policy, undefined, namespaces);
    // With guessed selectors, silence may only mean that the dry run was never sent to it.
    const isInconclusive = probe.result === 'unanswered' && snapshot.configMap === 'forbidden';
    return [
      isInconclusive
        ? unknown('webhook', 'no answer to a dry run with guessed labels')
        : checkAnswer(probe, question, []),
      ...['selectors', 'certificate', 'caBundle'].map((name) =>
        unknown(name, 'no right to read the webhook configuration'),
      ),
    ];
  }
  const registration = configuration && registrationOf(configuration);
  const entry = registration && configuration?.webhooks?.[registration.index];
  if (!entry) {
    const message = configuration ? `it has no webhook ${WEBHOOK_ENTRY}` : 'it does not exist';
    return [
      judged('webhook', 'not registered', [
        problem('WebhookNotRegistered', configurationOf(snapshot), message),
      ]),
    ];
  }

  const [probe, served] = await Promise.all([
    probeWebhook(access, policy, entry, namespaces),
    readServed(access, workload, mode.tlsCertFile !== undefined),
  ]);
  const hasNeverRun = !mode.tlsCertFile && !served.chain?.length && signOfStop(question) !== undefined;
  const mayBeEmpty = probe.result === 'answered' || hasNeverRun;
  const trust = [
    checkCertificate(served, registration.host, Date.now()),
    checkCaBundle({ configuration: configurationOf(snapshot), registration, served, mayBeEmpty }, Date.now()),
  ];
  return [checkAnswer(probe, question, trust), checkSelectors(entry, snapshot), ...trust];
}
