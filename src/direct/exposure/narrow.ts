// How `private`, pins and source ranges narrow what a Service asks of the Nodes.
import { DEFAULT_GATEWAY, type Candidate, type Inputs } from '../../addresses/inputs.ts';
import type { NodeView } from '../../addresses/node-view.ts';
import { isPrivateText } from '../../addresses/offered.ts';
import { contains, intendedAddress, parseAddress, type Address } from '../../model/address.ts';
import { notice, type Notice } from '../../model/reasons.ts';
import { quote } from '../../model/text.ts';
import { ownersIn } from '../plan/owners.ts';
import type { DirectPolicy } from '../plan/policy.ts';
import { bypassNotices, type Exposure } from './exposure.ts';
import type { Pin } from './pins.ts';

export interface Narrowed extends Inputs {
  /** Of the published addresses, those that may stay through an outage. */
  mayStay: (published: readonly string[]) => readonly string[];
  notices: Notice[];
}

/** Such an address would answer every client. */
function withoutUnlimitedFamilies(narrowed: Narrowed, { ranges }: Exposure): Narrowed {
  const { nodeQuery, notices } = narrowed;
  const open = nodeQuery.families.filter((family) => !ranges.families.includes(family));
  if (!ranges.isLimit || open.length === 0) return narrowed;
  const message = `loadBalancerSourceRanges has no ${open[0]} range, so it gets no ${open[0]} address`;
  return {
    ...narrowed,
    nodeQuery: { ...nodeQuery, families: nodeQuery.families.filter((family) => !open.includes(family)) },
    notices: [...notices, notice('NoSourceRange', message)],
  };
}

function onlyPrivate({ nodeQuery, candidates, mayStay, notices }: Narrowed): Narrowed {
  const isPublic = ({ text }: Candidate): boolean =>
    parseAddress(text.trim()) !== undefined && !isPrivateText(text);
  const refused = candidates.find((candidate) => isPublic(candidate) && candidate.source !== DEFAULT_GATEWAY);
  const told = refused
    ? [notice('PublicAddressRefused', `left out ${quote(refused.text)} of ${refused.source}`)]
    : [];
  return {
    nodeQuery: { ...nodeQuery, kind: 'private' },
    candidates: candidates.filter((candidate) => !isPublic(candidate)),
    mayStay: (published) => mayStay(published).filter(isPrivateText),
    notices: [...notices, ...told],
  };
}

const addressOf = ({ text }: Pin): Address | undefined => parseAddress(text);
const textsOf = (pins: readonly Pin[]): string[] =>
  [...new Set(pins.flatMap((pin) => addressOf(pin)?.text ?? []))].sort();

function unmetNotice([first, ...others]: readonly { pin: Pin; why: string }[], result: string): Notice[] {
  if (!first) return [];
  const likewise = others.length > 0 ? ` (likewise ${others.length} more)` : '';
  const { pin, why } = first;
  return [notice('PinNotMet', `${pin.source} asks for ${quote(pin.text)}, but ${why}${likewise}${result}`)];
}

function pinnedTo(narrowed: Narrowed, pins: readonly Pin[], nodes: NodeView, policy: DirectPolicy): Narrowed {
  const isOnNode = ({ text }: Address): boolean => ownersIn(nodes).has(text);
  const isExtra = (address: Address): boolean =>
    !isOnNode(address) && policy.extraCidrs.some((cidr) => contains(cidr, address));
  const nodeQuery = { ...narrowed.nodeQuery, pins: textsOf(pins) };
  const given = new Set(nodes.select(nodeQuery).addresses.map(({ text }) => text));
  const whyUnmet = (address: Address | undefined): string | undefined => {
    if (!address) return 'that is not a plain IP address';
    if (nodeQuery.kind === 'private' && !isPrivateText(address.text)) return 'the Service is private';
    if (given.has(address.text) || isExtra(address)) return undefined;
    return isOnNode(address) ? 'its Node does not serve the Service there' : 'no selected Node has it';
  };
  const unmet = pins.flatMap((pin) => {
    const why = whyUnmet(addressOf(pin));
    return why ? { pin, why } : [];
  });

  const known = pins
    .flatMap((pin) => addressOf(pin) ?? [])
    .filter((address) => isOnNode(address) || isExtra(address));
  const isForTheLan = ({ text }: Pin): boolean => isPrivateText(intendedAddress(text)?.text ?? '');
  if (known.length === 0 && pins.some(isForTheLan))
    return onlyPrivate({
      ...narrowed,
      notices: [...unmetNotice(unmet, ', so it gets private addresses only'), ...narrowed.notices],
    });

  const extras = pins.filter((pin) =>
    [addressOf(pin)].some((address) => address && isExtra(address) && !whyUnmet(address)),
  );
  const isPinned = (text: string): boolean => nodeQuery.pins.includes(text);
  return {
    nodeQuery,
    candidates: [...extras, ...narrowed.candidates.filter(({ source }) => source !== DEFAULT_GATEWAY)],
    mayStay: (published) => published.filter(isPinned),
    notices: [...unmetNotice(unmet, ''), ...narrowed.notices],
  };
}

export function narrow(asked: Inputs, exposure: Exposure, nodes: NodeView, policy: DirectPolicy): Narrowed {
  const whole = {
    ...asked,
    mayStay: (published: readonly string[]) => published,
    notices: bypassNotices(exposure),
  };
  const limited = withoutUnlimitedFamilies(whole, exposure);
  const { pins, isPrivate } = exposure;
  const kept = isPrivate ? onlyPrivate(limited) : limited;
  if (pins.length === 0) return kept;
  const pinned = pinnedTo(kept, pins, nodes, policy);
  return { ...pinned, mayStay: (published) => pinned.mayStay(kept.mayStay(published)) };
}
