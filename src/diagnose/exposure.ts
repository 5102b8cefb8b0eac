// Whether a stranger can reach a Service, and by which way.
import { parseCidr } from '../model/address.ts';
import { isPrivateRange } from '../model/private.ts';
import { splitList } from '../model/text.ts';
import type { Assessment } from './assessment.ts';
import { insideOf, isPublic, placesOf } from './networks.ts';
import type { Snapshot } from './snapshot.ts';

/** Part of `-o json`. */
export interface Exposure {
  /** Such as "80/TCP". */
  ports: readonly string[];
  /** Those of its addresses that the internet can reach. */
  public: readonly string[];
  /** Its NodePorts, if any Node has a public address. Source ranges do not apply to them. */
  publicNodePorts: readonly string[];
  /** Public addresses that it does not list, but that a router may forward to one that it does. */
  publicByNat: readonly string[];
  /** The only clients that `public` and `publicByNat` answer. Empty unless `direct` holds all of those to them. */
  onlyFrom: readonly string[];
}

/** kube-vip announces the annotation, and may not have written the status yet. */
export const addressesOf = ({ stored, announced }: Assessment['summary']): string[] => [
  ...new Set([...splitList(stored ?? ''), ...announced]),
];

export const isExposed = (exposure: Exposure): boolean =>
  exposure.public.length + exposure.publicNodePorts.length + exposure.publicByNat.length > 0;

export function exposureReader({ cluster }: Snapshot): (assessment: Assessment) => Exposure {
  const places = [...placesOf(cluster?.nodes.nodes ?? [])].filter(([address]) => isPublic(address));
  const outsideOf = new Map(
    places
      .filter(([, { kind }]) => kind === 'elsewhere')
      .flatMap(([address, { nodes }]) => nodes.flatMap(insideOf).map((inside) => [inside, address] as const)),
  );
  // A thousand Services may share a thousand addresses.
  const known = new Map<string, boolean>();
  const isKnownPublic = (text: string): boolean => {
    if (!known.has(text)) known.set(text, isPublic(text));
    return known.get(text) === true;
  };
  return ({ service, stored, summary }) => {
    const addresses = service === stored ? addressesOf(summary) : splitList(summary.wanted ?? '');
    const ranges = service.sourceRanges.flatMap((text) => parseCidr(text.trim()) ?? []);
    // `direct` closes it once it is applied.
    const willBeClosed = service !== stored && service.direct.exposure.isPrivate;
    const admitsStrangers = !willBeClosed && (ranges.length === 0 || !ranges.every(isPrivateRange));
    const forwarded = new Set(
      admitsStrangers ? addresses.flatMap((address) => outsideOf.get(address) ?? []) : [],
    );
    const open = addresses.filter(isKnownPublic);
    const publicByNat = [...forwarded].filter((address) => !addresses.includes(address));
    // Only `direct` makes the annotation's ranges count, and only once it has written the field.
    const {
      ranges: { families, isLimit },
      due,
    } = service.direct.exposure;
    const isLimited = (text: string): boolean => families.includes(text.includes(':') ? 'IPv6' : 'IPv4');
    const hasLimit =
      isLimit &&
      (service !== stored || due !== 'spec') &&
      ranges.every(({ bits }) => bits > 0) &&
      [...open, ...publicByNat].every(isLimited);
    return {
      ports: service.ports,
      public: open,
      publicNodePorts: places.length > 0 && !willBeClosed ? service.nodePorts : [],
      publicByNat,
      onlyFrom: hasLimit ? service.sourceRanges.map((text) => text.trim()) : [],
    };
  };
}
