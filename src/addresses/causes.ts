// Why a list of addresses changed: which Node did what.
import { canonicalTexts } from '../model/address.ts';
import { oncePer } from '../model/memo.ts';
import { MultiMap } from '../model/multi-map.ts';
import { sourceOf, type Node } from '../model/node.ts';
import { printable, quote, shorten, splitList } from '../model/text.ts';
import type { AddressList } from './choose.ts';
import type { NodeView } from './node-view.ts';

/** A change of thousands of addresses must not fill the Event. */
const MAX_CAUSES = 3;

/** Two of these and a cause fit in one Event. */
export function brief(value: string | undefined): string {
  return value ? printable(shorten(value, 290)) : 'none';
}

const indexOf = oncePer(({ nodes }: NodeView) => {
  const index = new MultiMap<string, Node>();
  for (const kind of ['externalIps', 'internalIps'] as const)
    for (const node of nodes) for (const text of canonicalTexts(node[kind])) index.add(text, node);
  return index;
});

const holders = (nodes: NodeView, address: string): Node[] => [...indexOf(nodes).get(address)];

function whyAdded(address: string, list: AddressList, nodes: NodeView): string {
  const own = list.own.find((entry) => entry.address.text === address);
  if (own) return `${own.source} gives ${address}`;
  const giver = nodes
    .survey(list.inputs.nodeQuery, holders(nodes, address))
    .find(({ reason }) => !reason)?.node;
  const source = giver && sourceOf(giver, address);
  return giver
    ? `Node ${giver.name} now gives ${address}${source ? ` (from ${source})` : ''}`
    : `${address} is held`;
}

function whyRemoved(address: string, list: AddressList, nodes: NodeView, former: string | undefined): string {
  const [offer] = nodes.survey(list.inputs.nodeQuery, holders(nodes, address));
  const leftOut = [...list.leftOut, ...(offer?.leftOut ?? [])].find((entry) => entry.address === address);
  if (leftOut) return `${address} of ${leftOut.source} is left out: ${leftOut.why}`;
  if (offer) {
    // Surveyed alone, a NotReady Node has no ready one to give way to.
    const reason = offer.reason ?? (offer.node.isReady ? undefined : 'NodeNotReady');
    return `Node ${offer.node.name} no longer serves with ${address}${reason ? ` (${reason})` : ''}`;
  }
  if (former === undefined) return `no Node has ${quote(address)}`;
  return nodes.named(former)
    ? `Node ${former} no longer has ${address}`
    : `Node ${former} with ${address} was deleted`;
}

/** `formerOwner` gives the Node that last had an address, where that is known. */
export function causeOfChange(
  before: string | undefined,
  list: AddressList,
  nodes: NodeView,
  formerOwner?: (address: string) => string | undefined,
): string {
  const [old, next] = [new Set(splitList(before ?? '')), new Set(splitList(list.value))];
  const changed = [...old, ...next].filter((address) => old.has(address) !== next.has(address));
  const causes = changed
    .slice(0, MAX_CAUSES)
    .map((address) =>
      next.has(address)
        ? whyAdded(address, list, nodes)
        : whyRemoved(address, list, nodes, formerOwner?.(address)),
    );
  if (changed.length > MAX_CAUSES) causes.push(`and ${changed.length - MAX_CAUSES} more`);
  return shorten(printable(causes.join('; ')), 380) || 'the same addresses, written plainly';
}
