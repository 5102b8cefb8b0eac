// What the host knows of its own public address. That outranks whatever a source sees.
import { contains, type Family } from '../../model/address.ts';
import type { HostAddress } from '../host.ts';
import type { DefaultRoute } from '../routes.ts';
import { nonPublicKind } from './public.ts';

export interface Known {
  family: Family;
  own: readonly HostAddress[];
  defaults: readonly DefaultRoute[];
  /** The Node's external addresses of this family. */
  external: readonly string[];
  /** What was discovered last. */
  last: string | undefined;
}

/** A router that renumbers deprecates the old prefix, but cannot recall a DHCPv6 lease from it. */
function isInOldPrefix({ address }: HostAddress, own: Known['own']): boolean {
  const covering = own.filter(
    (entry) =>
      entry.expires &&
      !entry.isTemporary &&
      entry.prefixLength <= 64 &&
      contains({ text: '', network: entry.address, bits: entry.prefixLength }, address),
  );
  return covering.length > 0 && covering.every(({ isDeprecated }) => isDeprecated);
}

/** The public addresses that the host can be expected to keep. */
function lasting({ family, own }: Known): HostAddress[] {
  const usable = own
    .filter(({ isWorking, isDeprecated, isTemporary }) => isWorking && !isDeprecated && !isTemporary)
    .filter(({ address }) => address.family === family && !nonPublicKind(address));
  const current = family === 'IPv6' ? usable.filter((entry) => !isInOldPrefix(entry, own)) : usable;
  return current.length > 0 ? current : usable;
}

const textsOf = (entries: HostAddress[]): string[] => entries.map(({ address }) => address.text);

function choose(texts: string[], { last, external }: Known): string | undefined {
  return [last, ...external].find((text) => text && texts.includes(text)) ?? texts[0];
}

function onUplinks(entries: HostAddress[], { family, defaults }: Known): HostAddress[] {
  const uplinks = defaults.filter((route) => route.family === family && route.table === 'main');
  return entries.filter(({ device }) => uplinks.some((route) => route.device === device));
}

export function publicOnHost(known: Known): string | undefined {
  const entries = lasting(known);
  return choose(textsOf([...onUplinks(entries, known), ...entries]), known);
}

/** The host's address that stands in for `seen`, if any does. The question was sent `from` an address of the host. */
export function outranking(seen: string, from: string | undefined, known: Known): string | undefined {
  const entries = lasting(known);
  const texts = textsOf(entries);
  const stated = texts.filter((text) => known.external.includes(text));
  if (stated.length > 0) {
    const best = choose(texts, known);
    return best === seen ? undefined : best;
  }
  // Asked from a lasting address, the server saw that or the NAT in front of it. Otherwise it saw a VPN's exit, or an
  // address that is on its way out.
  if (!from || texts.includes(seen) || texts.includes(from)) return undefined;
  return choose(textsOf(onUplinks(entries, known)), known);
}
