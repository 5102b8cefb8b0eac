import type { KubernetesObject } from '@kubernetes/client-node';
import { Election, type Candidacy } from '../kube/election.ts';
import { hasStatus, PlainError } from '../kube/errors.ts';
import { EventRecorder } from '../kube/events.ts';
import type { ChangeListener, WatchCache } from '../kube/watch-cache.ts';
import type { Named } from '../model/names.ts';
import { messageOf } from '../model/text.ts';
import type { MetricName } from './metrics.ts';
import type { Runtime } from './runtime.ts';
import { REPEAT_AFTER_MS, ReportedConditions } from './reported-conditions.ts';
import { WorkQueue } from './work-queue.ts';

/** One spell as the leader. Whatever is remembered in it is forgotten with it. */
export interface Term {
  /** Aborts when the Lease is lost. Every write must carry it. */
  signal: AbortSignal;
  queue: WorkQueue;
  events: EventRecorder;
  conditions: ReportedConditions;
}

export interface Result {
  requeueAfterMs?: number | undefined;
}

/** If it throws, it is run again with backoff. A 404 or 409 of the API server is a lost race, and no failure. */
export type Reconcile = (key: string) => Promise<Result>;

export interface Watch {
  /** Completes "waiting for ...". */
  what: string;
  cache: Pick<WatchCache<KubernetesObject, unknown>, 'isSynced' | 'synced' | 'refresh'>;
  feed: (term: Term) => void;
}

/** `keys` says what a change concerns. By default that is the object itself. */
export function watching<Raw extends KubernetesObject, Item>(
  what: string,
  cache: WatchCache<Raw, Item>,
  keys: (...change: Parameters<ChangeListener<Item>>) => Iterable<string> = (key) => [key],
): Watch {
  const feed = ({ signal, queue }: Term): void =>
    cache.subscribe(signal, (...change) => {
      for (const key of keys(...change)) queue.add(key);
    });
  return { what, cache, feed };
}

export interface Controller {
  /** Its name is also the source of the controller's Events. */
  lease: Named;
  /** What each leader leaves on the Lease for the next. */
  handover?: Pick<Candidacy, 'annotations' | 'onTakeover'>;
  watches: readonly Watch[];
  concurrency: number;
  /** Counts the objects under each of these outcomes and reasons, on the leader. */
  gauge?: { name: MetricName; states: readonly string[] };
  /** Send Events only while the queue is idle. */
  eventsYield?: boolean;
  /** Keeps notices out of the log, where tenants' slips would drown the rest. */
  isQuiet?: boolean;
  /** Whether the replica is ready before the watches are. */
  isReadyEarly?: boolean;
  lead: (term: Term) => Reconcile;
}

/** A queue that is never idle still lets an Event out this often. */
const EVENT_PATIENCE_MS = 5000;
/** A replica that leads this soon after its first lists has been no follower. */
const JUST_LISTED_MS = 1000;

/** Runs the controller whenever this replica holds its Lease, until the runtime stops. */
export async function runController(runtime: Runtime, controller: Controller): Promise<void> {
  const { client, log, metrics, stopping } = runtime;
  const { lease, watches, gauge } = controller;
  if (!controller.isReadyEarly)
    for (const { what, cache } of watches) runtime.readyWhen(what, () => cache.isSynced);
  await Promise.all(watches.map(({ cache }) => cache.synced(stopping)));
  const listedAt = performance.now();

  let leading: { queue: WorkQueue; conditions: ReportedConditions } | undefined;
  const countReconcile = metrics.counter('reconciles_total', ['done', 'failed']);
  metrics.gauge('leader', () => Number(leading !== undefined));
  metrics.gauge('queue_depth', () => leading?.queue.depth ?? 0);
  if (gauge) metrics.gauge(gauge.name, () => leading?.conditions.count(gauge.states) ?? []);

  async function lead(signal: AbortSignal): Promise<void> {
    // A follower's watch can stall unnoticed, and it would then undo the last leader's work.
    if (performance.now() - listedAt > JUST_LISTED_MS)
      await Promise.all(watches.map(({ cache }) => cache.refresh(signal)));
    if (signal.aborted) return;
    const [queue, events] = [new WorkQueue(signal), new EventRecorder(client, log, lease.name)];
    const conditions = new ReportedConditions(events, controller.isQuiet ? undefined : log);
    leading = { queue, conditions };
    signal.addEventListener('abort', () => (leading = undefined), { once: true });
    const term = { signal, queue, events, conditions };
    const reconcile = controller.lead(term);
    for (const { feed } of watches) feed(term);
    queue.addEvery(REPEAT_AFTER_MS / 3, () => conditions.withNotices());

    queue.start(controller.concurrency, async (key) => {
      try {
        const { requeueAfterMs } = await reconcile(key);
        if (requeueAfterMs !== undefined) queue.addAfter(key, requeueAfterMs);
        countReconcile('done');
      } catch (error) {
        if (signal.aborted) return;
        const hasFailed = !hasStatus(error, 404, 409);
        countReconcile(hasFailed ? 'failed' : 'done');
        const details = error instanceof PlainError ? { key } : { key, err: error };
        if (hasFailed) log.warn(details, `Will try again. ${messageOf(error)}`);
        throw error;
      }
    });
    await events.run(signal, async () =>
      controller.eventsYield ? queue.lull(EVENT_PATIENCE_MS) : undefined,
    );
    await queue.idle();
  }

  await new Election(client, log, { lease, ...controller.handover, lead }).run(stopping);
}
