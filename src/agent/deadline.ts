export class Timeout extends Error {}

/** Runs `work` with a signal that aborts after `ms`, or with `signal`. */
export async function within<T>(
  ms: number,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  // Not AbortSignal.any, with which Node 20 keeps something of every call for as long as the agent runs.
  const attempt = new AbortController();
  const abort = (): void => attempt.abort();
  const deadline = setTimeout(abort, ms);
  signal.addEventListener('abort', abort);
  try {
    signal.throwIfAborted();
    return await work(attempt.signal);
  } catch (error) {
    throw attempt.signal.aborted ? new Timeout(`no answer within ${ms / 1000} s`) : error;
  } finally {
    clearTimeout(deadline);
    signal.removeEventListener('abort', abort);
  }
}
