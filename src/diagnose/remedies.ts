// The commands that end what the decision warns of. Each changes only the object that it names.
import type { AddressList } from '../addresses/choose.ts';
import { parseAddress } from '../model/address.ts';
import { EXTRA_IPS, KUBE_VIP_IGNORE } from '../model/names.ts';
import { REASONS, type Notice } from '../model/reasons.ts';
import type { Service } from '../model/service.ts';
import { lookup, type StringMap } from '../model/string-map.ts';
import { printable, splitList } from '../model/text.ts';
import { shellWord } from './access.ts';
import { note, objectOf, problem, type Finding, type ObjectRef } from './finding.ts';

/** Such as `kubectl -n shop annotate service web ...`. `words` are ready for a shell. */
export function commandOn(
  kubectl: string,
  { kind, namespace, name }: ObjectRef,
  verb: string,
  ...words: string[]
): string {
  return [kubectl, ...(namespace ? ['-n', namespace] : []), verb, kind.toLowerCase(), name, ...words].join(
    ' ',
  );
}

export function patchCommand(kubectl: string, service: Service, spec: object): string {
  return commandOn(kubectl, objectOf(service), 'patch', '-p', shellWord(JSON.stringify({ spec })));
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
  target: ObjectRef,
  object: Partial<Record<keyof typeof VERBS, StringMap>>,
  { details }: Notice,
): string[] {
  if (!details?.misspelling) return [];
  const { field, key, meant } = details.misspelling;
  const value = lookup(object[field], key) ?? '';
  if (!meant || !isPastable(value)) return [];
  const remove = commandOn(kubectl, target, VERBS[field], `${key}-`);
  if (lookup(object[meant.field], meant.key) !== undefined) return [remove];
  const pair = shellWord(`${meant.key}=${value}`);
  if (meant.field === field) return [`${remove} ${pair}`];
  return [commandOn(kubectl, target, VERBS[meant.field], pair), remove];
}

/** Moves the addresses to nodevip.io/extra-ips. */
function pinCommands(kubectl: string, service: Service, { details: { pins = [] } = {} }: Notice): string[] {
  const present = splitList(lookup(service.annotations, EXTRA_IPS) ?? '');
  const added = pins.flatMap(({ text }) => splitList(text));
  const addresses = [...new Set([...present, ...added])];
  const pair = `${EXTRA_IPS}=${addresses.join(',')}`;
  // One that is there already was left out for a reason, which has its own finding.
  if (added.some((text) => present.includes(text)) || !isPastable(pair) || !addresses.every(parseAddress))
    return [];
  const removals = pins.flatMap(({ key }) => (key ? `${key}-` : []));
  return [commandOn(kubectl, objectOf(service), 'annotate', '--overwrite', shellWord(pair), ...removals)];
}

function commandsFor(kubectl: string, service: Service, notice: Notice): string[] {
  const { reason, details: { pins, loadBalancerClass } = {} } = notice;
  if (pins) return pinCommands(kubectl, service, notice);
  if (loadBalancerClass) return classCommands(kubectl, service, loadBalancerClass);
  if (reason === 'IgnoredByKubeVip')
    return [commandOn(kubectl, objectOf(service), 'annotate', `${KUBE_VIP_IGNORE}-`)];
  if (reason === 'LeaseWithLocalPolicy')
    return [patchCommand(kubectl, service, { externalTrafficPolicy: 'Cluster' })];
  return respellCommands(kubectl, objectOf(service), service, notice);
}

/** A decision's notices about the Service itself. Those about the Nodes are reported once, not for each Service. */
export function noticeFindings(
  notices: readonly Notice[],
  service: Service,
  kubectl: string,
  list?: AddressList,
): Finding[] {
  const obstacle = list?.selection.obstacle;
  return notices
    .filter(({ subject }) => subject !== 'Node')
    .map((notice) => {
      const { reason, message } = notice;
      const finding = (reason === 'LocalPolicy' ? note : problem)(reason, objectOf(service), message);
      // Where no Node gives an address, the remedy is that of the Node which came closest.
      const closest = (reason === 'Held' || reason === 'NoAddress') && obstacle && REASONS[obstacle].remedy;
      return {
        ...finding,
        remedy: closest || finding.remedy,
        commands: commandsFor(kubectl, service, notice),
      };
    });
}
