// Which of one Node's addresses answer a query.
import { canonicalTexts, parseAddress } from '../model/address.ts';
import type { Node } from '../model/node.ts';
import { isPrivate } from '../model/private.ts';
import type { NodeReason } from '../model/reasons.ts';
import type { NodeQuery } from './inputs.ts';

const union = (...lists: (readonly string[])[]): string[] => [...new Set(lists.flat())];

export function isPrivateText(text: string): boolean {
  const address = parseAddress(text.trim());
  return address !== undefined && isPrivate(address);
}

/** Its agent found the address on no interface, or a person said that a proxy has it. */
function isElsewhere({ checked, onHost, isProxied }: Node, text: string): boolean {
  return (isProxied === true || checked.includes(text)) && !onHost.own.includes(text);
}

/** Packets for one of its external addresses arrive at another. */
export function isBehindNat(node: Node): boolean {
  return canonicalTexts(node.externalIps).some((text) => isElsewhere(node, text));
}

/** Where packets arrive on a Node that is behind NAT. */
export function arrivalIps({ internalIps, report, isProxied }: Node): readonly string[] {
  // The InternalIP may be a mesh VPN's, which the router knows nothing of. A public uplink is behind no router.
  const uplink = isProxied ? undefined : report?.uplink;
  return uplink && isPrivateText(uplink) ? union(internalIps, [uplink]) : internalIps;
}

function automatic(node: Node, isIpv6: boolean): readonly string[] {
  const ofFamily = (texts: readonly string[]): string[] =>
    texts.filter((text) => text.includes(':') === isIpv6);
  const external = ofFamily(node.externalIps);
  if (external.length === 0) return ofFamily(node.internalIps);
  const isTranslated = canonicalTexts(external).some((text) => isElsewhere(node, text));
  return isTranslated ? union(external, ofFamily(arrivalIps(node))) : external;
}

/** A pin outranks the kind, unless that is `private`. A public address comes with the one that it arrives at. */
function pinned(node: Node, { kind }: NodeQuery, pins: readonly string[]): readonly string[] {
  const found = union(canonicalTexts(node.externalIps), node.internalIps).filter((text) =>
    pins.includes(text),
  );
  if (kind === 'private') return found.filter(isPrivateText);
  const isOnHost = (text: string): boolean => [...node.internalIps, ...node.onHost.own].includes(text);
  const translated = found.filter((text) => !isOnHost(text) && (kind === 'both' || isElsewhere(node, text)));
  const isOfTheirFamily = (text: string): boolean =>
    translated.some((other) => other.includes(':') === text.includes(':'));
  return union(found, arrivalIps(node).filter(isOfTheirFamily));
}

export function offered(node: Node, query: NodeQuery): readonly string[] {
  const [{ externalIps, internalIps }, { kind = 'external', pins }] = [node, query];
  if (pins) return pinned(node, query, pins);
  if (kind === 'external') return externalIps;
  if (kind === 'private') return union(externalIps, internalIps).filter(isPrivateText);
  if (kind === 'auto') return [...automatic(node, false), ...automatic(node, true)];
  return kind === 'internal' || externalIps.length === 0 ? internalIps : union(externalIps, arrivalIps(node));
}

export function whyNoneOffered({ kind, pins }: NodeQuery): NodeReason {
  if (pins) return 'NodeNotPinned';
  return kind === 'private' ? 'NoPrivateIP' : 'NoExternalIP';
}
