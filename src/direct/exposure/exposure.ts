// What a Service's spec says about who can reach it, cut down to what plans need.
import type { V1Service } from '@kubernetes/client-node';
import { isPrivateText } from '../../addresses/offered.ts';
import { notice, type Notice } from '../../model/reasons.ts';
import { lookup, type StringMap } from '../../model/string-map.ts';
import { quote } from '../../model/text.ts';
import { ADDRESSES, directName, type DirectPolicy } from '../plan/policy.ts';
import { planFill, type FillPlan } from './fill.ts';
import { pinsOf, type Pin } from './pins.ts';
import { readRanges, type SourceRanges } from './ranges.ts';

export interface Exposure {
  /** It is meant to be, by its annotation or the install's default. */
  isPrivate: boolean;
  pins: readonly Pin[];
  /** As they are once we have filled them in. */
  ranges: SourceRanges;
  /** One that lets clients past the ranges, and that the user chose. */
  keptNodePort: number | undefined;
  hasExternalIps: boolean;
  /** The write that is due: one that changes the spec, or only our record of it. */
  due: 'spec' | 'record' | undefined;
}

/** Shared by most Services. */
export const PLAIN: Exposure = {
  isPrivate: false,
  pins: [],
  ranges: readRanges(),
  keptNodePort: undefined,
  hasExternalIps: false,
  due: undefined,
};

/** Apart from the status's, so that its entry in `managedFields` can be told from that one. */
export const fillManager = (policy: DirectPolicy): string => `${directName(policy)}-fill`;

export const typedKind = (annotations: StringMap | undefined, policy: DirectPolicy): string =>
  lookup(annotations, ADDRESSES)?.trim() || policy.addresses;

const isMeantPrivate = ({ metadata }: V1Service, policy: DirectPolicy): boolean =>
  typedKind(metadata?.annotations, policy).toLowerCase() === 'private';

export const fillOf = (raw: V1Service, policy: DirectPolicy): FillPlan =>
  planFill(raw, isMeantPrivate(raw, policy), fillManager(policy));

export function slimExposure(raw: V1Service, policy: DirectPolicy): Exposure {
  const [isPrivate, pins] = [isMeantPrivate(raw, policy), pinsOf(raw, policy)];
  const { patch, ranges, keptNodePort } = fillOf(raw, policy);
  if (!isPrivate && pins.length === 0 && !ranges && !patch) return PLAIN;
  const changesSpec = Object.values(patch?.spec ?? {}).some((value) => value !== undefined);
  return {
    isPrivate,
    pins,
    ranges: readRanges(ranges),
    keptNodePort,
    hasExternalIps: Boolean(raw.spec?.externalIPs?.length),
    due: patch && (changesSpec ? 'spec' : 'record'),
  };
}

/** What lets a client past the source ranges. */
function bypass({ keptNodePort, hasExternalIps }: Exposure): string | undefined {
  if (keptNodePort) return `its NodePort ${keptNodePort} answers every client`;
  return hasExternalIps ? 'its spec.externalIPs answer every client' : undefined;
}

/** Why a private Service can have no address. Empty while only our own write is missing, and undefined if it can. */
export function whyNotPrivate(exposure: Exposure): Notice[] | undefined {
  if (!exposure.isPrivate) return undefined;
  const { publicRange } = exposure.ranges;
  const leak = publicRange
    ? `its source range ${quote(publicRange)} lets in public clients`
    : bypass(exposure);
  if (leak) return [notice('NotPrivate', `it is meant to be private, but ${leak}, so nothing is published`)];
  return exposure.due === 'spec' ? [] : undefined;
}

/** What remains of addresses that are otherwise left alone, as in a pause. */
export function keptPrivate(exposure: Exposure, published: readonly string[]): readonly string[] {
  if (!exposure.isPrivate) return published;
  return whyNotPrivate(exposure) ? [] : published.filter(isPrivateText);
}

export function withheldNotices(exposure: Exposure, published: readonly string[]): Notice[] {
  if (keptPrivate(exposure, published).length === published.length) return [];
  return [
    notice(
      'NotPrivate',
      'it is meant to be private, so it loses the addresses that public clients could reach',
    ),
  ];
}

export function bypassNotices(exposure: Exposure): Notice[] {
  const leak = exposure.ranges.isLimit && bypass(exposure);
  return leak ? [notice('SourceRangesBypassed', `${leak}, whatever loadBalancerSourceRanges says`)] : [];
}
