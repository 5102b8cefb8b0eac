// What cannot be judged from here.
import { insideOf, isPublic, type Place } from '../diagnose/networks.ts';
import type { ListedService } from '../diagnose/snapshot.ts';
import { contains, parseAddress, parseCidr, unusableKind, type Address } from '../model/address.ts';
import { portsInUse } from '../model/listening.ts';
import type { Reason } from '../model/reasons.ts';
import type { Target } from './targets.ts';
import { isOnLink, type Vantage } from './vantage.ts';

export interface Setting {
  vantage: Vantage;
  /** This machine's address on the way to the target. Undefined without a route. */
  source: Address | undefined;
  place: Place | undefined;
  services: readonly ListedService[];
}

function isBehindSameRouter({ vantage, place }: Setting): boolean {
  if (place?.kind !== 'elsewhere' && place?.kind !== 'unknown') return false;
  return place.nodes
    .flatMap(insideOf)
    .flatMap((text) => parseAddress(text) ?? [])
    .some((address) => !isPublic(address.text) && isOnLink(vantage, address));
}

function isShared({ service, address, port, protocol }: Target, { place, services }: Setting): boolean {
  const hasIt = ({ ports, ingress, externalIps }: ListedService): boolean =>
    ports.includes(`${port}/${protocol}`) &&
    (ingress.includes(address.text) || externalIps.includes(address.text));
  if (services.some((other) => other !== service && hasIt(other))) return true;
  if (service.nodePorts.includes(`${port}/${protocol}`)) return false;
  return (place?.nodes ?? []).some(({ report }) =>
    portsInUse(report?.listening ?? [], address)(protocol, port),
  );
}

/** Why no reply would prove anything, so that no connection is made. */
export function whyPointless(target: Target, setting: Setting): Reason | undefined {
  const { address, protocol, expected } = target;
  const { vantage, source } = setting;
  // Such as 169.254.169.254. Whoever wrote that into a status must not steer our connections.
  if (unusableKind(address)) return 'UnusableAddress';
  if (protocol !== 'TCP') return 'NotTCP';
  if (vantage.inside || source?.text === address.text) return 'OnNode';
  // Hardly any network translates IPv6.
  if (!source || (address.family === 'IPv6' && isPublic(address.text) && !isPublic(source.text)))
    return 'NoRoute';
  if (expected === 'open') return undefined;
  if (isShared(target, setting)) return 'PortShared';
  return isBehindSameRouter(setting) ? 'SameLAN' : undefined;
}

function isAdmitted({ service, address }: Target, { source }: Setting): boolean {
  const ranges = service.sourceRanges.flatMap((text) => parseCidr(text.trim()) ?? []);
  if (ranges.length === 0 || !source) return true;
  // On the way from a private address to a public one, a router changes the source to one that we do not know.
  const isKnown = isPublic(source.text) || !isPublic(address.text);
  return ranges.some((range) => contains(range, source) && (isKnown || range.bits === 0));
}

/** Why it is no fault that a port which should be open did not answer. `isReached` if another of the address did. */
export function whyExcused(target: Target, setting: Setting, isReached: boolean): Reason | undefined {
  const { address } = target;
  if (!isPublic(address.text) && !isOnLink(setting.vantage, address) && !isReached) return 'NoRoute';
  if (!isAdmitted(target, setting)) return 'SourceRanges';
  return isBehindSameRouter(setting) ? 'SameLAN' : undefined;
}
