import type { WorkQueue } from '../../runtime/work-queue.ts';

/** Each nudge costs Kubernetes' EndpointSlice controller a write, and by default that makes only 20 in a second. */
const PER_SECOND = 10;
const BURST = 50;

/** Limits the nudges of all Services together. A key that is refused is queued again when its turn has come. */
export class Allowance {
  readonly #waiting = new Set<string>();
  #left = BURST;

  constructor(queue: WorkQueue) {
    queue.addEvery(1000, () => {
      this.#left = Math.min(this.#left + PER_SECOND, BURST);
      const next = [...this.#waiting].slice(0, this.#left);
      for (const key of next) this.#waiting.delete(key);
      return next;
    });
  }

  take(key: string): boolean {
    if (this.#left === 0) {
      this.#waiting.add(key);
      return false;
    }
    this.#left--;
    return true;
  }

  forget(key: string): void {
    this.#waiting.delete(key);
  }
}
