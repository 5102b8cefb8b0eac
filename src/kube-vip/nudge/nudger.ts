import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { valueOf } from '../plan/service.ts';
import {
  announcersOf,
  entryNodesOf,
  hasBeenServed,
  hasLocalPolicy,
  isForKubeVip,
  missOf,
  type Announcers,
} from '../plan/announcements.ts';
import { hasStatus } from '../../kube/errors.ts';
import { keyOf, namedBy, NUDGE } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import type { Notice } from '../../model/reasons.ts';
import type { Service } from '../../model/service.ts';
import { lookup } from '../../model/string-map.ts';
import { messageOf } from '../../model/text.ts';
import type { NodeTracker } from '../../reconcile/node-tracker.ts';
import type { Term } from '../../runtime/controller.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { Debouncer } from '../../runtime/debouncer.ts';
import type { ServiceCache } from '../sweeper/stored-service.ts';
import { Backlog } from './backlog.ts';
import { EndpointNodes } from './endpoint-nodes.ts';
import { nudge, removeLabel, triesOn, type NudgeParts } from './nudge.ts';
import { nudgeAfterOptOut } from './opt-out.ts';
import { Progress } from './progress.ts';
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
  readonly #log: Logger;
  readonly #countNudge: () => void;
  readonly #limiter: RateLimiter;
  readonly #endpoints: EndpointNodes;
  readonly #backlog = new Backlog();
  /** Only Services that kube-vip is behind with, or that carry our label. */
  readonly #watched = new Map<string, { uid: string | undefined; progress: Progress; isLabelled: boolean }>();
  #announcers: Announcers;

  constructor(parts: NudgerParts, { signal, queue }: Term, countNudge: () => void) {
    const { runtime, tracker, services } = parts;
    this.#parts = parts;
    this.#writer = { client: runtime.client, services, signal };
    this.#endpoints = new EndpointNodes(this.#writer);
    this.#log = runtime.log;
    this.#countNudge = countNudge;
    this.#limiter = new RateLimiter(queue, signal);
    this.#announcers = announcersOf([...tracker.nodes.items.values()]);
    const reports = new Debouncer(REPORTS_SETTLE_MS, signal, () => {
      for (const key of this.#readReports()) queue.add(key);
    });
    tracker.onChange(signal, () => reports.noteChange());
    if (!parts.noNudge) nudgeAfterOptOut(this.#writer, parts.policy, this.#log, countNudge);
  }

  /** For a Service that the sweeper has found or left right. `isManaged` is false for one that it leaves alone. */
  async check(key: string, isManaged: boolean): Promise<{ notices: Notice[]; again?: number }> {
    const service = this.#parts.services.items.get(key);
    const value = service && isManaged ? this.#servedValue(service) : undefined;
    if (!service || value === undefined) {
      this.#watched.get(key)?.progress.suspend();
      this.#limiter.forget(key);
      return { notices: [] };
    }
    const needsLocalPod =
      hasLocalPolicy(service) && entryNodesOf(service, value, this.#announcers).length > 0;
    const endpoints = needsLocalPod ? await this.#endpoints.of(service) : undefined;
    const miss = missOf(service, value, this.#announcers, endpoints?.nodes);
    const progress = this.#observe(key, service, value, miss);
    const nudgeAt = await this.#nudgeIfDue(key, service, value, progress);

    const now = performance.now();
    const isOverdue = miss !== undefined && progress.warnAt <= now;
    const next = Math.min(nudgeAt, isOverdue ? Infinity : progress.warnAt, endpoints?.expiresAt ?? Infinity);
    return { notices: isOverdue ? [miss] : [], again: next < Infinity ? Math.max(next - now, 0) : undefined };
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

  #observe(key: string, service: Service, value: string, miss: Notice | undefined): Progress {
    const seen = { value, status: service.ingress.join(), miss: miss?.reason };
    const [known, now] = [this.#watched.get(key), performance.now()];
    const progress =
      known && known.uid === service.uid ? known.progress : new Progress(seen, triesOn(service, value), now);
    if (progress.observe(seen, now)) this.#backlog.noteFollowed(service.namespace, now);
    const isLabelled = lookup(service.labels, NUDGE) !== undefined;
    if (progress.isSettled && !isLabelled) this.#watched.delete(key);
    else this.#watched.set(key, { uid: service.uid, progress, isLabelled });
    return progress;
  }

  /** Gives when the next one is due. Infinity also for a Service that the limiter will queue again. */
  async #nudgeIfDue(key: string, service: Service, value: string, progress: Progress): Promise<number> {
    if (this.#parts.noNudge) return Infinity;
    const dueAt = (): number => progress.nudgeAt(this.#backlog.movedAt(service.namespace));
    if (dueAt() > performance.now()) this.#limiter.forget(key);
    // One with no status has no clients to lose, and anyone can make hundreds of those.
    else if (this.#limiter.take(key, service.ingress.length > 0)) await this.#nudge(service, value, progress);
    else return Infinity;
    return dueAt();
  }

  async #nudge(service: Service, value: string, progress: Progress): Promise<void> {
    const details = { service: keyOf(service), attempt: progress.tries + 1, withReset: progress.needsReset };
    try {
      await nudge(this.#writer, service, { value, ...details });
      this.#countNudge();
      this.#log.info(details, 'Nudged kube-vip');
    } catch (error) {
      if (this.#writer.signal.aborted || hasStatus(error, 404, 409)) throw error;
      // It counts as a try all the same, so that one that is always refused ends in the warning.
      this.#log.warn(details, `Could not nudge kube-vip. ${messageOf(error)}`);
    }
    progress.nudged(performance.now(), details.withReset);
  }

  /** Gives the Services for which the agents' news may matter. */
  #readReports(): string[] {
    const { tracker, services } = this.#parts;
    const announcers = announcersOf([...tracker.nodes.items.values()]);
    if (isDeepStrictEqual(announcers, this.#announcers)) return [];
    this.#announcers = announcers;
    const concerned = [...services.items].filter(([key, service]) => {
      const value = this.#servedValue(service);
      return (
        value !== undefined &&
        (this.#watched.has(key) || hasLocalPolicy(service) || missOf(service, value, announcers))
      );
    });
    return concerned.map(([key]) => key);
  }
}
