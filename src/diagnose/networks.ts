// How packets for an address get to a Node, as far as the Nodes and their agents tell.
import { nonPublicKind } from '../agent/discovery/public.ts';
import { canonicalTexts, parseAddress, type Family } from '../model/address.ts';
import type { Node } from '../model/node.ts';

export function isPublic(text: string): boolean {
  const address = parseAddress(text.trim());
  return address !== undefined && !nonPublicKind(address);
}

export const externalOf = ({ externalIps }: Node): string[] => canonicalTexts(externalIps);

export const ownOf = ({ internalIps, report }: Node): string[] => [
  ...new Set([...internalIps, ...(report?.own ?? [])]),
];

export interface Place {
  /**
   * `announced`: kube-vip put it on the Nodes. `elsewhere`: it is their external address, and their agents find it on no
   * interface, as behind NAT. `unknown`: no agent has looked.
   */
  kind: 'interface' | 'announced' | 'elsewhere' | 'unknown';
  nodes: Node[];
}

/** By address. One that no Node has in any way is absent. */
export function placesOf(nodes: readonly Node[]): ReadonlyMap<string, Place> {
  const places = new Map<string, Place>();
  const add = (kind: Place['kind'], addressesOf: (node: Node) => readonly string[]): void => {
    for (const node of nodes)
      for (const address of addressesOf(node)) {
        const place = places.get(address) ?? { kind, nodes: [] };
        if (place.kind === kind) places.set(address, place).get(address)?.nodes.push(node);
      }
  };
  // The first kind that fits counts. A Node that is down keeps its last report, long after kube-vip has moved on.
  add('interface', ownOf);
  add('announced', ({ isReady, report }) => (isReady && report?.announced) || []);
  add('elsewhere', (node) => externalOf(node).filter((address) => node.checked.includes(address)));
  add('unknown', externalOf);
  return places;
}

/** Where a Node's public address is. */
export type Network = 'OnInterface' | 'BehindNAT' | 'Floating' | 'PrivateOnly' | 'Unknown';

export interface NetworkQuestion {
  places: ReadonlyMap<string, Place>;
  /** The cluster's primary one. A home has public IPv6 on every interface, which an IPv4 Service cannot use. */
  family: Family;
  /** From inside a host, an address that is yet to be announced looks like one behind NAT. */
  expectsFloating: boolean;
}

export const publicOf = (addresses: readonly string[], family: Family): string[] =>
  addresses.filter((text) => text.includes(':') === (family === 'IPv6') && isPublic(text));

export function networkOf(node: Node, { places, family, expectsFloating }: NetworkQuestion): Network {
  const external = publicOf(externalOf(node), family);
  const kinds = new Set(external.map((address) => places.get(address)?.kind));
  const hasOwn = publicOf(ownOf(node), family).length > 0;
  if (!node.report || kinds.has('unknown')) return 'Unknown';
  if (kinds.has('announced') || node.floatingIps?.some((address) => external.includes(address)))
    return 'Floating';
  if (!kinds.has('elsewhere')) return hasOwn ? 'OnInterface' : 'PrivateOnly';
  if (node.discovered.some(({ address }) => external.includes(address))) return 'BehindNAT';
  return expectsFloating || hasOwn ? 'Floating' : 'BehindNAT';
}

/** Where a router should send the Node's packets. */
export const insideOf = ({ internalIps, report }: Node): readonly string[] =>
  report?.uplink ? [report.uplink] : internalIps;
