import type { Logger } from 'pino';
import type { EventRecorder, EventSubject } from '../kube/events.ts';
import { keyOf } from '../model/names.ts';
import type { Notice } from '../model/reasons.ts';

/** What holds for an object now. */
export interface Conditions {
  /** The state that it is counted under. */
  outcome?: string;
  /** Each becomes a Warning Event when it starts, and is counted too. */
  notices: Notice[];
}

/** Kubernetes drops an Event after an hour, and a problem that lasts should still show in `kubectl describe`. */
export const REPEAT_AFTER_MS = 30 * 60_000;

interface Entry {
  states: readonly (string | undefined)[];
  /** When each notice was last sent. Most objects have none. */
  sent: Map<string, number> | undefined;
}

/** What a controller last found for each object. A problem is announced when it starts, and not at each look. */
export class ReportedConditions {
  readonly #events: EventRecorder;
  readonly #log: Logger | undefined;
  readonly #entries = new Map<string, Entry>();

  constructor(events: EventRecorder, log: Logger | undefined) {
    this.#events = events;
    this.#log = log;
  }

  report(subject: EventSubject, { outcome, notices }: Conditions): void {
    const key = keyOf(subject);
    let sent: Entry['sent'];
    for (const { reason, message } of notices) {
      const identity = `${subject.uid} ${reason} ${message}`;
      const sentAt = sent?.get(identity) ?? this.#entries.get(key)?.sent?.get(identity) ?? -Infinity;
      const isDue = performance.now() - sentAt > REPEAT_AFTER_MS;
      (sent ??= new Map()).set(identity, isDue ? performance.now() : sentAt);
      if (!isDue) continue;
      this.#events.warning(subject, reason, message);
      this.#log?.warn({ key, reason }, message);
    }
    this.#entries.set(key, { states: [...new Set([outcome, ...notices.map(({ reason }) => reason)])], sent });
  }

  forget(key: string): void {
    this.#entries.delete(key);
  }

  withNotices(): string[] {
    return [...this.#entries].filter(([, { sent }]) => sent).map(([key]) => key);
  }

  /** How many objects have each of these outcomes or reasons. */
  count(states: readonly string[]): [string, number][] {
    const entries = [...this.#entries.values()];
    return states.map((state) => [state, entries.filter((entry) => entry.states.includes(state)).length]);
  }
}
