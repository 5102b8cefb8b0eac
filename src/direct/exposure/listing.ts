// Which of a Service's addresses its own status lists, and which its companion's.
import type { AddressList } from '../../addresses/choose.ts';
import type { NodeView } from '../../addresses/node-view.ts';
import { isPrivateText } from '../../addresses/offered.ts';
import { keyOf } from '../../model/names.ts';
import { notice, type Notice } from '../../model/reasons.ts';
import { fitList } from '../../model/text.ts';
import type { DirectCluster } from '../plan/cluster.ts';
import type { DesiredAddresses } from '../plan/desired.ts';
import { ownersIn } from '../plan/owners.ts';
import { conditionOf, type DirectService } from '../plan/service.ts';

export interface Listing {
  /** The companion's. While an address moves, both statuses have it. */
  unlisted: readonly string[];
  /** Whether it should have a companion, even if it cannot. */
  hasSecondary: boolean;
  /** Those of its own that are a proxy's. */
  proxied: readonly string[];
}

interface Granted {
  addresses: readonly string[];
  notices: readonly Notice[];
  desired?: DesiredAddresses;
}

const NONE: readonly string[] = [];
const familyOf = (text: string): string => (text.includes(':') ? 'IPv6' : 'IPv4');

/** The Nodes' private addresses that a public one stands for: one of the same family, or of the same Node. */
function secondary(
  addresses: readonly string[],
  { inputs, onlyOwn }: AddressList,
  unlisted: readonly string[],
  nodes: NodeView,
): readonly string[] {
  const { kind, pins } = inputs.nodeQuery;
  if (kind === 'both' || (kind !== 'auto' && !pins)) return NONE;
  const ofNodes = addresses.filter((text) => !onlyOwn.has(text));
  const publicOnes = ofNodes.filter((text) => !isPrivateText(text));
  if (publicOnes.length === 0 || publicOnes.length === ofNodes.length) return NONE;
  const families = new Set(publicOnes.map(familyOf));
  const hasPublic = (text: string): boolean =>
    ownersIn(nodes)
      .get(text)
      ?.externalIps.some((external) => publicOnes.includes(external)) ?? unlisted.includes(text);
  return ofNodes.filter(
    (text) =>
      isPrivateText(text) && !pins?.includes(text) && (families.has(familyOf(text)) || hasPublic(text)),
  );
}

/** Why it can have no companion. Only the controller knows of a refusal, and others read its word. */
function obstacleOf(service: DirectService, cluster: DirectCluster): string | undefined {
  if (!service.routing) return 'it has no selector for a companion Service to share';
  const known = cluster.pairs.obstacles.get(keyOf(service));
  if (known !== undefined) return known ?? undefined;
  const { reason, message = '' } = conditionOf(service) ?? {};
  return reason === 'PrivateAddressListed' && !cluster.pairs.companionOf(service)
    ? /, as (.*)/.exec(message)?.[1]
    : undefined;
}

function proxiedOf(
  { proxied }: DirectService,
  addresses: readonly string[],
  nodes: NodeView,
): readonly string[] {
  const found = addresses.filter((text) => {
    const node = ownersIn(nodes).get(text);
    return node
      ? node.isProxied && !node.internalIps.includes(text) && !node.onHost.own.includes(text)
      : proxied.includes(text);
  });
  return found.length > 0 ? found : NONE;
}

/** A Gateway keeps only the first 16. */
const publicFirst = (addresses: readonly string[]): string[] => [
  ...addresses.filter((text) => !isPrivateText(text)),
  ...addresses.filter(isPrivateText),
];

/** Shares out the addresses that `service`, as stored, was granted. */
export function listingOf(
  service: DirectService,
  { addresses: granted, notices, desired }: Granted,
  cluster: DirectCluster,
): Listing & Pick<Granted, 'addresses' | 'notices'> {
  const [own, its] = [service.ingress, cluster.pairs.companionOf(service)?.ingress ?? NONE];
  const result = (
    addresses: readonly string[],
    unlisted: readonly string[],
    hasSecondary: boolean,
    more: Notice[] = [],
  ): ReturnType<typeof listingOf> => ({
    addresses,
    unlisted,
    hasSecondary,
    proxied: proxiedOf(service, addresses, cluster.nodes),
    notices: [...notices, ...more],
  });
  // The Nodes were not asked, so addresses only go.
  if (!desired?.list.inputs.nodeQuery.kind) {
    const stays = (text: string): boolean => granted.includes(text);
    const kept = own.filter(stays);
    return result(kept, service.outOfScope || kept.length === 0 ? NONE : its.filter(stays), false);
  }

  const hidden = secondary(granted, desired.list, its, cluster.nodes);
  const obstacle = hidden.length > 0 ? obstacleOf(service, cluster) : undefined;
  if (obstacle !== undefined) {
    const told = notice(
      'PrivateAddressListed',
      `the status also lists ${fitList(hidden, 20)}, as ${obstacle}`,
    );
    return result(publicFirst(granted), NONE, true, [told]);
  }
  // An address leaves one status only when the other has it, so that no request is lost.
  const isListed = (text: string): boolean =>
    !hidden.includes(text) || (own.includes(text) && !its.includes(text));
  const isUnlisted = (text: string): boolean =>
    hidden.includes(text) || (its.includes(text) && !own.includes(text));
  return result(publicFirst(granted.filter(isListed)), granted.filter(isUnlisted), hidden.length > 0);
}
