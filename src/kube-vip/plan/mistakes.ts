// Settings on a Service that defeat each other, or that are meant for another program.
import { parseAddress } from '../../model/address.ts';
import { EXTRA_IPS, KUBE_VIP_LEASE, KUBE_VIP_IGNORE } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import { notice, type Notice, type Reason } from '../../model/reasons.ts';
import type { Service } from '../../model/service.ts';
import { lookup } from '../../model/string-map.ts';
import { quote, splitList } from '../../model/text.ts';
import { hasLocalPolicy, isForKubeVip, isIgnored } from './announcements.ts';
import { looksOurs } from '../../model/spelling.ts';

const EGRESS = 'kube-vip.io/egress';
/** Cilium's and MetalLB's, each in its present and its former spelling. */
const PINS = [
  'lbipam.cilium.io/ips',
  'io.cilium/lb-ipam-ips',
  'metallb.io/loadBalancerIPs',
  'metallb.universe.tf/loadBalancerIPs',
];

const TELLING = new Set([KUBE_VIP_IGNORE, EGRESS, ...PINS]);

/** Whether a slim Service must keep the annotation for these warnings, or for those about spelling. */
export const isTelling = (key: string): boolean => TELLING.has(key) || looksOurs(key);

/** kube-vip looks for the key, even with an empty value. */
export function hasLeaseAndLocalPolicy({ annotations, externalTrafficPolicy }: Service): boolean {
  return externalTrafficPolicy === 'Local' && lookup(annotations, KUBE_VIP_LEASE) !== undefined;
}

const LOCAL_POLICY = notice(
  'LocalPolicy',
  "with externalTrafficPolicy Local, traffic arrives only while kube-vip's Node has a ready pod, and kube-vip 1.3 shares no address with it; use Cluster, or a pod on every Node",
);

/** Only for the request that brings the policy about. It works with a pod on every Node, so it is no lasting problem. */
export function newLocalPolicy(
  service: Service,
  managedBefore: Service | undefined,
  policy: Policy,
): Notice[] {
  const isNew = hasLocalPolicy(service) && !(managedBefore && hasLocalPolicy(managedBefore));
  return isNew && isForKubeVip(policy) && !hasLeaseAndLocalPolicy(service) ? [LOCAL_POLICY] : [];
}

/** `value` is a list apart by commas, however it is delivered. */
export function familyMissing({ ipFamilyPolicy }: Service, value: string): Notice[] {
  if (ipFamilyPolicy !== 'RequireDualStack' || value === '') return [];
  const [hasIPv4, hasIPv6] = [value.includes('.'), value.includes(':')];
  if (hasIPv4 && hasIPv6) return [];
  return [
    notice('FamilyMissing', `it is RequireDualStack, but gets no ${hasIPv4 ? 'IPv6' : 'IPv4'} address`),
  ];
}

/** The other load balancers' annotations that name an address which is not listed. */
export function ignoredPins({ annotations }: Service, value: string): { key: string; text: string }[] {
  const isListed = (item: string): boolean => `,${value},`.includes(`,${parseAddress(item)?.text},`);
  return PINS.flatMap((key) => {
    const text = lookup(annotations, key);
    // A pin has one address of each family.
    return text === undefined || splitList(text).slice(0, 8).every(isListed) ? [] : { key, text };
  });
}

function egressAmbiguous({ annotations }: Service, value: string): Notice[] {
  if (lookup(annotations, EGRESS) !== 'true') return [];
  const listed = value.split(',');
  const ipv6 = listed.filter((address) => address.includes(':')).length;
  const most = Math.max(ipv6, listed.length - ipv6);
  return most > 1
    ? [
        notice(
          'EgressAmbiguous',
          `${EGRESS} has ${most} addresses to choose from; pods leave by one, which can change with the Nodes`,
        ),
      ]
    : [];
}

function asksForDhcp(
  { annotations, loadBalancerIP }: Service,
  { annotationKey }: Policy,
  value: string,
): boolean {
  const given = lookup(annotations, annotationKey);
  const texts = [loadBalancerIP, given === value ? undefined : given, lookup(annotations, EXTRA_IPS)];
  return texts.some((text) => text && /(^|[\s,])(0\.0\.0\.0|::)([\s,]|$)/.test(text));
}

/** Their advice, to use nodevip.io/extra-ips, does not work for DHCP. */
const BESIDE_THE_POINT: readonly Reason[] = ['ValueReplaced', 'LoadBalancerIPIgnored'];

/** The decision's warnings about a Service that gets `value`, with these added. */
export function withMistakes(
  warnings: readonly Notice[],
  service: Service,
  policy: Policy,
  value: string,
): Notice[] {
  const all = [...warnings, ...familyMissing(service, value)];
  if (!isForKubeVip(policy)) return all;
  if (isIgnored(service))
    all.push(notice('IgnoredByKubeVip', `${KUBE_VIP_IGNORE} is "true", so nothing announces the addresses`));
  if (hasLeaseAndLocalPolicy(service))
    all.push(
      notice(
        'LeaseWithLocalPolicy',
        `kube-vip refuses ${KUBE_VIP_LEASE} with externalTrafficPolicy Local; use Cluster`,
      ),
    );
  for (const { key, text } of ignoredPins(service, value))
    all.push(
      notice(
        'PinIgnored',
        `kube-vip does not read ${key}, so it will not announce ${quote(text)}; put that in ${EXTRA_IPS}`,
      ),
    );
  all.push(...egressAmbiguous(service, value));
  if (!asksForDhcp(service, policy, value)) return all;
  const dhcp = notice(
    'DhcpReplaced',
    "it asks for DHCP, and gets the Nodes' addresses instead; for DHCP, opt it out",
  );
  return [dhcp, ...all.filter(({ reason }) => !BESIDE_THE_POINT.includes(reason))];
}
