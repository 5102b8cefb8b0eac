import { FairSet } from '../../model/fair-set.ts';
import type { WorkQueue } from '../../runtime/work-queue.ts';

/** Each nudge costs Kubernetes' EndpointSlice controller a write, and by default that makes only 20 in a second. */
const PER_SECOND = 10;
const BURST = 50;

/** A token bucket for the nudges of all Services. When it is empty, namespaces take turns at each new token. */
export class RateLimiter {
  readonly #queue: WorkQueue;
  readonly #urgent = new FairSet();
  readonly #others = new FairSet();
  /** Keys that were given a token and queued again, and have yet to use it. */
  readonly #granted = new Set<string>();
  #tokens = BURST;
  #refill: NodeJS.Timeout | undefined;

  constructor(queue: WorkQueue, signal: AbortSignal) {
    this.#queue = queue;
    signal.addEventListener('abort', () => clearInterval(this.#refill), { once: true });
  }

  /** A key that is refused is queued again when its turn has come. */
  take(key: string, isUrgent: boolean): boolean {
    if (this.#granted.delete(key)) return true;
    if (this.#tokens === 0) {
      (isUrgent ? this.#urgent : this.#others).add(key);
      return false;
    }
    this.#tokens--;
    this.#refill ??= setInterval(() => this.#addToken(), 1000 / PER_SECOND).unref();
    return true;
  }

  forget(key: string): void {
    for (const keys of [this.#urgent, this.#others, this.#granted]) keys.delete(key);
  }

  #addToken(): void {
    const key = this.#urgent.take() ?? this.#others.take();
    if (key !== undefined) {
      this.#granted.add(key);
      this.#queue.add(key);
    } else if (++this.#tokens === BURST) {
      clearInterval(this.#refill);
      this.#refill = undefined;
    }
  }
}
