import type { Address } from '../model/address.ts';
import { EXTERNAL_IPS, POOL } from '../model/names.ts';
import { whyIneligible, type Node } from '../model/node.ts';
import type { Policy } from '../model/policy.ts';
import { aboutNodes, notice, type NodeReason, type Notice } from '../model/reasons.ts';
import { matches, parseSelector, type Selector } from '../model/selector.ts';
import { lookup } from '../model/string-map.ts';
import { messageOf } from '../model/text.ts';
import { forFamilies, isLeftOut, screen, type Guard, type Guards } from './guards.ts';
import type { LeftOut } from './left-out.ts';
import { offered, whyNoneOffered } from './offered.ts';
import { selectionOf, type Selection } from './selection.ts';
import { queryKey, type NodeQuery } from './inputs.ts';

export { isBehindNat } from './offered.ts';

/** What one Node gives one Service. */
export interface NodeOffer {
  node: Node;
  /** Why the whole Node is passed over. */
  reason?: NodeReason;
  addresses: readonly Address[];
  leftOut: readonly LeftOut[];
}

export type GuardOf = (nodes: readonly Node[], policy: Policy) => Guard;

/** Tenants choose the queries, so the memory for them needs a bound. */
const MAX_SELECTIONS = 128;

const CLOSEST_FIRST: readonly NodeReason[] = [
  'NoExternalIP',
  'NoPrivateIP',
  'NodeNotReady',
  'NodeExcluded',
  'NodeScalingDown',
  'NodeDeleting',
  'NoLocalEndpoint',
  'NodeDedicated',
  'NodeNotMatched',
  'NodeInOtherPool',
  'NodeNotSelected',
  'NodeNotPinned',
];

function readSelector(text: string): { selector?: Selector; warnings: Notice[] } {
  try {
    return { selector: parseSelector(text), warnings: [] };
  } catch (error) {
    const message = `nodevip.io/node-selector matches no Node: ${messageOf(error)}`;
    return { warnings: [notice('InvalidNodeSelector', message)] };
  }
}

/** A selector that only rules Nodes out does not ask for any one of them. */
const namesNodes = (selector: Selector): boolean =>
  selector.some(({ operator }) => operator !== 'NotIn' && operator !== 'DoesNotExist');

function whyUnwanted(
  node: Node,
  { pool, among }: NodeQuery,
  selector: Selector | undefined,
): NodeReason | undefined {
  if (pool !== undefined && lookup(node.labels, POOL) !== pool) return 'NodeInOtherPool';
  if (!selector || !matches(selector, node.labels)) return 'NodeNotMatched';
  if (node.isDedicated && pool === undefined && !namesNodes(selector)) return 'NodeDedicated';
  return among && !among.includes(node.name) ? 'NoLocalEndpoint' : undefined;
}

const passedOver = (node: Node, reason: NodeReason): NodeOffer => ({
  node,
  reason,
  addresses: [],
  leftOut: [],
});

function flapping(offers: readonly NodeOffer[]): Notice[] {
  const names = offers.filter(({ node, reason }) => node.isFlapping && !reason).map(({ node }) => node.name);
  if (names.length === 0) return [];
  const others = names.length > 1 ? `; likewise ${names.length - 1} more` : '';
  const message = `Node ${names[0]} changes too often, and is held until it has been steady for 30 s${others}`;
  return [notice('NodeFlapping', message)];
}

function unconfirmed(offers: readonly NodeOffer[]): Notice[] {
  const [first, ...others] = offers.flatMap(({ node, addresses }) => {
    const stale = addresses.find(({ text }) => node.report?.stale?.includes(text));
    return stale && !node.manualIps.includes(stale.text) ? `Node ${node.name} still has ${stale.text}` : [];
  });
  const likewise = others.length > 0 ? `; likewise ${others.length} more` : '';
  return first ? [notice('DiscoveryFailing', `No source confirms that ${first}${likewise}`)] : [];
}

/** The Nodes at one moment. It works out each answer once, so that a review costs the same among 5 Nodes or 5,000. */
export class NodeView implements Guards {
  readonly policy: Policy;
  readonly guard: Guard;
  /** By name, so that no answer depends on the order of their arrival. */
  readonly nodes: readonly Node[];
  /** When time alone next changes a Node, and this view with it. */
  readonly expiresAt: number = Infinity;
  readonly #now: number;
  readonly #eligible: readonly Node[];
  #byName: ReadonlyMap<string, Node> | undefined;
  readonly #screened = new Map<string, Address | LeftOut>();
  readonly #selections = new Map<string, Selection>();

  constructor(nodes: Iterable<Node>, policy: Policy, now: number, guardOf?: GuardOf) {
    this.policy = policy;
    this.#now = now;
    this.nodes = [...nodes].sort((a, b) => (a.name < b.name ? -1 : 1));
    this.#eligible = this.nodes.filter((node) => !whyIneligible(node, now));
    this.guard = guardOf?.(this.nodes, policy) ?? (() => undefined);
    for (const { expiresAt = Infinity, forgetsAt = Infinity } of this.nodes)
      this.expiresAt = Math.min(this.expiresAt, expiresAt > now ? expiresAt : Infinity, forgetsAt);
  }

  named(name: string): Node | undefined {
    return (this.#byName ??= new Map(this.nodes.map((node) => [node.name, node]))).get(name);
  }

  /** Every Node's offer, for a person. */
  survey(nodeQuery: NodeQuery, nodes = this.nodes): NodeOffer[] {
    const { selector } = readSelector(nodeQuery.selector);
    const offers = nodes.map((node) => this.#judge(node, nodeQuery, selector));
    const isAnyReady = offers.some(({ node, addresses }) => node.isReady && addresses.length > 0);
    if (!nodeQuery.prefersReady || !isAnyReady) return offers;
    return offers.map((offer) =>
      offer.node.isReady || offer.reason ? offer : passedOver(offer.node, 'NodeNotReady'),
    );
  }

  select(nodeQuery: NodeQuery): Selection {
    const key = queryKey(nodeQuery);
    const selection = this.#selections.get(key) ?? this.#select(nodeQuery);
    // The least recently used goes first, so that no tenant can push out the answer that everyone needs.
    this.#selections.delete(key);
    this.#selections.set(key, selection);
    const [oldest = ''] = this.#selections.size > MAX_SELECTIONS ? this.#selections.keys() : [];
    this.#selections.delete(oldest);
    return selection;
  }

  #select(nodeQuery: NodeQuery): Selection {
    const candidates = nodeQuery.among?.flatMap((name) => this.named(name) ?? []) ?? this.#eligible;
    const offers = this.survey(nodeQuery, candidates);
    const addresses = offers.flatMap((offer) => offer.addresses);
    const leftOut = offers.flatMap((offer) => offer.leftOut);
    // Dual-stack Nodes under a single-stack Service are nothing to warn about.
    const faulty = leftOut.filter(({ reason }) => reason !== 'OtherFamily');
    const closest = (): Selection['obstacle'] => {
      const reasons = new Set(this.survey(nodeQuery).map(({ reason }) => reason));
      return (faulty[0] ?? leftOut[0])?.reason ?? CLOSEST_FIRST.find((reason) => reasons.has(reason));
    };
    return selectionOf({
      addresses,
      leftOut: faulty,
      remarks: [
        ...readSelector(nodeQuery.selector).warnings,
        ...[...flapping(offers), ...unconfirmed(offers)].map(aboutNodes),
      ],
      obstacle: addresses.length > 0 ? undefined : closest(),
    });
  }

  #judge(node: Node, nodeQuery: NodeQuery, selector: Selector | undefined): NodeOffer {
    const reason = whyIneligible(node, this.#now) ?? whyUnwanted(node, nodeQuery, selector);
    const texts = reason ? [] : offered(node, nodeQuery);
    if (texts.length === 0) return passedOver(node, reason ?? whyNoneOffered(nodeQuery));
    const source = `Node ${node.name}`;
    const offers = texts.map((text) => forFamilies(this.#screen(text, node), source, nodeQuery.families));
    const addresses = offers.filter((offer): offer is Address => !isLeftOut(offer));
    return { node, addresses, leftOut: offers.filter(isLeftOut) };
  }

  #screen(text: string, { name, manualIps }: Node): Address | LeftOut {
    const source = `Node ${name}`;
    const offer = this.#screened.get(text) ?? screen({ text, source }, this);
    this.#screened.set(text, offer);
    if (!isLeftOut(offer)) return offer;
    const isMistyped = offer.reason === 'InvalidAddress' && manualIps.includes(text);
    return {
      ...offer,
      source,
      why: isMistyped ? `${offer.why}, in the annotation ${EXTERNAL_IPS}` : offer.why,
    };
  }
}
