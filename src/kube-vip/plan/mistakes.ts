// Settings on a Service that defeat each other, or that are meant for another program.
import { parseAddress } from '../../model/address.ts';
import { EXTRA_IPS, KUBE_VIP_IGNORE, KUBE_VIP_LEASE, PAUSED, PIN_KEYS } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import { notice, type Notice } from '../../model/reasons.ts';
import { pauseSetting } from '../../model/scope.ts';
import type { Service } from '../../model/service.ts';
import { looksOurs } from '../../model/spelling.ts';
import { lookup } from '../../model/string-map.ts';
import { quote, splitList } from '../../model/text.ts';
import { hasLocalPolicy, isForKubeVip, isIgnored } from './announcements.ts';

const EGRESS = 'kube-vip.io/egress';
const CHECKED = new Set([KUBE_VIP_IGNORE, EGRESS, ...PIN_KEYS]);

/** Whether a slim Service must keep the annotation for these warnings, or for those about spelling. */
export const isCheckedForMistakes = (key: string): boolean => CHECKED.has(key) || looksOurs(key);

const IGNORED = notice(
  'IgnoredByKubeVip',
  `${KUBE_VIP_IGNORE} is "true", so nothing announces the addresses`,
);
const DHCP = notice(
  'DhcpReplaced',
  "it asks for DHCP, and gets the Nodes' addresses instead; for DHCP, opt it out",
);
const LEASE_WITH_LOCAL = notice(
  'LeaseWithLocalPolicy',
  `kube-vip refuses ${KUBE_VIP_LEASE} with externalTrafficPolicy Local; use Cluster`,
);
const LOCAL = notice(
  'LocalPolicy',
  "with externalTrafficPolicy Local, traffic arrives only while kube-vip's Node has a ready pod, and kube-vip 1.3 shares no address with it; use Cluster, or a pod on every Node",
);

/** kube-vip looks for the key, even with an empty value. */
export const hasLeaseAndLocalPolicy = (service: Service): boolean =>
  hasLocalPolicy(service) && lookup(service.annotations, KUBE_VIP_LEASE) !== undefined;

const asksForDhcp = (text: string | undefined, policy: Policy): boolean =>
  text !== undefined && isForKubeVip(policy) && /(^|[\s,])(0\.0\.0\.0|::)([\s,]|$)/.test(text);

const isListed = (text: string, value: string): boolean =>
  `,${value},`.includes(`,${parseAddress(text)?.text},`);

/** `value` is a comma-separated list, however it is delivered. */
export function familyMissing({ ipFamilyPolicy }: Service, value: string): Notice[] {
  const [hasIPv4, hasIPv6] = [value.includes('.'), value.includes(':')];
  if (ipFamilyPolicy !== 'RequireDualStack' || hasIPv4 === hasIPv6) return [];
  return [
    notice('FamilyMissing', `it is RequireDualStack, but gets no ${hasIPv4 ? 'IPv6' : 'IPv4'} address`),
  ];
}

/** Nothing is said where the replaced value was the same addresses, spelled untidily. */
function valueReplaced(theirs: string | undefined, value: string): Notice[] {
  if (theirs === undefined || theirs === value) return [];
  const given = new Set(splitList(theirs).map((text) => parseAddress(text)?.text));
  const listed = value.split(',');
  if (given.size === 0 || (given.size === listed.length && listed.every((text) => given.has(text))))
    return [];
  const message = `replaced the value ${quote(theirs, 120)}; addresses of your own go in ${EXTRA_IPS}`;
  return [notice('ValueReplaced', message)];
}

function loadBalancerIpIgnored({ loadBalancerIP: text }: Service, policy: Policy, value: string): Notice[] {
  if (!text || !value || isListed(text, value) || asksForDhcp(text, policy)) return [];
  const message = `spec.loadBalancerIP ${quote(text)} is not listed, and the annotation overrides it; see ${EXTRA_IPS}`;
  return [notice('LoadBalancerIPIgnored', message, { pins: [{ text }] })];
}

/** About addresses that the Service asks for, and that `value` takes the place of. `theirs` came in our annotation. */
export function overridden(
  service: Service,
  policy: Policy,
  theirs: string | undefined,
  value: string,
): Notice[] {
  const asked = [
    service.loadBalancerIP,
    theirs === value ? undefined : theirs,
    lookup(service.annotations, EXTRA_IPS),
  ];
  // ValueReplaced advises nodevip.io/extra-ips, which does not work for DHCP.
  return asked.some((text) => asksForDhcp(text, policy)) ? [DHCP] : valueReplaced(theirs, value);
}

function pinsIgnored({ annotations }: Service, value: string): Notice[] {
  const pins = PIN_KEYS.map((key) => ({ key, text: lookup(annotations, key) ?? '' }))
    // A pin has one address of each family.
    .filter(({ text }) => text && !splitList(text, 8).every((item) => isListed(item, value)));
  return pins.map(({ key, text }) => {
    const message = `kube-vip does not read ${key}, so it will not announce ${quote(text)}; put that in ${EXTRA_IPS}`;
    return notice('PinIgnored', message, { pins });
  });
}

function egressAmbiguous({ annotations }: Service, value: string): Notice[] {
  if (lookup(annotations, EGRESS) !== 'true') return [];
  const listed = value.split(',');
  const ipv6 = listed.filter((address) => address.includes(':')).length;
  const most = Math.max(ipv6, listed.length - ipv6);
  const message = `${EGRESS} has ${most} addresses to choose from; pods leave by one, which can change with the Nodes`;
  return most > 1 ? [notice('EgressAmbiguous', message)] : [];
}

function invalidPause(service: Service): Notice[] {
  if (pauseSetting(service) !== 'unreadable') return [];
  const text = lookup(service.annotations, PAUSED) ?? '';
  return [notice('InvalidPause', `not paused: ${PAUSED} is ${quote(text)}, and only "true" pauses`)];
}

/** `before` is the stored Service, if we managed that. */
export function mistakesOf(
  service: Service,
  before: Service | undefined,
  policy: Policy,
  value = '',
): Notice[] {
  const general = [
    ...loadBalancerIpIgnored(service, policy, value),
    ...invalidPause(service),
    ...familyMissing(service, value),
  ];
  if (!value || !isForKubeVip(policy)) return general;
  // Local works with a pod on every Node, so only the request that brings it in is warned.
  const isNewlyLocal = hasLocalPolicy(service) && !(before && hasLocalPolicy(before));
  const policyWarning = hasLeaseAndLocalPolicy(service) ? LEASE_WITH_LOCAL : isNewlyLocal && LOCAL;
  return [
    ...general,
    ...(isIgnored(service) ? [IGNORED] : []),
    ...(policyWarning ? [policyWarning] : []),
    ...pinsIgnored(service, value),
    ...egressAmbiguous(service, value),
  ];
}
