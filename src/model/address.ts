import { isIP, isIPv4 } from 'node:net';
import ipaddr from 'ipaddr.js';
import { splitList } from './text.ts';

export type Family = 'IPv4' | 'IPv6';

export interface Address {
  /** Canonical: equal addresses have equal text. */
  text: string;
  family: Family;
  /** Sorts as text into numeric order, IPv4 first. */
  order: string;
  ip: ipaddr.IPv4 | ipaddr.IPv6;
}

export interface Cidr {
  text: string;
  network: Address;
  bits: number;
}

function describe(ip: ipaddr.IPv4 | ipaddr.IPv6): Address {
  const order = String.fromCharCode(...ip.toByteArray());
  return ip instanceof ipaddr.IPv6
    ? { text: ip.toRFC5952String(), family: 'IPv6', order: `6${order}`, ip }
    : { text: ip.toString(), family: 'IPv4', order: `4${order}`, ip };
}

/**
 * Reads a plain IP, and nothing that programs disagree about: no leading zeros, no zone, and no IPv4 address
 * inside an IPv6 one, which kube-vip would bind as IPv4.
 */
export function parseAddress(text: string): Address | undefined {
  const version = isIP(text);
  if (version === 4) return describe(new ipaddr.IPv4(text.split('.').map(Number)));
  if (version !== 6 || /[%.]/.test(text)) return undefined;
  const ip = ipaddr.IPv6.parse(text);
  return ip.isIPv4MappedAddress() ? undefined : describe(ip);
}

/** How `parseAddress` would spell it, spaces aside. IPv4 has only one spelling, and so needs no parsing. */
export function canonicalText(text: string): string | undefined {
  const bare = text.trim();
  return isIPv4(bare) ? bare : parseAddress(bare)?.text;
}

/** Without those that are no address. */
export const canonicalTexts = (texts: readonly string[]): string[] =>
  texts.map(canonicalText).filter((text) => text !== undefined);

/** The items of a typed list of addresses. A range of one, such as `A/32`, is that address. */
export function splitAddresses(text: string): string[] {
  return splitList(text).map((item) => item.replace(item.includes(':') ? /\/128$/ : /\/32$/, ''));
}

/** The address that a sloppy spelling stands for. For guards, where reading too much is the safe mistake. */
export function intendedAddress(text: string): Address | undefined {
  const bare = text.trim().replace(/[%/].*/s, '');
  const decimal = bare.includes(':') ? bare : bare.replaceAll(/\b0+(?=\d)/g, '');
  return isIP(decimal) ? describe(ipaddr.process(decimal)) : undefined;
}

const UNUSABLE: Partial<Record<string, string>> = {
  unspecified: 'unspecified',
  loopback: 'loopback',
  linkLocal: 'link-local',
  multicast: 'multicast',
  broadcast: 'broadcast',
};

/** The kind of an address that no client could reach a Service on. */
export function unusableKind({ ip }: Address): string | undefined {
  return UNUSABLE[ip.range()];
}

/** A bare address counts as a range of one. */
export function parseCidr(text: string): Cidr | undefined {
  const [, host = '', length] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const network = parseAddress(host);
  if (!network) return undefined;
  const width = network.family === 'IPv4' ? 32 : 128;
  const bits = length === undefined ? width : Number(length);
  return bits <= width ? { text: `${network.text}/${bits}`, network, bits } : undefined;
}

export function contains({ network, bits }: Cidr, address: Address): boolean {
  return network.family === address.family && address.ip.match(network.ip, bits);
}

export function sortedUnique(addresses: readonly Address[]): Address[] {
  return addresses
    .toSorted((a, b) => (a.order < b.order ? -1 : Number(a.order > b.order)))
    .filter((address, index, sorted) => address.order !== sorted[index - 1]?.order);
}

export function joinAddresses(addresses: readonly Address[]): string {
  return addresses.map(({ text }) => text).join(',');
}

/** Whether `value` lists exactly the addresses of the canonical list, in any order and with nothing else. */
export function isReordering(value: string, canonical: string): boolean {
  if (value === canonical) return true;
  return (
    value.length === canonical.length &&
    String(value.split(',').sort()) === String(canonical.split(',').sort())
  );
}
