// The decision's warnings about a Service as a whole.
import type { AddressList } from '../../addresses/choose.ts';
import { parseAddress } from '../../model/address.ts';
import { EXTRA_IPS, PAUSED } from '../../model/names.ts';
import { notice, REASONS, type Notice } from '../../model/reasons.ts';
import type { Service } from '../../model/service.ts';
import { lookup } from '../../model/string-map.ts';
import { quote, splitList } from '../../model/text.ts';
import { pauseSetting } from '../../model/scope.ts';

export const NOT_SYNCED = notice(
  'NotSynced',
  'the Nodes are not known yet; the sweeper will add their addresses',
);
export const TOO_LARGE = notice(
  'TooLarge',
  'the addresses are not written: the annotations would pass 256 KiB',
);

export function ownedBy(install: string): Notice {
  const message = `left alone, since the install ${quote(install, 104)} owns it; if that is gone, run nodevip sweep --adopt`;
  return notice('OwnedByAnotherInstall', message);
}

export function overLimit(limit: string): Notice {
  return notice('OverLimit', `the addresses are left as they are: ${limit}`);
}

export function noNodeAddress(
  reason: 'Held' | 'NoAddress',
  { selection: { obstacle } }: AddressList,
  isStored: boolean,
): Notice {
  const kept = isStored ? 'the stored ones' : 'those that came with the request';
  const result = `no Node gives an address${reason === 'Held' ? `, so ${kept} stay` : ''}`;
  const cause = obstacle ? `Closest cause: ${obstacle}. ${REASONS[obstacle].meaning}` : 'There are no Nodes.';
  return notice(reason, `${result}. ${cause}`);
}

function isListed(text: string, value: string): boolean {
  const address = parseAddress(text);
  return address !== undefined && `,${value},`.includes(`,${address.text},`);
}

/** Nothing is said where the replaced value was the same addresses, spelled untidily. */
export function replaced(theirs: string | undefined, value: string): Notice[] {
  if (theirs === undefined || theirs === value) return [];
  const given = new Set(splitList(theirs).map((text) => parseAddress(text)?.text));
  const listed = value.split(',');
  if (given.size === 0 || (given.size === listed.length && listed.every((text) => given.has(text))))
    return [];
  return [
    notice(
      'ValueReplaced',
      `replaced the value ${quote(theirs, 120)}; addresses of your own go in ${EXTRA_IPS}`,
    ),
  ];
}

/** About fields that do not have the effect that their writer may expect. */
export function withoutEffect(service: Service, value: string | undefined): Notice[] {
  const warnings: Notice[] = [];
  const { loadBalancerIP } = service;
  if (loadBalancerIP && value && !isListed(loadBalancerIP, value)) {
    const message = `spec.loadBalancerIP ${quote(loadBalancerIP)} is not listed, and the annotation overrides it; see ${EXTRA_IPS}`;
    warnings.push(notice('LoadBalancerIPIgnored', message));
  }
  if (pauseSetting(service) === 'unreadable') {
    const text = lookup(service.annotations, PAUSED) ?? '';
    warnings.push(notice('InvalidPause', `not paused: ${PAUSED} is ${quote(text)}, and only "true" pauses`));
  }
  return warnings;
}
