// Which Node each selected address came from.
import type { Selection } from '../../addresses/selection.ts';
import type { NodeView } from '../../addresses/node-view.ts';
import { arrivalIps } from '../../addresses/offered.ts';
import { canonicalTexts, type Address } from '../../model/address.ts';
import { oncePer } from '../../model/memo.ts';
import type { Node } from '../../model/node.ts';

/** The addresses of one Node, which stay together: behind NAT, neither is of use without the other. */
export type Group = readonly Address[];

export interface Groups {
  /** In the order of their first addresses. */
  all: readonly Group[];
  byAddress: ReadonlyMap<string, Group>;
  isAnyReady: boolean;
}

const groupsBySelection = new WeakMap<Selection, Groups>();

/** Of Nodes that share an address, as behind one router, it is a ready one's. */
export const ownersIn = oncePer((view: NodeView): ReadonlyMap<string, Node> => {
  const owners = new Map<string, Node>();
  for (const node of view.nodes.filter(({ barred }) => !barred)) {
    for (const text of [...canonicalTexts(node.externalIps), ...arrivalIps(node)])
      if (!owners.get(text)?.isReady) owners.set(text, node);
  }
  return owners;
});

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
