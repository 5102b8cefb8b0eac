// What a Service must have to itself in order to be published on an address.
import type { NodeQuery } from '../../addresses/inputs.ts';
import type { NodeView } from '../../addresses/node-view.ts';
import { arrivalIps, isBehindNat, whyNoneOffered } from '../../addresses/offered.ts';
import { parseAddress, type Address, type Family } from '../../model/address.ts';
import { MultiMap } from '../../model/multi-map.ts';
import type { Node } from '../../model/node.ts';
import { slotOf } from './claim.ts';

export interface Target {
  address: Address;
  /** The Nodes that answer on it, each with the addresses at which its packets arrive there. None for an extra address. */
  hosts: readonly { node: Node; arrivals: readonly Address[] }[];
  slots: readonly string[];
  /** The address, those that it arrives at, and the slots: as the index of ports knows them. */
  places: readonly string[];
}

const parseAll = (texts: readonly string[]): Address[] =>
  texts.flatMap((text) => parseAddress(text.trim()) ?? []);
const internalOf = (node: Node): Address[] => parseAll([...node.internalIps, ...arrivalIps(node)]);
const nodesByView = new WeakMap<NodeView, MultiMap<string, Node>>();

/** Selected or not. */
function nodesAt(view: NodeView, address: string): Node[] {
  let index = nodesByView.get(view);
  if (!index) {
    nodesByView.set(view, (index = new MultiMap()));
    for (const node of view.nodes)
      for (const { text } of [...parseAll([...node.externalIps, ...node.onHost.own]), ...internalOf(node)])
        index.add(text, node);
  }
  return [...index.get(address)];
}

/** Whether a Node has it as an external or internal address, and not merely on an interface. */
export const isNodeAddress = (view: NodeView, address: string): boolean =>
  nodesAt(view, address).some((node) =>
    [...parseAll(node.externalIps), ...internalOf(node)].some(({ text }) => text === address),
  );

/** Behind one router, several Nodes have the same public address. Only those that serve the Service count. */
function hostsOf(
  view: NodeView,
  address: string,
  query: NodeQuery | undefined,
  claimed: readonly string[],
): Node[] {
  const all = nodesAt(view, address);
  if (all.length < 2) return all;
  const serving = query ? view.survey(query, all).flatMap(({ node, reason }) => (reason ? [] : node)) : [];
  return serving.length > 0
    ? serving
    : all.filter(({ name }) => claimed.some((slot) => slot.startsWith(`${name}/`)));
}

/** `query` is absent for a Service whose addresses are not being chosen. `claimed` are the slots that it has. */
export function targetOf(
  view: NodeView,
  address: Address,
  query: NodeQuery | undefined,
  claimed: readonly string[],
): Target {
  const isIt = ({ text }: Address): boolean => text === address.text;
  const slots: string[] = [];
  const hosts = hostsOf(view, address.text, query, claimed).map((node) => {
    const [isExternal, isInternal] = [parseAll(node.externalIps).some(isIt), internalOf(node).some(isIt)];
    // Without an agent, asking for both is how a person says that the Node is behind NAT.
    const isNat = node.report
      ? isBehindNat(node) && !node.onHost.own.includes(address.text)
      : query?.kind === 'both';
    const isTranslated = isExternal && !isInternal && isNat;
    const inside = isTranslated
      ? parseAll(arrivalIps(node)).filter(({ family }) => family === address.family)
      : [];
    if (isExternal) slots.push(slotOf(node.name, 'ExternalIP', address.family));
    if (isInternal || inside.length > 0) slots.push(slotOf(node.name, 'InternalIP', address.family));
    return { node, arrivals: [address, ...inside] };
  });
  const arrivals = hosts.flatMap((host) => host.arrivals.map(({ text }) => text));
  return { address, hosts, slots, places: [...new Set([address.text, ...arrivals, ...slots])] };
}

export const nodeOf = (view: NodeView, slot: string): Node | undefined =>
  view.named(slot.split('/')[0] ?? '');

/** What a slot stands for at present. */
export function addressesOf(view: NodeView, slot: string): Address[] {
  const [, type, family] = slot.split('/');
  const node = nodeOf(view, slot);
  if (!node) return [];
  const addresses = type === 'ExternalIP' ? parseAll(node.externalIps) : internalOf(node);
  return addresses.filter((address) => address.family === family);
}

/** Whether a slot is only out of use for now: its Node is NotReady, has no ready endpoint, lacks the address or a report. */
export function isDormant(view: NodeView, slot: string, query: NodeQuery): boolean {
  const [, , family] = slot.split('/');
  const node = nodeOf(view, slot);
  if (!node || !query.families.includes(family as Family)) return false;
  const reason = view.survey(query, [node])[0]?.reason;
  if (reason === 'NodeNotReady' || reason === 'NoLocalEndpoint' || (!reason && !node.isReady)) return true;
  if (reason && reason !== whyNoneOffered(query)) return false;
  if (view.policy.requireAgent && !node.report) return true;
  return addressesOf(view, slot).length === 0;
}
