// What is wrong with a Node.
import type { NodeOffer } from '../addresses/node-view.ts';
import { lacksAgent } from '../kube-vip/plan/guard.ts';
import { misspeltKeys, NODE_KEYS } from '../model/spelling.ts';
import { parseAddress } from '../model/address.ts';
import { EXCLUDED, FLOATING_IPS } from '../model/names.ts';
import { sourceOf, type Node } from '../model/node.ts';
import type { AddressReason, NodeReason } from '../model/reasons.ts';
import { REPORT } from '../model/report.ts';
import { formatSelector } from '../model/selector.ts';
import { lookup } from '../model/string-map.ts';
import { fitList, LIST_ROOM, quote } from '../model/text.ts';
import { ago, note, problem, type Finding, type ObjectRef } from './finding.ts';
import { labelArguments, labelChanges, needsOptIn } from './labelling.ts';
import { commandOn, respellCommands } from './remedies.ts';
import type { Snapshot } from './snapshot.ts';
import { surveyOf, type SurveyedNode } from './node-survey.ts';

/** An item of `status -o json`. */
export interface NodeRow {
  name: string;
  /** Why the Node, or the first of its addresses, is left out. */
  reason: NodeReason | AddressReason | null;
  ready: boolean;
  cordoned: boolean;
  dedicated: boolean;
  /** The webhook can use none of its addresses, and `direct` can. */
  directOnly: boolean;
  externalIps: readonly string[];
  /** For each of those: `status`, the annotation that a person wrote, or where its agent discovered it. */
  origins: readonly string[];
  /** Those that Services get. */
  addresses: readonly string[];
}

/** A command on a Node is the only kind that changes more than it names. */
export const CHANGES_OTHERS = 'This changes the addresses of every Service that the Node can serve.';

const nodeRef = ({ name }: Node): ObjectRef => ({ kind: 'Node', name });

function affecting(finding: Finding): Finding {
  return finding.commands.length > 0
    ? { ...finding, remedy: `${finding.remedy} ${CHANGES_OTHERS}` }
    : finding;
}

/** Only for a Node that would then give something. */
export function selectCommands(node: Node, { policy, kubectl, nodeMetadata }: Snapshot): string[] {
  if (node.externalIps.length === 0) return [];
  const labels = nodeMetadata.get(node.name)?.labels ?? {};
  const changes = labelChanges(policy.nodeSelector, labels);
  if (!changes?.size) return [];
  const overwrite = [...changes.keys()].some((key) => lookup(labels, key) !== undefined)
    ? ['--overwrite']
    : [];
  return [commandOn(kubectl, nodeRef(node), 'label', labelArguments(changes), ...overwrite)];
}

function supplyFindings({ node, reason, leftOut }: NodeOffer, { policy, kubectl }: Snapshot): Finding[] {
  const object = nodeRef(node);
  // NoReport says it better.
  const faulty = leftOut.filter((entry) => entry.reason !== 'AwaitingAgent' || !lacksAgent(node));
  if (!reason)
    return faulty.map((entry) => problem(entry.reason, object, `${quote(entry.address)}: ${entry.why}`));
  // Where every Node is selected unless it opts out, one that gives nothing is to be expected.
  if (!needsOptIn(policy.nodeSelector) && reason !== 'NodeNotReady') return [];
  const message = 'it is selected, but gives no address';
  if (reason === 'NoExternalIP' || reason === 'NodeNotReady') return [problem(reason, object, message)];
  if (reason !== 'NodeExcluded') return [];
  return [
    affecting(note(reason, object, message, [commandOn(kubectl, nodeRef(node), 'label', `${EXCLUDED}-`)])),
  ];
}

function readinessFindings({ node, addresses }: NodeOffer, { kubectl }: Snapshot, now: number): Finding[] {
  const { notReadySince } = node;
  if (notReadySince === undefined || addresses.length === 0) return [];
  const listed = fitList(
    addresses.map(({ text }) => text),
    LIST_ROOM,
  );
  const exclude = commandOn(kubectl, nodeRef(node), 'label', '--overwrite', `${EXCLUDED}=true`);
  return [
    affecting(
      problem(
        'NotReadyButListed',
        nodeRef(node),
        `it was last Ready ${ago(notReadySince, now)}, and has ${listed}`,
        [exclude],
      ),
    ),
  ];
}

function agentFindings(node: Node, { policy, kubectl }: Snapshot): Finding[] {
  const { name, report, hasBadReport, discovered, statusIps, manualIps } = node;
  const object = nodeRef(node);
  // Any Node's own address is to be kept out, so one that is not selected needs its agent too. One that is down has none.
  if (hasBadReport || (policy.requireAgent && lacksAgent(node))) {
    const pods = `${kubectl} get pods -A -l app.kubernetes.io/name=nodevip,app.kubernetes.io/component=agent --field-selector spec.nodeName=${name}`;
    return [
      problem(
        'NoReport',
        object,
        hasBadReport ? `its ${REPORT} cannot be read` : 'its agent has not reported',
        [pods],
      ),
    ];
  }
  if (!report || node.barred) return [];
  const used = discovered.filter(
    ({ address }) => node.externalIps.includes(address) && !manualIps.includes(address),
  );
  const differing = used.flatMap(({ address, source }) => {
    const stated = statusIps
      .flatMap((text) => parseAddress(text.trim()) ?? [])
      .filter(({ text }) => text.includes(':') === address.includes(':'))
      .map(({ text }) => text);
    if (stated.length === 0 || stated.includes(address)) return [];
    return note(
      'DiscoveredDiffers',
      object,
      `${source} says ${address}, and the status ${fitList(stated, LIST_ROOM)}`,
    );
  });
  return [
    ...report.failures.slice(0, 4).map((failure) => problem('DiscoveryFailing', object, failure)),
    ...differing,
    ...(report.alsoSeen?.length && used.length > 0 ? [severalFinding(object, used, report.alsoSeen)] : []),
  ];
}

function ownerFindings(node: Node, { policy, mode, kubectl }: Snapshot): Finding[] {
  const { report, isReady, floatingIps = [] } = node;
  const open = report?.undecided?.filter((text) => !floatingIps.includes(text)) ?? [];
  if (open.length === 0 || !isReady || mode.noWebhook || policy.allowInternalIps) return [];
  const message = `cannot tell whether ${fitList(open, LIST_ROOM)} floats, or is the host's own and was taken by kube-vip`;
  const pair = `${FLOATING_IPS}=${[...floatingIps, ...open].join()}`;
  const command = commandOn(kubectl, nodeRef(node), 'annotate', '--overwrite', pair);
  return [problem('OwnerUndecided', nodeRef(node), message, [command])];
}

function severalFinding(object: ObjectRef, used: Node['discovered'], others: string[]): Finding {
  const kept = used.map(({ address }) => address).join();
  return note(
    'DiscoveredSeveral',
    object,
    `it keeps ${kept}, and readings also give ${fitList(others, LIST_ROOM)}`,
  );
}

function nodeSpellingFindings(node: Node, { policy, kubectl, nodeMetadata }: Snapshot): Finding[] {
  const metadata = nodeMetadata.get(node.name) ?? {};
  const inUse = policy.nodeSelector.map(({ key }) => key);
  return misspeltKeys(metadata, NODE_KEYS, inUse).map((notice) => {
    const commands = respellCommands(kubectl, nodeRef(node), metadata, notice);
    return affecting(problem('UnknownKey', nodeRef(node), notice.message, commands));
  });
}

export function nodeFindings(offer: NodeOffer, snapshot: Snapshot): Finding[] {
  const { node } = offer;
  return [
    ...nodeSpellingFindings(node, snapshot),
    ...agentFindings(node, snapshot),
    ...ownerFindings(node, snapshot),
    ...supplyFindings(offer, snapshot),
    ...readinessFindings(offer, snapshot, Date.now()),
    ...(node.isFlapping
      ? [problem('NodeFlapping', nodeRef(node), `it is held at ${fitList(node.externalIps, LIST_ROOM)}`)]
      : []),
  ];
}

export function rowOf({ node, reason, addresses, leftOut, isDirectOnly = false }: SurveyedNode): NodeRow {
  return {
    name: node.name,
    reason: reason ?? leftOut[0]?.reason ?? null,
    ready: node.isReady,
    cordoned: node.isCordoned,
    dedicated: node.isDedicated,
    directOnly: isDirectOnly,
    externalIps: node.externalIps,
    origins: node.externalIps.map((text) => sourceOf(node, text) ?? 'status'),
    addresses: addresses.map(({ text }) => text),
  };
}

export function surveyNodes(snapshot: Snapshot): { rows: NodeRow[] | null; findings: Finding[] } {
  const offers = surveyOf(snapshot);
  if (!offers) return { rows: null, findings: [] };
  const findings = offers.flatMap((offer) => nodeFindings(offer, snapshot));
  if (offers.length > 0 && offers.every(({ reason }) => reason === 'NodeNotSelected')) {
    const message = `none matches ${formatSelector(snapshot.policy.nodeSelector)}`;
    const commands = offers
      .filter(({ node }) => node.externalIps.length > 0)
      .slice(0, 5)
      .flatMap(({ node }) => selectCommands(node, snapshot));
    findings.unshift(affecting(problem('NodeNotSelected', { kind: 'Node' }, message, commands)));
  }
  return { rows: offers.map(rowOf), findings };
}
