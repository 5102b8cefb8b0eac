import { pause } from '../kube/retry.ts';

const MIN_GAP_MS = 1000;
/** A tenant can forge a record that asks for a list, so lists may take only this share of the time. */
const MAX_DUTY = 0.1;
const MAX_GAP_MS = 30_000;

/** Gives a function that resolves after a list that began after the call. One list serves all who are waiting. */
export function shareLists(list: () => Promise<void>, signal: AbortSignal): () => Promise<void> {
  let next: Promise<void> | undefined;
  let last: Promise<number> = Promise.resolve(0);
  async function begin(notBefore: number): Promise<void> {
    await pause(Math.max(notBefore - performance.now(), 0), signal);
    next = undefined;
    const startedAt = performance.now();
    const listing = list();
    last = Promise.allSettled([listing]).then(() => {
      const now = performance.now();
      return now + Math.min(Math.max((now - startedAt) / MAX_DUTY, MIN_GAP_MS), MAX_GAP_MS);
    });
    return listing;
  }
  return () => (next ??= last.then(begin));
}
