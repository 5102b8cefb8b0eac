import type { Reason } from '../../model/reasons.ts';

/** How long kube-vip gets before each nudge for one value. */
const WAITS_MS = [2000, 1000, 2000, 4000, 8000];
export const MAX_TRIES = WAITS_MS.length;
/** In place of the first wait, where the last change needed a nudge: all that time the Service is down. */
const SHORT_WAIT_MS = 300;
/** An agent reports within this time, so an earlier report may be from before the change. */
const REPORT_LAG_MS = 5000;
/** Longer than the nudges take, and than kube-vip takes to fail over. */
const WARN_AFTER_MS = 30_000;

/** A Service at one moment. `status` has the addresses in its status. */
export interface Observation {
  value: string;
  status: string;
  problem: Reason | undefined;
}

const isStale = ({ problem }: Observation): boolean => problem === 'NotAnnounced';
/** No nudge brings a pod to the announcing Node. */
const canNudgeHelp = ({ problem }: Observation): boolean =>
  problem !== undefined && problem !== 'NoPodOnLeader';

/** How far kube-vip has come with one Service's value, and so when to nudge and when to warn. */
export class NudgeSchedule {
  #last: Observation;
  #tries: number;
  #problemSince = Infinity;
  #waitingSince: number;
  /** True from a stale status until all is well. Only then do we nudge, so that a failover causes no write. */
  #isChanging = false;
  /** kube-vip may have dropped the addresses under a status that is right, so one more nudge is due. */
  #mayHaveDropped = false;
  /** Whether kube-vip has written the status since the value changed. */
  #hasAnswered = false;
  #wasReset = false;
  #neededNudge = false;

  /** `tries` are those that earlier leaders made for this value. */
  constructor(first: Observation, tries: number, now: number) {
    this.#last = first;
    this.#tries = tries;
    this.#waitingSince = now;
  }

  get tries(): number {
    return this.#tries;
  }

  get isSettled(): boolean {
    return this.#last.problem === undefined && !this.#mayHaveDropped;
  }

  /**
   * A kube-vip that has answered wrongly thinks that it is done, as v1.2 does after two changes in quick succession. A
   * reset interrupts the Services that share the addresses, so there is one at most, and never as the last try.
   */
  get needsReset(): boolean {
    return this.#hasAnswered && canNudgeHelp(this.#last) && !this.#wasReset && this.#tries < MAX_TRIES - 1;
  }

  get warnAt(): number {
    return this.#problemSince + WARN_AFTER_MS;
  }

  /** Gives whether kube-vip has just followed a change without help. Serving a new Service is no change. */
  observe(seen: Observation, now: number): boolean {
    const last = this.#last;
    this.#last = seen;
    const hasCaughtUp = isStale(last) && !isStale(seen);
    const isNewValue = seen.value !== last.value;
    if (isNewValue) this.#begin(now, hasCaughtUp);
    else if (seen.status !== last.status) [this.#hasAnswered, this.#waitingSince] = [true, now];
    this.#problemSince = seen.problem ? Math.min(this.#problemSince, now) : Infinity;
    this.#isChanging = isStale(seen) || this.#mayHaveDropped || (this.#isChanging && canNudgeHelp(seen));
    if (!hasCaughtUp || isNewValue) return false;
    // If it took every try, kube-vip was probably down. That says nothing about the next change.
    this.#neededNudge = this.#tries > 0 && this.#tries < MAX_TRIES;
    return this.#tries === 0 && last.status !== '';
  }

  /** Time in which we leave the Service alone does not count against kube-vip. */
  suspend(): void {
    this.#problemSince = Infinity;
  }

  nudged(now: number, withReset = false): void {
    this.#tries++;
    this.#waitingSince = now;
    this.#mayHaveDropped = withReset;
    this.#wasReset ||= withReset;
  }

  /** While kube-vip follows other Services without help, this one may just be waiting for its turn. */
  nudgeAt(lastFollowedAt: number): number {
    if (!this.#isChanging || this.isSettled || this.#tries >= MAX_TRIES) return Infinity;
    // What a reset has dropped is down until the next nudge.
    if (this.#mayHaveDropped && this.#wasReset) return this.#waitingSince + SHORT_WAIT_MS;
    const wait = this.#tries === 0 && this.#neededNudge ? SHORT_WAIT_MS : (WAITS_MS[this.#tries] ?? 0);
    const isFromReports = !isStale(this.#last) && !this.#mayHaveDropped;
    return Math.max(this.#waitingSince, lastFollowedAt) + wait + (isFromReports ? REPORT_LAG_MS : 0);
  }

  /** `isBackAtStatus`: the value has come back to a status that never moved. */
  #begin(now: number, isBackAtStatus: boolean): void {
    this.#tries = 0;
    this.#waitingSince = now;
    this.#mayHaveDropped = isBackAtStatus;
    this.#hasAnswered = this.#wasReset = false;
  }
}
