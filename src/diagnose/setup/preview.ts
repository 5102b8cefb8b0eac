// What each LoadBalancer would have after the steps. The real decisions answer, on a copy of the cluster with the steps made.
import type { V1Node, V1Service } from '@kubernetes/client-node';
import type { Family } from '../../model/address.ts';
import { keyOf } from '../../model/names.ts';
import { slimNode } from '../../model/node.ts';
import type { Policy } from '../../model/policy.ts';
import type { Reason } from '../../model/reasons.ts';
import { formatReport, REPORT } from '../../model/report.ts';
import type { StringMap } from '../../model/string-map.ts';
import { splitList } from '../../model/text.ts';
import type { Access } from '../access.ts';
import { assess } from '../assess.ts';
import { storedAs } from '../assessment.ts';
import { isProblem } from '../finding.ts';
import { labelChanges } from '../labelling.ts';
import { externalOf, isPublic, ownOf, publicOf } from '../networks.ts';
import { takeSnapshot, type ListedService, type Settings, type Snapshot } from '../snapshot.ts';
import type { Proposal } from './steps.ts';

/** Part of `status -o json`. */
export interface PreviewRow {
  namespace: string;
  name: string;
  ports: readonly string[];
  now: readonly string[];
  after: readonly string[];
  loses: readonly string[];
  /** It has no public address now, and would have one. */
  becomesPublic: boolean;
  /** Why it would go without some address, or all. */
  reason: Reason | null;
}

function relabelled(
  labels: StringMap = {},
  changes: ReadonlyMap<string, string | null> = new Map(),
): Record<string, string> {
  const entries = Object.entries({ ...labels, ...Object.fromEntries(changes) });
  return Object.fromEntries(
    entries.filter((entry): entry is [string, string] => typeof entry[1] === 'string'),
  );
}

const withMetadata = <Raw extends { metadata?: object }>(raw: Raw, changes: object): Raw => ({
  ...raw,
  metadata: { ...(raw.metadata as object), ...changes },
});

/** The report of an agent that has been told to look at its interfaces. */
function discovering(raw: V1Node, policy: Policy): StringMap {
  const node = slimNode(raw, policy);
  if (!node.report) return {};
  const found = (['IPv4', 'IPv6'] satisfies Family[]).flatMap((family) => {
    const own = publicOf(ownOf(node), family);
    return own.find((address) => externalOf(node).includes(address)) ?? own[0] ?? [];
  });
  const discovered = found.map((address) => ({ address, source: 'interface' }));
  return { [REPORT]: formatReport({ ...node.report, discovered, checked: [...node.checked, ...found] }) };
}

function settingsAfter(settings: Settings, { delivery, claimsClassless }: Proposal): Settings {
  if (delivery === 'kube-vip') return settings;
  const policy = { ...settings.direct.policy, claimClassless: claimsClassless, noWebhook: true };
  return { ...settings, mode: { ...settings.mode, noWebhook: true }, direct: { policy, deployment: 'read' } };
}

/** `direct` first closes a private Service's NodePorts, and only then gives it an address. */
const filledIn = ({ direct, ...service }: ListedService): ListedService => ({
  ...service,
  direct: { ...direct, exposure: { ...direct.exposure, due: undefined } },
});

/** These only say that the steps have not been made yet. */
const NOT_YET: readonly string[] = [
  'Stale',
  'StatusStale',
  'NoEndpoints',
  'InternalIPInStatus',
  'DeletionStuck',
];

export async function preview(access: Access, before: Snapshot, proposal: Proposal): Promise<PreviewRow[]> {
  const { policy } = before;
  const optedIn = new Set(Array.from(proposal.optsIn, keyOf));
  const node = (raw: V1Node): V1Node => {
    const { name = '', labels, annotations } = raw.metadata ?? {};
    const report = proposal.discoversInterface ? discovering(raw, policy) : {};
    return withMetadata(raw, {
      labels: relabelled(labels, proposal.nodeLabels.get(name)),
      annotations: { ...annotations, ...report },
    });
  };
  const service = (raw: V1Service): V1Service => {
    const { name = '', namespace, labels = {} } = raw.metadata ?? {};
    if (!optedIn.has(keyOf({ namespace, name }))) return raw;
    return withMetadata(raw, { labels: relabelled(labels, labelChanges(policy.serviceSelector, labels)) });
  };
  const reach = { namespaces: [], isOnlyThere: false };
  const edited = await takeSnapshot(access, settingsAfter(before, proposal), reach, { node, service });
  const after = { ...edited, services: edited.services.map(filledIn) };
  const requests = after.services.filter(({ type, isDeleting }) => type === 'LoadBalancer' && !isDeleting);
  return assess(requests.map(storedAs), after).map(({ service: listed, summary, choice, findings }) => {
    const { namespace, name, ports, ingress: now } = listed;
    const isTaken = summary.controller === 'direct' || optedIn.has(keyOf(listed));
    // `granted` has those of a companion too, which answer all the same.
    const addresses = isTaken ? (choice?.granted ?? splitList(summary.wanted ?? '')) : now;
    const trouble = findings.find((finding) => isProblem(finding) && !NOT_YET.includes(finding.reason));
    return {
      namespace,
      name,
      ports,
      now,
      after: addresses,
      loses: now.filter((address) => !addresses.includes(address)),
      becomesPublic: !now.some(isPublic) && addresses.some(isPublic),
      reason: (isTaken && trouble?.reason) || null,
    };
  });
}
