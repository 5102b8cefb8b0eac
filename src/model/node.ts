import type { V1Node } from '@kubernetes/client-node';
import { intendedAddress, parseAddress, splitAddresses, type Family } from './address.ts';
import { forwardsKey, readForwards } from './forwards.ts';
import { DEDICATED, EXCLUDED, EXTERNAL_IPS, FLOATING_IPS, IP_MODE, SCALING_DOWN } from './names.ts';
import { isInCloud, runsServiceLb } from './k3s.ts';
import type { Policy } from './policy.ts';
import type { NodeReason } from './reasons.ts';
import { readReport, REPORT, type Report } from './report.ts';
import { matches } from './selector.ts';
import { lookup, type StringMap } from './string-map.ts';

/** What the decision needs of a Node. It has no resource version, so a heartbeat leaves it equal. */
export interface Node {
  name: string;
  /** Why it gives no address, whatever the Service and the time. */
  barred: NodeReason | undefined;
  /** Kept only where a Service could select by them. */
  labels: StringMap | undefined;
  /** It serves only the Services that narrow to it. */
  isDedicated: boolean;
  /** Those that count, of the next three. As they were written: the API server does not validate them. */
  externalIps: string[];
  manualIps: string[];
  /** Its external addresses are a proxy's, which the cluster's own requests must pass too. */
  isProxied?: true;
  discovered: Report['discovered'];
  statusIps: string[];
  /** Canonical, as are the next two. */
  internalIps: string[];
  /** Known to be on its interfaces: as an InternalIP, or by its agent's word. */
  onHost: { internal: string[]; own: string[] };
  /** Canonical. A person says that they are not the host's. Even an empty list says that somebody has looked. */
  floatingIps?: string[];
  /** Its operating system, if that is not Linux and so runs no agent. */
  otherOs?: string;
  /** The external addresses that its agent, or a person, has looked for. */
  checked: string[];
  /** The ports that this install's `direct` has asked its agent to have forwarded, if any. */
  forwarded?: string[];
  report: Report | undefined;
  hasBadReport: boolean;
  /** Its status has no address of any type. */
  isSilent: boolean;
  isReady: boolean;
  isCordoned: boolean;
  /** Undefined unless it is a k3s server. */
  runsServiceLb: boolean | undefined;
  isInCloud: boolean;
  /** Times are in milliseconds since the epoch. */
  notReadySince: number | undefined;
  /** When it passes --not-ready-grace. */
  expiresAt: number | undefined;
  /** Set by its history: it is held at what it said earlier, and when something remembered of it ends. */
  isFlapping?: boolean;
  forgetsAt?: number;
}

/** Shared, since most of the lists of most Nodes are empty. */
const NONE: never[] = [];

const isDedicated = ({ metadata }: V1Node): boolean =>
  lookup(metadata?.labels, DEDICATED)?.toLowerCase() === 'true';

/** VIP is the default, so whoever writes anything else means Proxy. */
const isProxied = ({ metadata }: V1Node): boolean =>
  !['', 'vip'].includes(lookup(metadata?.annotations, IP_MODE)?.trim().toLowerCase() ?? '');

function otherOs({ metadata }: V1Node): Pick<Node, 'otherOs'> {
  const os = lookup(metadata?.labels, 'kubernetes.io/os') ?? 'linux';
  return os === 'linux' ? {} : { otherOs: os };
}

function whyBarred(raw: V1Node, policy: Policy): NodeReason | undefined {
  const { metadata = {}, spec } = raw;
  if (!isDedicated(raw) && !matches(policy.nodeSelector, metadata.labels)) return 'NodeNotSelected';
  if (metadata.deletionTimestamp) return 'NodeDeleting';
  if ((lookup(metadata.labels, EXCLUDED) ?? 'false').toLowerCase() !== 'false') return 'NodeExcluded';
  return spec?.taints?.some(({ key }) => key === SCALING_DOWN) ? 'NodeScalingDown' : undefined;
}

function readiness({ status }: V1Node): Pick<Node, 'isReady' | 'notReadySince'> {
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  const isReady = ready?.status === 'True';
  const since = isReady ? undefined : ready?.lastTransitionTime;
  return { isReady, notReadySince: since ? new Date(since).getTime() : undefined };
}

/** For each family: what a person wrote, else what the agent discovered, else the status. */
export function byPrecedence(manual: string[], discovered: Node['discovered'], status: string[]): string[] {
  if (manual.length + discovered.length === 0) return status;
  const familyOf = (text: string): Family | undefined => parseAddress(text.trim())?.family;
  return [discovered.map(({ address }) => address), status].reduce((chosen, next) => {
    const taken = new Set(chosen.flatMap((text) => familyOf(text) ?? []));
    return chosen.concat(next.filter((text) => !taken.has(familyOf(text) ?? 'IPv4')));
  }, manual);
}

/** Where one of its external addresses came from, unless that is its status. */
export function sourceOf({ manualIps, discovered }: Node, text: string): string | undefined {
  const isSame = (other: string): boolean => other === text || parseAddress(other)?.text === text;
  return manualIps.some(isSame) ? EXTERNAL_IPS : discovered.find(({ address }) => isSame(address))?.source;
}

function annotated({
  metadata,
}: V1Node): Pick<Node, 'manualIps' | 'discovered' | 'checked' | 'report' | 'hasBadReport' | 'floatingIps'> {
  const [manual, floating, text] = [EXTERNAL_IPS, FLOATING_IPS, REPORT].map((key) =>
    lookup(metadata?.annotations, key),
  );
  const report = text === undefined ? undefined : readReport(text);
  const floatingIps =
    floating === undefined
      ? undefined
      : splitAddresses(floating).flatMap((each) => intendedAddress(each)?.text ?? []);
  return {
    ...(floatingIps && { floatingIps }),
    manualIps: manual ? splitAddresses(manual) : NONE,
    discovered: report?.discovered ?? NONE,
    checked: report?.checked ?? floatingIps ?? NONE,
    report,
    hasBadReport: text !== undefined && !report,
  };
}

function forwardedTo({ metadata }: V1Node, policy: Policy): Pick<Node, 'forwarded'> | undefined {
  const text = lookup(metadata?.annotations, forwardsKey(policy));
  return text ? { forwarded: readForwards(text) } : undefined;
}

export function slimNode(raw: V1Node, policy: Policy): Node {
  const all = raw.status?.addresses ?? [];
  const addresses = (kind: string): string[] =>
    all.filter(({ type }) => type === kind).map(({ address }) => address);
  const barred = whyBarred(raw, policy);
  const statusIps = addresses('ExternalIP');
  const internalIps = addresses('InternalIP').flatMap((text) => intendedAddress(text)?.text ?? []);
  const { manualIps, discovered, checked, report, hasBadReport, ...declared } = annotated(raw);
  const { isReady, notReadySince } = readiness(raw);
  const grace = barred ? undefined : policy.notReadyGrace;
  return {
    name: raw.metadata?.name ?? '',
    barred,
    labels: barred ? undefined : raw.metadata?.labels,
    isDedicated: isDedicated(raw),
    ...(isProxied(raw) && { isProxied: true }),
    externalIps: byPrecedence(manualIps, discovered, statusIps),
    manualIps,
    discovered,
    statusIps,
    internalIps,
    onHost: { internal: internalIps, own: report?.own ?? NONE },
    ...declared,
    ...otherOs(raw),
    checked,
    ...forwardedTo(raw, policy),
    report,
    hasBadReport,
    isSilent: all.length === 0,
    isReady,
    isCordoned: Boolean(raw.spec?.unschedulable),
    runsServiceLb: runsServiceLb(raw),
    isInCloud: isInCloud(raw),
    notReadySince,
    expiresAt: grace === undefined || notReadySince === undefined ? undefined : notReadySince + grace,
  };
}

export function whyIneligible({ barred, expiresAt = Infinity }: Node, now: number): NodeReason | undefined {
  return barred ?? (now >= expiresAt ? 'NodeNotReady' : undefined);
}
