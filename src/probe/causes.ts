// Why a port that should be open did not answer, from what the cluster knows. The likeliest comes first.
import { objectOf, problem, type Finding } from '../diagnose/finding.ts';
import { insideOf, isPublic, type Place } from '../diagnose/networks.ts';
import type { Snapshot } from '../diagnose/snapshot.ts';
import { keyOf } from '../model/names.ts';
import type { Reason } from '../model/reasons.ts';
import { fitList, LIST_ROOM } from '../model/text.ts';
import type { Reply } from './connect.ts';
import type { Target } from './targets.ts';

export interface Facts {
  snapshot: Snapshot;
  place: Place | undefined;
  /** What `status` would say of the Service. */
  findings: readonly Finding[];
  isForKubeVip: boolean;
  /** The same port answered on another address, so the pods are well. */
  answersElsewhere: boolean;
}

/** Of all that `status` can say of a Service, what keeps traffic from an address that it has. */
const BLOCKING: readonly string[] = [
  'IgnoredByKubeVip',
  'LeaseWithLocalPolicy',
  'NotAnnounced',
  'AddressLost',
  'AddressDuplicated',
  'NoPodOnLeader',
  'SharingRefused',
  'NatNotServed',
  'NotForwarded',
  'StatusContested',
  'StatusStale',
  'Stale',
];

const endpointOf = ({ service, address, port, protocol }: Target): string =>
  `Service ${keyOf(service)} on ${address.family === 'IPv6' ? `[${address.text}]` : address.text}:${port}${protocol === 'TCP' ? '' : `/${protocol}`}`;

export const findingOn = (target: Target, reason: Reason, message: string): Finding => ({
  ...problem(reason, objectOf(target.service), message),
  object: endpointOf(target),
});

const namesOf = (place: Place): string =>
  `Node ${fitList(
    place.nodes.map(({ name }) => name),
    LIST_ROOM,
  )}`;

/** Those that hold wherever the client is. */
export function certainCauses(target: Target, { snapshot, place, findings }: Facts): Finding[] {
  const { withEndpoints } = snapshot.evidence;
  const slices = withEndpoints?.get(keyOf(target.service));
  if (withEndpoints && !slices) return [findingOn(target, 'NoEndpoints', 'it has no ready pod')];
  const known = findings.filter(({ reason }) => BLOCKING.includes(reason));
  if (!place || place.kind === 'announced') return known;
  if (place.nodes.every(({ isReady }) => !isReady))
    return [findingOn(target, 'NotReadyButListed', `${namesOf(place)} is not Ready`), ...known];
  return known;
}

function withoutLocalPod({ service }: Target, { snapshot, place }: Facts): string[] {
  const slices = snapshot.evidence.withEndpoints?.get(keyOf(service));
  if (service.externalTrafficPolicy !== 'Local' || !slices || !place) return [];
  const withPod = new Set(slices.flatMap(({ nodes }) => nodes));
  return place.nodes.map(({ name }) => name).filter((name) => !withPod.has(name));
}

function routerCause(target: Target, reply: Reply, place: Place, unfit: readonly string[]): Finding {
  const inside = place.nodes
    .filter(({ name, isReady }) => isReady && !unfit.includes(name))
    .flatMap(insideOf)
    .filter((text) => text.includes(':') === (target.address.family === 'IPv6'));
  const sign = reply === 'refused' ? 'the router or another machine refused' : 'nothing came back';
  const where = inside.length > 0 ? fitList(inside, LIST_ROOM) : namesOf(place);
  return findingOn(target, 'RouterNotForwarding', `${sign}; the port must be forwarded to ${where}`);
}

/** What lies between this machine and the node, where the cluster sees nothing. */
function pathCauses(target: Target, reply: Reply, facts: Facts): Finding[] {
  const { place, isForKubeVip, snapshot } = facts;
  const unfit = withoutLocalPod(target, facts);
  if (place && unfit.length === place.nodes.length)
    return [findingOn(target, 'NoLocalEndpoint', `the policy is Local, and no pod is on ${namesOf(place)}`)];
  const isOffNode = place ? place.kind === 'elsewhere' : snapshot.cluster !== undefined;
  if (isOffNode && (isForKubeVip || !place))
    return [findingOn(target, 'AddressUnannounced', 'no Node has it')];
  if (place && isOffNode && isPublic(target.address.text)) return [routerCause(target, reply, place, unfit)];
  return reply === 'unreachable' && place?.kind !== 'interface' && place?.kind !== 'announced'
    ? [findingOn(target, 'AddressUnannounced', 'the network knows nobody who has it')]
    : [];
}

export function likelyCauses(target: Target, reply: Reply, facts: Facts): Finding[] {
  const { place, answersElsewhere } = facts;
  const certain = certainCauses(target, facts);
  if (certain.length > 0) return certain;
  const pod = reply === 'refused' && !answersElsewhere ? [findingOn(target, 'PodRefuses', 'refused')] : [];
  const where = place ? `, on the way to ${namesOf(place)}` : '';
  return [...pathCauses(target, reply, facts), ...pod, findingOn(target, 'FirewallBlocks', reply + where)];
}
