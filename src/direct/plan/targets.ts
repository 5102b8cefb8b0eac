// What a Service must have to itself in order to be published on an address.
import type { NodeQuery } from '../../addresses/inputs.ts';
import type { NodeView } from '../../addresses/node-view.ts';
import { arrivalIps, isBehindNat, whyNoneOffered } from '../../addresses/offered.ts';
import { parseAddress, type Address, type Family } from '../../model/address.ts';
import { portsInUse } from '../../model/listening.ts';
import { oncePer } from '../../model/memo.ts';
import { MultiMap } from '../../model/multi-map.ts';
import type { Node } from '../../model/node.ts';
import { splitPort } from '../../ports/reserved-ports.ts';
import { slotOf } from './claim.ts';

/** A Node that answers on an address. */
export interface Host {
  node: Node;
  /** Whether one of its own programs has the port where the packets arrive. Undefined until its agent has said. */
  isInUse: ((port: string) => boolean) | undefined;
}

export interface Target {
  address: Address;
  /** None for an extra address. */
  hosts: readonly Host[];
  slots: readonly string[];
  /** The address, those that it arrives at, and the slots: as the index of ports knows them. */
  places: readonly string[];
}

const parseAll = (texts: readonly string[]): Address[] =>
  texts.flatMap((text) => parseAddress(text.trim()) ?? []);
const externalOf = oncePer((node: Node): readonly Address[] => parseAll(node.externalIps));
const internalOf = oncePer((node: Node): readonly Address[] =>
  parseAll([...node.internalIps, ...arrivalIps(node)]),
);

/** Selected or not. */
const nodesByAddress = oncePer(({ nodes }: NodeView) => {
  const index = new MultiMap<string, Node>();
  for (const node of nodes)
    for (const { text } of [...externalOf(node), ...parseAll(node.onHost.own), ...internalOf(node)])
      index.add(text, node);
  return index;
});

const nodesAt = (view: NodeView, address: string): Node[] => [...nodesByAddress(view).get(address)];

/** Whether a Node has it as an external or internal address, and not merely on an interface. */
export const isNodeAddress = (view: NodeView, address: string): boolean =>
  nodesAt(view, address).some((node) =>
    [...externalOf(node), ...internalOf(node)].some(({ text }) => text === address),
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

function hostOf(node: Node, arrivals: readonly Address[]): Host {
  const { listening } = node.report ?? {};
  const tests = listening && arrivals.map((address) => portsInUse(listening, address));
  const isInUse = (text: string): boolean => {
    const { protocol, port } = splitPort(text);
    return tests?.some((test) => test(protocol, port)) ?? false;
  };
  return { node, isInUse: tests && isInUse };
}

function targetOn(nodes: readonly Node[], address: Address, asksForBoth: boolean): Target {
  const isIt = ({ text }: Address): boolean => text === address.text;
  const [slots, arrivals]: [string[], string[]] = [[], []];
  const hosts = nodes.map((node) => {
    const [isExternal, isInternal] = [externalOf(node).some(isIt), internalOf(node).some(isIt)];
    // Without an agent, asking for both is how a person says that the Node is behind NAT.
    const isNat = node.report ? isBehindNat(node) && !node.onHost.own.includes(address.text) : asksForBoth;
    const isTranslated = isExternal && !isInternal && isNat;
    const inside = isTranslated
      ? parseAll(arrivalIps(node)).filter(({ family }) => family === address.family)
      : [];
    if (isExternal) slots.push(slotOf(node.name, 'ExternalIP', address.family));
    if (isInternal || inside.length > 0) slots.push(slotOf(node.name, 'InternalIP', address.family));
    arrivals.push(...inside.map(({ text }) => text));
    return hostOf(node, [address, ...inside]);
  });
  return { address, hosts, slots, places: [...new Set([address.text, ...arrivals, ...slots])] };
}

const knownTargets = oncePer((_view: NodeView) => new Map<string, Target>());

/** `query` is absent for a Service whose addresses are not being chosen. `claimed` are the slots that it has. */
export function targetOf(
  view: NodeView,
  address: Address,
  query: NodeQuery | undefined,
  claimed: readonly string[],
): Target {
  const asksForBoth = query?.kind === 'both';
  const [known, key] = [knownTargets(view), `${address.text} ${asksForBoth}`];
  const target =
    known.get(key) ?? targetOn(hostsOf(view, address.text, query, claimed), address, asksForBoth);
  // One Node's address is the same to every Service. Tenants choose the others, so those are not kept.
  if (nodesByAddress(view).get(address.text).size === 1) known.set(key, target);
  return target;
}

export const nodeOf = (view: NodeView, slot: string): Node | undefined =>
  view.named(slot.split('/')[0] ?? '');

/** What a slot stands for at present. */
export function addressesOf(view: NodeView, slot: string): Address[] {
  const [, type, family] = slot.split('/');
  const node = nodeOf(view, slot);
  if (!node) return [];
  const addresses = type === 'ExternalIP' ? externalOf(node) : internalOf(node);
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
