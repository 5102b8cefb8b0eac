import { hasStatus, PlainError } from '../kube/errors.ts';
import type { EventSubject } from '../kube/events.ts';
import type { Reason } from '../model/reasons.ts';
import { messageOf } from '../model/text.ts';
import type { Result, Term } from './controller.ts';
import type { Conditions } from './reported-conditions.ts';
import { BackingOff } from './rival-backoff.ts';

/** A failure that has a reason of its own. */
export class NoticeError extends PlainError {
  readonly reason: Reason;

  constructor(reason: Reason, message: string) {
    super(message);
    this.reason = reason;
  }
}

export interface Attempt {
  subject: EventSubject;
  /** What the object is told when the work fails. Without it, only a `NoticeError` is told of. */
  failure?: Reason;
  /** What it is told when we back off from a rival. By default RivalWriter. */
  contested?: Reason;
}

/** Runs the writes of a reconcile, and reports the conditions that they fill in, or why they failed. */
export async function attempt(
  term: Term,
  { subject, failure, contested = 'RivalWriter' }: Attempt,
  work: (found: Conditions) => Promise<Result | void>,
): Promise<Result> {
  const found: Conditions = { notices: [] };
  try {
    const result = (await work(found)) ?? {};
    term.conditions.report(subject, found);
    return result;
  } catch (error) {
    const isBackingOff = error instanceof BackingOff;
    const reason = isBackingOff ? contested : error instanceof NoticeError ? error.reason : failure;
    if (!reason || term.signal.aborted) throw error;
    if (!hasStatus(error, 404, 409)) found.notices.push({ reason, message: messageOf(error) });
    term.conditions.report(subject, found);
    if (isBackingOff) return { requeueAfterMs: error.pauseMs };
    throw error;
  }
}
