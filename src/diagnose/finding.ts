// What `explain` and `status` tell a person to look at.
import { keyOf, type Named } from '../model/names.ts';
import { REASONS, type Notice, type Reason } from '../model/reasons.ts';
import type { Service } from '../model/service.ts';

/** What a finding is about. Without a name, all Nodes, or a program such as ServiceLB. */
export interface ObjectRef extends Partial<Named> {
  kind: string;
}

/** Part of `-o json`. */
export interface Finding extends Pick<Notice, 'reason' | 'message'> {
  /** A `note` is often meant, and does not make `status` exit 1. */
  severity: 'problem' | 'note';
  subject: ObjectRef;
  /** The subject as it is printed, such as "Service default/web". */
  object: string;
  remedy: string | null;
  commands: string[];
}

/** The reasons that can come with commands. A test runs those of each. */
export const WITH_COMMANDS = [
  'NotSelected',
  'NotLoadBalancer',
  'OtherClass',
  'Classless',
  'Stale',
  'SweepFailing',
  'OwnedByAnotherInstall',
  'DeletionStuck',
  'Paused',
  'NoLongerManaged',
  'UnknownKey',
  'UnknownClass',
  'IgnoredByKubeVip',
  'LeaseWithLocalPolicy',
  'PinIgnored',
  'LoadBalancerIPIgnored',
  'InternalIPInStatus',
  'NodeNotSelected',
  'NodeExcluded',
  'NotReadyButListed',
  'WebhookStopped',
  'ReplicasNotReady',
  'SettingsDiffer',
  'NoLeader',
  'AddressPending',
  'NoReport',
  'OwnerUndecided',
  'AgentNotRunning',
  'ServiceLBLeftOver',
  'LeftPublished',
] as const satisfies Reason[];

export type ReasonWithCommands = (typeof WITH_COMMANDS)[number];
type Parts =
  | [reason: Reason, subject: ObjectRef, message: string]
  | [reason: ReasonWithCommands, subject: ObjectRef, message: string, commands: string[]];

export function problem(...[reason, subject, message, commands = []]: Parts): Finding {
  const { kind, namespace, name } = subject;
  const whole = kind === 'Node' ? 'Nodes' : kind;
  const object = name === undefined ? whole : `${kind} ${keyOf({ namespace, name })}`;
  return {
    reason,
    severity: 'problem',
    subject,
    object,
    message,
    remedy: REASONS[reason].remedy ?? null,
    commands,
  };
}

export function note(...parts: Parts): Finding {
  return { ...problem(...parts), severity: 'note' };
}

export const refTo = (kind: string, { namespace, name }: Partial<Named> = {}): ObjectRef => ({
  kind,
  namespace,
  name,
});
export const objectOf = (service: Service): ObjectRef => refTo('Service', service);

export const isProblem = ({ severity }: Finding): boolean => severity === 'problem';

/** In order of first appearance. Map.groupBy needs Node 21. */
export function groupBy<Item, Key>(
  items: Iterable<Item>,
  keyOf: (item: Item) => Key,
): Map<Key, [Item, ...Item[]]> {
  const groups = new Map<Key, [Item, ...Item[]]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

export function ago(time: number, now: number): string {
  const minutes = Math.max(Math.round((now - time) / 60_000), 0);
  if (minutes < 120) return `${minutes}m ago`;
  return minutes < 48 * 60 ? `${Math.round(minutes / 60)}h ago` : `${Math.round(minutes / 24 / 60)}d ago`;
}
