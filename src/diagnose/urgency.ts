// The order in which to read findings: what does harm, then causes, then their effects, then upkeep.
import type { Reason } from '../model/reasons.ts';
import { ADDRESS_REASONS, NODE_REASONS } from '../model/reasons/addresses.ts';
import { groupBy, isProblem, type Finding } from './finding.ts';

const HARM: readonly Reason[] = [
  'LeftPublished',
  'InternalIPInStatus',
  'AnnouncedAsInternalIP',
  'UnsafeValue',
  'ImageNotPulled',
  'AgentRefused',
  'VersionMismatch',
];
const WITHOUT_ADDRESS: readonly Reason[] = ['Held', 'NoAddress'];
const EFFECTS: readonly Reason[] = [
  ...WITHOUT_ADDRESS,
  'Stale',
  'StatusStale',
  'NotAnnounced',
  'AddressLost',
  'AddressPending',
];
const UPKEEP: readonly Reason[] = [
  'SweepFailing',
  'SettingsDiffer',
  'ReplicasNotReady',
  'AgentNotRunning',
  'DiscoveryFailing',
  'CertificateExpiring',
];

export function byUrgency(findings: readonly Finding[]): Finding[] {
  // A Node that gives nothing keeps traffic from a Service only if no other gives anything.
  const isAnyWithout = findings.some(({ reason }) => WITHOUT_ADDRESS.includes(reason));
  const isSpare = ({ reason, subject }: Finding): boolean =>
    !isAnyWithout &&
    subject.kind === 'Node' &&
    (reason in NODE_REASONS || reason in ADDRESS_REASONS || reason === 'NoReport');
  const rank = (finding: Finding): number => {
    if (!isProblem(finding)) return 4;
    if (HARM.includes(finding.reason)) return 0;
    if (UPKEEP.includes(finding.reason) || isSpare(finding)) return 3;
    return EFFECTS.includes(finding.reason) ? 2 : 1;
  };
  const ranked = groupBy(findings, rank);
  return [0, 1, 2, 3, 4].flatMap((place) => ranked.get(place) ?? []);
}
