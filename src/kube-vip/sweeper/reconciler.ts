// The sweeper for one term as the leader: when to write, and what to report.
import { brief } from '../../addresses/causes.ts';
import type { Decision } from '../plan/decide.ts';
import { concernsUs, valueOf } from '../plan/service.ts';
import { announcedValue, conflictWarnings, type ConflictIndex } from '../../ports/conflicts.ts';
import { hasStatus, Refusal } from '../../kube/errors.ts';
import { subjectOf } from '../../kube/events.ts';
import { SERVICES } from '../../kube/paths.ts';
import { SETTINGS_DIGEST } from '../../model/names.ts';
import { policyDigest, type Policy } from '../../model/policy.ts';
import { notice, type Notice } from '../../model/reasons.ts';
import type { NodeTracker } from '../../reconcile/node-tracker.ts';
import { contestMessage, Contests } from '../../runtime/contests.ts';
import type { Result, Term } from '../../runtime/controller.ts';
import { NodeDependencies } from '../../reconcile/node-dependencies.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { Debouncer } from '../../runtime/debouncer.ts';
import type { Standing } from '../../runtime/reported-conditions.ts';
import type { ServiceCache, StoredService } from './stored-service.ts';
import { Sweeper } from './sweeper.ts';
import { Nudger } from '../nudge/nudger.ts';

export interface ContinuousParts {
  runtime: Runtime;
  policy: Policy;
  tracker: NodeTracker;
  services: ServiceCache;
  conflicts: ConflictIndex;
  settleMs: number;
  noNudge: boolean;
}

export interface Counters {
  patch: (outcome: 'written' | 'conflict' | 'failed') => void;
  repair: () => void;
  nudge: () => void;
}

/** How soon a clash is looked at again after another Service has changed, which may have ended it. */
const RECHECK_CLASHES_MS = 1000;

export class Reconciler {
  readonly #parts: ContinuousParts;
  readonly #term: Term;
  readonly #count: Counters;
  readonly #sweeper: Sweeper;
  readonly #interests: NodeDependencies;
  readonly #nudger: Nudger;
  readonly #contests = new Contests();
  readonly #clashing = new Set<string>();
  /** Services that were stored under other settings. What is wrong with them is no miss of the webhook's. */
  readonly #inherited: Set<string>;

  constructor(parts: ContinuousParts, term: Term, count: Counters) {
    const { runtime, policy, tracker, services, settleMs } = parts;
    const { signal, queue, events } = term;
    this.#parts = parts;
    this.#term = term;
    this.#count = count;
    this.#sweeper = new Sweeper({
      client: runtime.client,
      policy,
      services,
      events,
      signal,
      view: () => tracker.view(),
      listNodes: () => tracker.nodes.refresh(signal),
      formerOwner: (address) => tracker.history.formerOwner(address),
    });
    this.#interests = new NodeDependencies(tracker, term, settleMs);
    this.#nudger = new Nudger(parts, term, count.nudge);
    const earlier = tracker.leaseNotes[SETTINGS_DIGEST] ?? policyDigest(policy);
    this.#inherited = new Set(earlier === policyDigest(policy) ? [] : services.items.keys());
    const recheck = new Debouncer(RECHECK_CLASHES_MS, signal, () =>
      this.#clashing.forEach((key) => queue.add(key)),
    );
    services.subscribe(signal, (key, service) => {
      if (this.#clashing.size > 0) recheck.noteChange();
      if (service) this.#wakeClashing(key, service);
    });
  }

  async reconcile(key: string): Promise<Result> {
    const { policy, services, tracker } = this.#parts;
    const service = services.items.get(key);
    const decision = service && concernsUs(service, policy) ? this.#sweeper.decide(service) : undefined;
    this.#interests.update(key, tracker.view().nodes, decision?.list);
    if (!service || !decision) {
      for (const memory of [this.#sweeper, this.#contests]) memory.forget(key);
      for (const keys of [this.#clashing, this.#inherited]) keys.delete(key);
      this.#interests.done(key);
      await this.#nudger.release(key);
      return { standing: 'gone' };
    }
    const notYet = decision.edits.size > 0 ? this.#whyNotYet(key, service, decision) : undefined;
    if (notYet) return notYet;
    try {
      await this.#apply(key, service, decision);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const notices: Notice[] = [{ reason: 'WriteRefused', message: error.message }];
      return { standing: { subject: subjectOf(SERVICES, service), outcome: 'WriteRefused', notices }, error };
    }
    this.#interests.done(key);
    this.#inherited.delete(key);
    const { notices, again } = await this.#nudger.check(key, decision.list !== undefined);
    return { standing: this.#standing(key, service, decision, notices), again };
  }

  #whyNotYet(key: string, service: StoredService, decision: Decision): Result | undefined {
    const pauseMs = this.#sweeper.isOverwritten(service, decision) ? this.#pauseLeft(key) : 0;
    if (pauseMs > 0) {
      const warning = notice('RivalWriter', contestMessage(service.writer, 'the value'));
      return { standing: { subject: subjectOf(SERVICES, service), notices: [warning] }, again: pauseMs };
    }
    if (decision.list && this.#interests.postpones(key)) return {};
    return this.#sweeper.isInDoubt(service, decision) ? { again: this.#sweeper.listNodes() } : undefined;
  }

  #pauseLeft(key: string): number {
    this.#contests.givesWay(key);
    return this.#contests.pauseLeft(key);
  }

  async #apply(key: string, service: StoredService, decision: Decision): Promise<void> {
    if (decision.edits.size === 0) {
      await this.#sweeper.apply(service, decision);
      return;
    }
    const isRepair = !this.#inherited.has(key) && this.#sweeper.isRepair(service, decision);
    const isOverwritten = this.#sweeper.isOverwritten(service, decision);
    const cause = await this.#sweeper.apply(service, decision).catch((error) => {
      const isOver = this.#term.signal.aborted || hasStatus(error, 404);
      if (!isOver) this.#count.patch(hasStatus(error, 409) ? 'conflict' : 'failed');
      throw error;
    });
    this.#count.patch('written');
    if (isOverwritten) this.#contests.noteRepair(key);
    if (isRepair && cause !== undefined) this.#count.repair();
    const { runtime, policy } = this.#parts;
    const [from, to] = [valueOf(service, policy), decision.value].map(brief);
    runtime.log.info({ service: key, from, to, reason: decision.reason, cause }, 'Patched');
  }

  #standing(key: string, service: StoredService, decision: Decision, misses: Notice[]): Standing {
    const { list, value, reason, warnings } = decision;
    const clashes = list ? conflictWarnings(this.#parts.conflicts, service, value) : [];
    if (clashes.length > 0) this.#clashing.add(key);
    else this.#clashing.delete(key);
    return {
      subject: subjectOf(SERVICES, service),
      outcome: reason,
      notices: [...warnings, ...clashes, ...misses],
    };
  }

  /** The Service that had the port first is hurt too, and has no change of its own to wake it. */
  #wakeClashing(key: string, service: StoredService): void {
    const { policy, conflicts } = this.#parts;
    for (const { other } of conflicts.conflicts(key, announcedValue(service, policy) ?? '', service.ports))
      if (!this.#clashing.has(other)) this.#term.queue.add(other);
  }
}
