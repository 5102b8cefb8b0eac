/** Under constant churn a write waits no longer than this. */
const MAX_DELAY_MS = 5000;

/** Calls back once the Nodes have been still for a moment, so that a burst of changes makes one write. */
export class Debouncer {
  readonly #settleMs: number;
  readonly #onSettled: () => void;
  #since: number | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(settleMs: number, signal: AbortSignal, onSettled: () => void) {
    this.#settleMs = settleMs;
    this.#onSettled = onSettled;
    signal.addEventListener('abort', () => clearTimeout(this.#timer), { once: true });
  }

  get isPending(): boolean {
    return this.#since !== undefined;
  }

  noteChange(): void {
    const now = performance.now();
    this.#since ??= now;
    const latest = this.#since + Math.max(MAX_DELAY_MS, this.#settleMs);
    clearTimeout(this.#timer);
    const settle = (): void => {
      this.#since = undefined;
      this.#onSettled();
    };
    this.#timer = setTimeout(settle, Math.max(Math.min(this.#settleMs, latest - now), 0));
  }
}
