// Remembers whose each address is. What the agent saw earlier is the best evidence, and the report carries it over a restart.
import type { Report } from '../../model/report.ts';
import type { Ask } from './ask.ts';
import { judgeAlone, judgeWith, type ClusterEvidence, type HostEvidence, type Owner } from './judge.ts';

/** An address as one look at the host shows it. */
export type Sighting = Omit<HostEvidence, 'before' | 'hostMarks'>;

/** kube-vip removes an address and adds it again whenever a list changes. */
const RETURN_MS = 30_000;
/** kube-vip adds an address before it writes to the Service, and removes one after the Service has dropped it. */
const GRACE_MS = 10_000;

interface Entry {
  /** Absent while the grace lasts. */
  owner?: Owner;
  /** Unknown if the entry is from the stored report. */
  isMarked?: boolean;
  /** Both are on the monotonic clock. */
  appearedAt: number;
  missingSince?: number;
}

export interface Verdicts {
  /** Of the addresses that are there. One that is too new to judge has none. */
  owners: Map<string, Owner>;
  /** The host's own, which its Node still names though they are gone. */
  lapsed: string[];
}

export class OwnershipLedger {
  readonly #ask: Ask;
  readonly #entries = new Map<string, Entry>();
  /** Whether an address with no entry is known to have been absent. */
  #hasLooked: boolean;

  constructor(ask: Ask, last: Report | undefined) {
    this.#ask = ask;
    this.#hasLooked = last !== undefined && !last.ownRanges;
    if (!last) return;
    const note = (texts: readonly string[], owner: Owner | undefined): void => {
      for (const text of texts) this.#entries.set(text, { owner, appearedAt: -Infinity });
    };
    // An agent of 0.1.0 went by the mark alone, so its report tells only what was absent.
    note(last.announced, last.undecided && 'kube-vip');
    note(last.own, last.undecided && 'host');
    note(last.undecided ?? [], 'undecided');
  }

  /** `named` are the addresses that the Node names, less those declared floating. */
  async judge(
    seen: ReadonlyMap<string, Sighting>,
    named: ReadonlySet<string>,
    now: number,
  ): Promise<Verdicts> {
    const lapsed = this.#noteMissing(seen, named, now);
    const marksHere = [...seen].some(
      ([text, { isMarked }]) => isMarked && this.#entries.get(text)?.owner !== 'host',
    );
    const cases = [...seen].map(([text, sighting]) => {
      const entry = this.#entries.get(text);
      const hostMarks = marksHere || entry?.isMarked === true;
      const evidence = { ...sighting, hostMarks, before: this.#before(entry, sighting) };
      const appearedAt = entry?.appearedAt ?? (this.#hasLooked ? now : -Infinity);
      return { text, evidence, appearedAt, alone: judgeAlone(evidence) };
    });
    const open = cases.filter(({ alone }) => !alone);
    const answers =
      open.length > 0
        ? await this.#ask(new Map(open.map(({ text, evidence }) => [text, evidence.isMarked])))
        : undefined;

    const owners = new Map<string, Owner>();
    for (const { text, evidence, appearedAt, alone } of cases) {
      const answer = answers?.get(text);
      const owner = answer ? weigh(evidence, answer, now - appearedAt) : alone;
      this.#entries.set(text, { owner, isMarked: evidence.isMarked, appearedAt });
      if (owner) owners.set(text, owner);
    }
    this.#hasLooked = true;
    return { owners, lapsed };
  }

  #before(entry: Entry | undefined, { isMarked }: Sighting): HostEvidence['before'] {
    if (!entry) return this.#hasLooked ? 'absent' : undefined;
    if (!entry.owner) return entry.appearedAt === -Infinity ? undefined : 'absent';
    // Without the mark that it had, or may have had, it could be the host's by now.
    if (entry.owner === 'host' || isMarked || entry.isMarked === false) return entry.owner;
    return entry.owner === 'kube-vip' ? 'absent' : undefined;
  }

  #noteMissing(seen: ReadonlyMap<string, Sighting>, named: ReadonlySet<string>, now: number): string[] {
    const lapsed: string[] = [];
    for (const [text, entry] of this.#entries) {
      if (seen.has(text) && entry.missingSince === undefined) continue;
      entry.missingSince ??= now;
      const hasLasted = entry.missingSince - entry.appearedAt >= GRACE_MS;
      // A lease that has lapsed may be renewed, and kube-vip would then delete the address.
      if (entry.owner === 'host' && hasLasted && named.has(text)) lapsed.push(text);
      else if (
        !entry.owner ||
        now - entry.missingSince >= RETURN_MS ||
        (entry.owner === 'host' && !hasLasted)
      )
        this.#entries.delete(text);
    }
    return lapsed.filter((text) => !seen.has(text));
  }
}

/** Undefined if it is too soon to call it the host's. */
function weigh(evidence: HostEvidence, answer: ClusterEvidence, age: number): Owner | undefined {
  const owner = judgeWith(evidence, answer);
  const mayBeLate = age < GRACE_MS && (answer.isListed || evidence.isMarked);
  return owner === 'host' && mayBeLate ? undefined : owner;
}
