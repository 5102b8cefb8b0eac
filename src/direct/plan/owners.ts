// Which Node each selected address came from.
import type { Selection } from '../../addresses/selection.ts';
import type { NodeView } from '../../addresses/node-view.ts';
import { arrivalIps } from '../../addresses/offered.ts';
import { parseAddress, type Address } from '../../model/address.ts';
import type { Node } from '../../model/node.ts';

/** The addresses of one Node, which stay together: behind NAT, neither is of use without the other. */
export type Group = readonly Address[];

export interface Groups {
  /** In the order of their first addresses. */
  all: readonly Group[];
  byAddress: ReadonlyMap<string, Group>;
  isAnyReady: boolean;
}

// Both last only as long as the Nodes stay the same.
const ownersByView = new WeakMap<NodeView, Map<string, Node>>();
const groupsBySelection = new WeakMap<Selection, Groups>();

/** Of Nodes that share an address, as behind one router, it is a ready one's. */
export function ownersIn(view: NodeView): ReadonlyMap<string, Node> {
  let owners = ownersByView.get(view);
  if (owners) return owners;
  ownersByView.set(view, (owners = new Map()));
  for (const node of view.nodes.filter(({ barred }) => !barred)) {
    const external = node.externalIps.flatMap((text) => parseAddress(text.trim())?.text ?? []);
    for (const text of [...external, ...arrivalIps(node)])
      if (!owners.get(text)?.isReady) owners.set(text, node);
  }
  return owners;
}

export function groupsOf(selection: Selection, view: NodeView): Groups {
  const known = groupsBySelection.get(selection);
  if (known) return known;
  const [byNode, byAddress] = [new Map<Node | undefined, Address[]>(), new Map<string, Group>()];
  for (const address of selection.addresses) {
    const node = ownersIn(view).get(address.text);
    const group = byNode.get(node) ?? [];
    group.push(address);
    byNode.set(node, group);
    byAddress.set(address.text, group);
  }
  const groups = {
    all: [...byNode.values()],
    byAddress,
    isAnyReady: [...byNode.keys()].some((node) => node?.isReady),
  };
  groupsBySelection.set(selection, groups);
  return groups;
}
