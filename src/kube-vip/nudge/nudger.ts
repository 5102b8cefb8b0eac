import { isDeepStrictEqual } from 'node:util';
import { valueOf } from '../plan/service.ts';
import {
  announcementProblem,
  announcersOf,
  entryNodesOf,
  hasBeenServed,
  hasLocalPolicy,
  isForKubeVip,
  type Announcers,
} from '../plan/announcements.ts';
import { namedBy, NUDGE } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import type { Notice } from '../../model/reasons.ts';
import type { Service } from '../../model/service.ts';
import { lookup } from '../../model/string-map.ts';
import type { NodeTracker } from '../../reconcile/node-tracker.ts';
import type { Term } from '../../runtime/controller.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { Debouncer } from '../../runtime/debouncer.ts';
import type { ServiceCache } from '../sweeper/stored-service.ts';
import { Backlog } from './backlog.ts';
import { EndpointNodes } from './endpoint-nodes.ts';
import { nudge, removeLabel, triesOn, type NudgeParts } from './nudge.ts';
import { nudgeAfterOptOut } from './opt-out.ts';
import { NudgeSchedule } from './schedule.ts';
import { RateLimiter } from './rate-limiter.ts';

export interface NudgerParts {
  runtime: Runtime;
  policy: Policy;
  tracker: NodeTracker;
  services: ServiceCache;
  noNudge: boolean;
}

/** In a failover several agents report in quick succession. */
const REPORTS_SETTLE_MS = 500;

/** Sees whether kube-vip follows each value, nudges it where it does not, and says so where that does not help. */
export class Nudger {
  readonly #parts: NudgerParts;
  readonly #writer: NudgeParts;
  readonly #limiter: RateLimiter;
  readonly #endpoints: EndpointNodes;
  readonly #backlog = new Backlog();
  /** Only Services that kube-vip is behind with, or that carry our label. */
  readonly #watched = new Map<string, { uid?: string; schedule: NudgeSchedule; isLabelled: boolean }>();
  #announcers: Announcers;

  constructor(parts: NudgerParts, { signal, queue }: Term, countNudge: () => void) {
    const { runtime, tracker, services } = parts;
    this.#parts = parts;
    this.#writer = { client: runtime.client, services, signal, log: runtime.log, countNudge };
    this.#endpoints = new EndpointNodes(this.#writer);
    this.#limiter = new RateLimiter(queue, signal);
    this.#announcers = announcersOf([...tracker.nodes.items.values()]);
    const reports = new Debouncer(REPORTS_SETTLE_MS, signal, () => {
      for (const key of this.#readReports()) queue.add(key);
    });
    tracker.onChange(signal, () => reports.noteChange());
    if (!parts.noNudge) nudgeAfterOptOut(this.#writer, parts.policy);
  }

  /** For a Service that the sweeper has found or left right. `isManaged` is false for one that it leaves alone. */
  async check(key: string, isManaged: boolean): Promise<{ notices: Notice[]; requeueAfterMs?: number }> {
    const service = this.#parts.services.items.get(key);
    const value = service && isManaged ? this.#servedValue(service) : undefined;
    if (!service || value === undefined) {
      this.#watched.get(key)?.schedule.suspend();
      this.#limiter.forget(key);
      return { notices: [] };
    }
    const needsLocalPod =
      hasLocalPolicy(service) && entryNodesOf(service, value, this.#announcers).length > 0;
    const endpoints = needsLocalPod ? await this.#endpoints.of(service) : undefined;
    const problem = announcementProblem(service, value, this.#announcers, endpoints?.nodes);
    const schedule = this.#observe(key, service, value, problem);
    const nudgeAt = await this.#nudgeIfDue(key, service, value, schedule);

    const now = performance.now();
    const isOverdue = problem !== undefined && schedule.warnAt <= now;
    const next = Math.min(nudgeAt, isOverdue ? Infinity : schedule.warnAt, endpoints?.expiresAt ?? Infinity);
    return {
      notices: isOverdue ? [problem] : [],
      requeueAfterMs: next < Infinity ? Math.max(next - now, 0) : undefined,
    };
  }

  /** For a Service that is gone, or ours no longer. */
  async release(key: string): Promise<void> {
    this.#limiter.forget(key);
    this.#endpoints.forget(key);
    if (this.#watched.get(key)?.isLabelled) await removeLabel(this.#writer, namedBy(key));
    this.#watched.delete(key);
  }

  #servedValue(service: Service): string | undefined {
    const { policy } = this.#parts;
    return isForKubeVip(policy) && hasBeenServed(service) ? valueOf(service, policy) : undefined;
  }

  #observe(key: string, service: Service, value: string, problem: Notice | undefined): NudgeSchedule {
    const seen = { value, status: service.ingress.join(), problem: problem?.reason };
    const [known, now] = [this.#watched.get(key), performance.now()];
    const schedule =
      known && known.uid === service.uid
        ? known.schedule
        : new NudgeSchedule(seen, triesOn(service, value), now);
    if (schedule.observe(seen, now)) this.#backlog.noteFollowed(service.namespace, now);
    const isLabelled = lookup(service.labels, NUDGE) !== undefined;
    if (schedule.isSettled && !isLabelled) this.#watched.delete(key);
    else this.#watched.set(key, { uid: service.uid, schedule, isLabelled });
    return schedule;
  }

  /** Gives when the next one is due. Infinity also for a Service that the limiter will queue again. */
  async #nudgeIfDue(key: string, service: Service, value: string, schedule: NudgeSchedule): Promise<number> {
    if (this.#parts.noNudge) return Infinity;
    const dueAt = (): number => schedule.nudgeAt(this.#backlog.movedAt(service.namespace));
    if (dueAt() <= performance.now()) {
      // One with no status has no clients to lose, and anyone can make hundreds of those.
      if (!this.#limiter.take(key, service.ingress.length > 0)) return Infinity;
      const withReset = schedule.needsReset;
      await nudge(this.#writer, service, { value, attempt: schedule.tries + 1, withReset });
      schedule.nudged(performance.now(), withReset);
    }
    this.#limiter.forget(key);
    return dueAt();
  }

  /** Gives the Services that a change in the agents' reports may affect. */
  #readReports(): string[] {
    const { tracker, services } = this.#parts;
    const announcers = announcersOf([...tracker.nodes.items.values()]);
    if (isDeepStrictEqual(announcers, this.#announcers)) return [];
    this.#announcers = announcers;
    const concerned = [...services.items].filter(([key, service]) => {
      const value = this.#servedValue(service);
      return (
        value !== undefined &&
        (this.#watched.has(key) || hasLocalPolicy(service) || announcementProblem(service, value, announcers))
      );
    });
    return concerned.map(([key]) => key);
  }
}
