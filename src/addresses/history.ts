// What a Node reported a moment ago still counts: a blip must not rewrite every Service, nor lift a guard.
import * as v from 'valibot';
import { canonicalText } from '../model/address.ts';
import { byPrecedence, type Node } from '../model/node.ts';

/** How long a vanished address is remembered, and how long a flapping Node must be steady. */
export const MEMORY_MS = 30_000;
const FLAP_WINDOW_MS = 60_000;
/** So that the memories fit in an annotation. */
const MAX_SHARED_LENGTH = 64 * 1024;
const MAX_FORMER_ADDRESSES = 1000;

const TEXTS = v.array(v.string());
const MEMORY = v.object({
  /** Addresses that were on its interfaces, each with the time until which that is assumed. */
  lingering: v.array(v.object({ address: v.string(), isInternal: v.boolean(), until: v.number() })),
  /** Its addresses before it reported none at all. */
  silent: v.optional(v.object({ statusIps: TEXTS, internalIps: TEXTS, until: v.number() })),
  /** What it said before it passed the flap limit. */
  damped: v.optional(
    v.object({
      statusIps: TEXTS,
      internalIps: TEXTS,
      discovered: v.array(v.object({ address: v.string(), source: v.string() })),
      checked: TEXTS,
      isReady: v.boolean(),
      until: v.number(),
    }),
  ),
});
const SHARED = v.pipe(v.string(), v.parseJson(), v.array(v.tuple([v.string(), MEMORY])));
type Memory = v.InferOutput<typeof MEMORY>;

/** The part of a Node's own word that a way of delivering acts on. Only changes to that count as flapping. */
export type Signature = (node: Node) => string;

const externalSignature: Signature = ({ externalIps }) => String(externalIps.toSorted());

function unexpired({ lingering, silent, damped }: Memory, now: number): Memory {
  return {
    lingering: lingering.filter(({ until }) => until > now),
    silent: silent && silent.until > now ? silent : undefined,
    damped: damped && damped.until > now ? damped : undefined,
  };
}

const deadlinesOf = ({ lingering, silent, damped }: Memory): { until: number }[] =>
  [...lingering, silent, damped].filter((part) => part !== undefined);

function shifted(memory: Memory, ms: number): Memory {
  const move = <Part extends { until: number }>(part: Part): Part => ({
    ...part,
    until: Math.ceil(part.until + ms),
  });
  const { lingering, silent, damped } = memory;
  return { lingering: lingering.map(move), silent: silent && move(silent), damped: damped && move(damped) };
}

function readShared(text: string | undefined, now: number, wall: number): Map<string, Memory> {
  const shared = v.safeParse(SHARED, text);
  const entries = shared.success ? shared.output : [];
  // Its clock may be ahead of ours.
  for (const part of entries.flatMap(([, memory]) => deadlinesOf(memory)))
    part.until = now + Math.min(part.until - wall, MEMORY_MS);
  return new Map(entries.map(([name, memory]) => [name, unexpired(memory, now)]));
}

function remembering(node: Node, memory: Memory): Node {
  const { silent, damped, lingering } = memory;
  const { statusIps, internalIps } = damped ?? (node.isSilent ? silent : undefined) ?? node;
  const discovered = damped?.discovered ?? node.discovered;
  const gone = (isInternal: boolean): string[] =>
    lingering.filter((entry) => entry.isInternal === isInternal).map(({ address }) => address);
  return {
    ...node,
    statusIps,
    internalIps,
    discovered,
    externalIps: byPrecedence(node.manualIps, discovered, statusIps),
    checked: [...node.checked, ...(damped?.checked ?? [])],
    isReady: damped?.isReady ?? node.isReady,
    onHost: { internal: [...node.onHost.internal, ...gone(true)], own: [...node.onHost.own, ...gone(false)] },
    isFlapping: damped !== undefined,
    forgetsAt: Math.min(...deadlinesOf(memory).map(({ until }) => until)),
  };
}

function lingeringAfter(
  previous: Node,
  node: Node,
  { lingering }: Memory,
  until: number,
): Memory['lingering'] {
  const vanished = (kind: 'internal' | 'own'): Memory['lingering'] =>
    previous.onHost[kind]
      .filter((address) => !node.onHost[kind].includes(address))
      .map((address) => ({ address, isInternal: kind === 'internal', until }));
  const fresh = [...vanished('internal'), ...vanished('own')];
  const isRenewed = (old: Memory['lingering'][number]): boolean =>
    fresh.some(({ address, isInternal }) => address === old.address && isInternal === old.isInternal);
  return [...lingering.filter((entry) => !isRenewed(entry)), ...fresh];
}

/**
 * Each `now` must be from a clock that cannot jump, such as `performance.now()`. Times that come in or go out are on the
 * wall clock, which is all that processes share: `wall` is its reading at `now`.
 */
export class NodeHistory {
  readonly #flapLimit: number;
  readonly #signature: Signature;
  readonly #memories = new Map<string, Memory>();
  /** When each Node's recent changes went out. */
  readonly #changes = new Map<string, number[]>();
  readonly #formerOwners = new Map<string, string>();

  constructor(flapLimit: number, signature = externalSignature) {
    this.#flapLimit = flapLimit;
    this.#signature = signature;
  }

  /** Takes in a change. `node` is undefined when it was deleted, and `previous` when it is new. */
  note(name: string, node: Node | undefined, previous: Node | undefined, now: number): void {
    if (previous) this.#noteDepartures(previous, node);
    if (!node) for (const records of [this.#memories, this.#changes]) records.delete(name);
    if (!node || !previous) return;
    const before = unexpired(this.#memories.get(name) ?? { lingering: [] }, now);
    const until = now + MEMORY_MS;
    const fellSilent = { statusIps: previous.statusIps, internalIps: previous.internalIps, until };
    const memory: Memory = {
      lingering: lingeringAfter(previous, node, before, until),
      silent: node.isSilent ? (previous.isSilent ? before.silent : fellSilent) : undefined,
      damped: before.damped,
    };
    // With the same labels and annotation on both sides, so that what a person did does not count.
    const said = (version: Node, { silent }: Memory): string =>
      this.#signature(remembering({ ...version, manualIps: node.manualIps }, { lingering: [], silent }));
    if (
      !node.barred &&
      said(previous, before) !== said(node, memory) &&
      this.#isFlapping(name, before, now)
    ) {
      const { statusIps, internalIps, discovered, checked, isReady } =
        before.damped ?? remembering(previous, before);
      memory.damped = { statusIps, internalIps, discovered, checked, isReady, until };
    }
    this.#keep(name, memory);
  }

  /** The Nodes as they count at this moment. */
  apply(nodes: Iterable<Node>, now: number, wall = now): Node[] {
    for (const [name, memory] of this.#memories) this.#keep(name, unexpired(memory, now));
    return Array.from(nodes, (node) => {
      const memory = this.#memories.get(node.name);
      return memory ? remembering(node, shifted(memory, wall - now)) : node;
    });
  }

  /** The Node that last had an address that it no longer has. */
  formerOwner(address: string): string | undefined {
    return this.#formerOwners.get(address);
  }

  /** For processes that did not see the changes themselves. Undefined if there is nothing to remember. */
  share(now: number, wall = now): string | undefined {
    let room = MAX_SHARED_LENGTH;
    const entries = [...this.#memories]
      .map(([name, memory]) => [name, shifted(unexpired(memory, now), wall - now)] as const)
      .filter((entry) => deadlinesOf(entry[1]).length > 0 && (room -= JSON.stringify(entry).length + 1) > 0);
    return entries.length > 0 ? JSON.stringify(entries) : undefined;
  }

  /** Takes in what another process shared. */
  recall(text: string | undefined, now: number, wall = now): void {
    for (const [name, memory] of readShared(text, now, wall))
      if (!this.#memories.has(name)) this.#keep(name, memory);
  }

  /**
   * Holds the flapping Nodes that the last leader held, and no others. A replica counts changes from its own start, so a
   * hold of its own could bring back an address that the leader had replaced.
   */
  takeOver(text: string | undefined, now: number, wall = now): void {
    const theirs = readShared(text, now, wall);
    this.#changes.clear();
    for (const name of [...this.#memories.keys(), ...theirs.keys()])
      this.#keep(name, { lingering: [], ...this.#memories.get(name), damped: theirs.get(name)?.damped });
  }

  #keep(name: string, memory: Memory): void {
    if (deadlinesOf(memory).length > 0) this.#memories.set(name, memory);
    else this.#memories.delete(name);
  }

  /** Counts a change at the time when it goes out: at once, or when the hold ends if it is one too many. */
  #isFlapping(name: string, { damped }: Memory, now: number): boolean {
    if (this.#flapLimit === 0) return false;
    const recent = (this.#changes.get(name) ?? []).filter((at) => at > now - FLAP_WINDOW_MS && at <= now);
    const isDamped = damped !== undefined || recent.length >= this.#flapLimit;
    this.#changes.set(name, [...recent, isDamped ? now + MEMORY_MS : now]);
    return isDamped;
  }

  #noteDepartures(previous: Node, node: Node | undefined): void {
    for (const text of previous.externalIps) {
      if (!node?.externalIps.includes(text)) this.#formerOwners.set(canonicalText(text) ?? '', previous.name);
    }
    for (const oldest of this.#formerOwners.keys()) {
      if (this.#formerOwners.size <= MAX_FORMER_ADDRESSES) return;
      this.#formerOwners.delete(oldest);
    }
  }
}
