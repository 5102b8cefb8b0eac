/** A busy spell ends after this much quiet. It is longer than the wait before any nudge. */
const QUIET_MS = 15_000;

/**
 * kube-vip takes Services one at a time, so while it is following other changes a nudge would only add to its work.
 * A tenant can keep its own Services changing for ever, so another namespace counts only once in a busy spell.
 */
export class Backlog {
  /** By namespace, when kube-vip last followed a change there in this spell. */
  readonly #followedAt = new Map<string, number>();
  #lastAt = -Infinity;
  #newNamespaceAt = -Infinity;

  noteFollowed(namespace: string, now: number): void {
    if (now - this.#lastAt > QUIET_MS) this.#followedAt.clear();
    if (!this.#followedAt.has(namespace)) this.#newNamespaceAt = now;
    this.#followedAt.set(namespace, now);
    this.#lastAt = now;
  }

  /** The last sign of progress that a Service in this namespace should wait on. */
  movedAt(namespace: string): number {
    return Math.max(this.#followedAt.get(namespace) ?? -Infinity, this.#newNamespaceAt);
  }
}
