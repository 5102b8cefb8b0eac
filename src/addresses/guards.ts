// Whether a single address may be listed.
import { contains, parseAddress, unusableKind, type Address, type Family } from '../model/address.ts';
import type { Policy } from '../model/policy.ts';
import type { AddressReason } from '../model/reasons.ts';
import type { LeftOut } from './left-out.ts';
import type { Candidate } from './inputs.ts';

/** The text completes "left out: ...". */
export type Objection = readonly [AddressReason, string];

/** What a way of delivering must never list, beyond what the settings rule out. */
export type Guard = (canonicalAddress: string) => Objection | undefined;

export interface Guards {
  policy: Policy;
  guard: Guard;
}

function objection(address: Address, { policy, guard }: Guards): Objection | undefined {
  const kind = unusableKind(address);
  if (kind) return ['UnusableAddress', `${kind} addresses cannot be announced`];
  const denied = policy.denyCidrs.find((cidr) => contains(cidr, address));
  if (denied) return ['DeniedAddress', `${denied.text} is denied`];
  if (policy.allowCidrs.length > 0 && !policy.allowCidrs.some((cidr) => contains(cidr, address))) {
    return ['AddressNotAllowed', 'it is outside the allowed ranges'];
  }
  return guard(address.text);
}

export function isLeftOut(verdict: Address | LeftOut): verdict is LeftOut {
  return 'reason' in verdict;
}

export function screen({ text, source }: Candidate, guards: Guards): Address | LeftOut {
  const address = parseAddress(text.trim());
  if (!address)
    return { reason: 'InvalidAddress', address: text, source, why: 'it is not a plain IP address' };
  const [reason, why = ''] = objection(address, guards) ?? [];
  return reason ? { reason, address: address.text, family: address.family, source, why } : address;
}

/** The family comes before other objections: they do not matter to a Service that lacks it. */
export function forFamilies(
  verdict: Address | LeftOut,
  source: string,
  families: readonly Family[],
): Address | LeftOut {
  const { family } = verdict;
  if (!family || families.includes(family)) return verdict;
  const address = isLeftOut(verdict) ? verdict.address : verdict.text;
  return { reason: 'OtherFamily', address, family, source, why: `the Service is not ${family}` };
}
