// Which Nodes are behind which router. Nodes share one if they have the same public address or gateway.
import type { NodeView } from '../../addresses/node-view.ts';
import { isPrivateText } from '../../addresses/offered.ts';
import { canonicalTexts } from '../../model/address.ts';
import { oncePer } from '../../model/memo.ts';
import type { Node } from '../../model/node.ts';

export const isPublicIpv4 = (text: string): boolean => !text.includes(':') && !isPrivateText(text);

interface Index {
  /** Nodes learn of a new public address one by one, so for a moment a router has two. */
  routerOf: Map<string, string>;
  byRouter: Map<string, Node[]>;
  byUplink: Map<string, Node>;
}

function translated({ externalIps, onHost }: Node): string[] {
  return canonicalTexts(externalIps).filter((text) => isPublicIpv4(text) && !onHost.own.includes(text));
}

function build(view: NodeView): Index {
  const index: Index = { routerOf: new Map(), byRouter: new Map(), byUplink: new Map() };
  const nodes = view.nodes.filter(
    ({ barred, isProxied, report }) => !barred && !isProxied && isPrivateText(report?.uplink ?? ''),
  );
  for (const node of nodes) {
    const { uplink = '', forwards } = node.report ?? {};
    index.byUplink.set(uplink, node);
    // A Node that is down may remember a router that has since been replaced.
    const identity = node.isReady ? forwards?.router : undefined;
    for (const address of translated(node))
      index.routerOf.set(address, identity ?? index.routerOf.get(address) ?? address);
  }
  for (const node of nodes) {
    for (const router of new Set(translated(node).flatMap((address) => index.routerOf.get(address) ?? []))) {
      if (!index.byRouter.has(router)) index.byRouter.set(router, []);
      index.byRouter.get(router)?.push(node);
    }
  }
  return index;
}

const indexOf = oncePer(build);

/** For each router that has one of these addresses: the Nodes behind it, by name. */
export function routersAt(addresses: readonly string[], view: NodeView): Node[][] {
  const { routerOf, byRouter } = indexOf(view);
  const routers = new Set(addresses.flatMap((address) => routerOf.get(address) ?? []));
  return [...routers].map((router) => byRouter.get(router) ?? []);
}

export const nodeAt = (uplink: string, view: NodeView): Node | undefined =>
  indexOf(view).byUplink.get(uplink);
