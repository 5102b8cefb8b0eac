import { PlainError } from '../kube/errors.ts';
import { digest } from '../model/digest.ts';
import { quote } from '../model/text.ts';

const WINDOW_MS = 60_000;
/** A person's slip, or what another controller left behind, is repaired without a word. */
const FREE_REPAIRS = 3;
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [15_000, 300_000];

/** A write to one part of an object. */
export interface Write {
  /** Completes "keeps overwriting ...". */
  part: string;
  /** What it is for. Having to write the same again shows that someone has undone it. */
  goal: unknown;
  /** The field manager that is to blame, if known. */
  rival?: string | undefined;
}

interface Part {
  goal: string;
  /** In a row, each within the window of the one before. */
  repairs: number;
  repairedAt: number;
  pausedUntil: number;
}

/** A write was left out, and is due again in `pauseMs`. */
export class BackingOff extends PlainError {
  readonly pauseMs: number;

  constructor({ part, rival }: Write, pauseMs: number) {
    const who = rival ? `The field manager ${quote(rival, 100)}` : 'Another program';
    super(`${who} keeps overwriting ${part}, so nodevip corrects it only now and then`);
    this.pauseMs = pauseMs;
  }
}

const textOf = (goal: unknown): string => (typeof goal === 'string' ? goal : digest(JSON.stringify(goal)));

/** For one object. Fighting a rival that undoes our writes would flood the API server and flap the traffic. */
export class RivalBackoff {
  readonly #parts = new Map<string, Part>();

  /** Throws `BackingOff` in place of a write that a rival keeps undoing. One with a new goal always goes out. */
  async write<T>(write: Write, send: () => Promise<T>): Promise<T> {
    const [part, goal] = [this.#parts.get(write.part), textOf(write.goal)];
    const undone = part?.goal === goal ? part : undefined;
    const pauseMs = undone ? pauseOf(undone, performance.now()) : 0;
    if (pauseMs > 0) throw new BackingOff(write, pauseMs);
    const result = await send();
    if (undone) [undone.repairs, undone.repairedAt] = [undone.repairs + 1, performance.now()];
    else this.reached({ part: write.part, goal });
    return result;
  }

  /** The part is as it should be, whoever wrote it. */
  reached({ part, goal }: Write): void {
    const known = this.#parts.get(part);
    if (known) known.goal = textOf(goal);
    else this.#parts.set(part, { goal: textOf(goal), repairs: 0, repairedAt: 0, pausedUntil: 0 });
  }
}

/** After each pause we try once, and the next pause is twice as long. */
function pauseOf(part: Part, now: number): number {
  if (now - Math.max(part.repairedAt, part.pausedUntil) >= WINDOW_MS) part.repairs = 0;
  if (part.repairs >= FREE_REPAIRS && part.pausedUntil <= part.repairedAt)
    part.pausedUntil = now + Math.min(FIRST_PAUSE_MS * 2 ** (part.repairs - FREE_REPAIRS), LONGEST_PAUSE_MS);
  return part.pausedUntil - now;
}
