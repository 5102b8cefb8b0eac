// The commands that end what the decision warns of. Each changes only the object that it names.
import { ignoredPins } from '../kube-vip/plan/mistakes.ts';
import {
  classMeant,
  serviceMisspellings,
  unknownClass,
  unknownKey,
  type Misspelling,
} from '../model/spelling.ts';
import { parseAddress } from '../model/address.ts';
import { EXTRA_IPS, KUBE_VIP_IGNORE } from '../model/names.ts';
import type { Notice } from '../model/reasons.ts';
import type { Service } from '../model/service.ts';
import { lookup, type StringMap } from '../model/string-map.ts';
import { printable, splitList } from '../model/text.ts';
import { shellWord } from './access.ts';
import { note, objectOf, problem, type Finding, type ReasonWithCommands } from './finding.ts';
import type { Snapshot } from './snapshot.ts';

export interface Target {
  kind: 'service' | 'node';
  namespace?: string;
  name: string;
}

/** Such as `kubectl -n shop annotate service web ...`. `words` are ready for a shell. */
export function commandOn(
  kubectl: string,
  { kind, namespace, name }: Target,
  verb: string,
  ...words: string[]
): string {
  return [kubectl, ...(namespace ? ['-n', namespace] : []), verb, kind, name, ...words].join(' ');
}

export const targetOf = ({ namespace, name }: Service): Target => ({ kind: 'service', namespace, name });

export function patchCommand(kubectl: string, service: Service, spec: object): string {
  return commandOn(kubectl, targetOf(service), 'patch', '-p', shellWord(JSON.stringify({ spec })));
}

/** The class can change only along with the type. */
export function classCommands(
  kubectl: string,
  service: Service,
  loadBalancerClass: string | undefined,
): string[] {
  return [{ type: 'NodePort' }, { type: 'LoadBalancer', loadBalancerClass }].map((spec) =>
    patchCommand(kubectl, service, spec),
  );
}

/** Longer text, or text that a terminal cannot show as it is, would not survive being pasted. */
const isPastable = (text: string): boolean => text.length <= 200 && printable(text) === text;
const VERBS = { labels: 'label', annotations: 'annotate' };

export function respellCommands(
  kubectl: string,
  target: Target,
  object: Partial<Record<keyof typeof VERBS, StringMap>>,
  { field, key, meant }: Misspelling,
): string[] {
  const value = lookup(object[field], key) ?? '';
  if (!meant || !isPastable(value)) return [];
  const remove = commandOn(kubectl, target, VERBS[field], `${key}-`);
  if (lookup(object[meant.field], meant.key) !== undefined) return [remove];
  const pair = shellWord(`${meant.key}=${value}`);
  if (meant.field === field) return [`${remove} ${pair}`];
  return [commandOn(kubectl, target, VERBS[meant.field], pair), remove];
}

function addExtra(kubectl: string, service: Service, texts: readonly string[], ...words: string[]): string[] {
  const present = splitList(lookup(service.annotations, EXTRA_IPS) ?? '');
  const addresses = [...present, ...texts.flatMap((text) => splitList(text))];
  const pair = `${EXTRA_IPS}=${[...new Set(addresses)].join(',')}`;
  const isNew = texts.flatMap((text) => splitList(text)).every((text) => !present.includes(text));
  // One that is there already was left out for a reason, which has its own finding.
  if (!isNew || !isPastable(pair) || !addresses.every(parseAddress)) return [];
  return [commandOn(kubectl, targetOf(service), 'annotate', '--overwrite', shellWord(pair), ...words)];
}

type Remedy = (kubectl: string, service: Service, value: string) => string[];

const REMEDIES: Partial<Record<ReasonWithCommands, Remedy>> = {
  IgnoredByKubeVip: (kubectl, service) => [
    commandOn(kubectl, targetOf(service), 'annotate', `${KUBE_VIP_IGNORE}-`),
  ],
  LeaseWithLocalPolicy: (kubectl, service) => [
    patchCommand(kubectl, service, { externalTrafficPolicy: 'Cluster' }),
  ],
  LoadBalancerIPIgnored: (kubectl, service) => addExtra(kubectl, service, [service.loadBalancerIP ?? '']),
  PinIgnored(kubectl, service, value) {
    const pins = ignoredPins(service, value);
    return addExtra(
      kubectl,
      service,
      pins.map(({ text }) => text),
      ...pins.map(({ key }) => `${key}-`),
    );
  },
};

/** A warning about a Service that gets `value`. */
export function findingOf(
  { reason, message }: Notice,
  service: Service,
  value: string,
  kubectl: string,
): Finding {
  const commands = REMEDIES[reason as ReasonWithCommands]?.(kubectl, service, value) ?? [];
  return { ...(reason === 'LocalPolicy' ? note : problem)(reason, objectOf(service), message), commands };
}

export function spellingFindings(service: Service, { policy, kubectl }: Snapshot): Finding[] {
  const keys = serviceMisspellings(service, policy).map((misspelling) =>
    problem(
      'UnknownKey',
      objectOf(service),
      unknownKey(misspelling).message,
      respellCommands(kubectl, targetOf(service), service, misspelling),
    ),
  );
  const meant = classMeant(service, policy.loadBalancerClass);
  if (meant === undefined) return keys;
  const commands = meant ? classCommands(kubectl, service, meant) : [];
  return [
    problem('UnknownClass', objectOf(service), unknownClass(service, meant).message, commands),
    ...keys,
  ];
}
