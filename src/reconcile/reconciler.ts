// The loop under every delivery, for one term as the leader: when to write a Service, and what to report of it.
import type { V1Service } from '@kubernetes/client-node';
import { brief } from '../addresses/causes.ts';
import { hasStatus, Refusal } from '../kube/errors.ts';
import { subjectOf } from '../kube/events.ts';
import { SERVICES } from '../kube/paths.ts';
import type { Patch, WatchCache } from '../kube/watch-cache.ts';
import { keyOf } from '../model/names.ts';
import type { Reason } from '../model/reasons.ts';
import type { Service } from '../model/service.ts';
import { attempt, NoticeError } from '../runtime/attempt.ts';
import type { Result, Term } from '../runtime/controller.ts';
import { Debouncer } from '../runtime/debouncer.ts';
import { BackingOff, RivalBackoff } from '../runtime/rival-backoff.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { apply, type Writer } from './apply.ts';
import type { Delivery, Plan, ServiceRecord } from './delivery.ts';
import { FreshNodes } from './fresh-nodes.ts';
import { NodeDependencies } from './node-dependencies.ts';
import type { NodeTracker } from './node-tracker.ts';

export interface ReconcilerParts<S> {
  runtime: Runtime;
  tracker: NodeTracker;
  services: WatchCache<V1Service, S>;
  /** Node changes this close together make one write. */
  settleMs: number;
  countPatch: (outcome: 'written' | 'conflict' | 'failed') => void;
  fieldManager?: string;
  /** What a Service is told while we back off from a rival. */
  contested?: Reason;
}

/** How soon a port conflict is looked at again after a change that may have ended it. */
const RECHECK_CONFLICTS_MS = 200;

export class Reconciler<S extends Service, P extends Plan, State> {
  readonly records = new Map<string, ServiceRecord<State>>();
  readonly #parts: ReconcilerParts<S>;
  readonly #term: Term;
  readonly #delivery: Delivery<S, P, State>;
  readonly #writer: Writer<S>;
  readonly #freshNodes: FreshNodes<S>;
  readonly #dependencies: NodeDependencies;
  readonly #nodeChanges: Debouncer;
  readonly #otherChanges: Debouncer;
  /** Keys that wait for the Nodes to settle, and keys that wait for another Service to leave a port. */
  readonly #postponed = new Set<string>();
  readonly #inConflict = new Set<string>();

  constructor(parts: ReconcilerParts<S>, term: Term, delivery: Delivery<S, P, State>) {
    const { tracker, services, settleMs, fieldManager } = parts;
    const { signal, queue, events } = term;
    this.#parts = parts;
    this.#term = term;
    this.#delivery = delivery;
    const formerOwner = (address: string): string | undefined => tracker.history.formerOwner(address);
    this.#writer = { services, events, signal, fieldManager, formerOwner };
    this.#freshNodes = new FreshNodes(services.items, () => tracker.nodes.refresh(signal), signal);

    const wake = (key: string): void => {
      const record = this.records.get(key);
      if (record) record.isDue = true;
      queue.add(key);
    };
    const digest = delivery.nodesDigest?.bind(delivery) ?? ((): string => '');
    this.#dependencies = new NodeDependencies({ nodes: () => tracker.view().nodes, digest, wake, signal });
    this.#nodeChanges = new Debouncer(settleMs, signal, () => {
      this.#postponed.forEach(wake);
      this.#postponed.clear();
      this.#dependencies.wakeChanged();
    });
    tracker.onChange(signal, () => this.#nodeChanges.noteChange());

    this.#otherChanges = new Debouncer(RECHECK_CONFLICTS_MS, signal, () => {
      for (const key of this.#inConflict) queue.add(key);
    });
    services.subscribe(signal, (_key, service) => {
      this.recheckConflicts();
      // The Service that had the port first is hurt too, and has no change of its own to wake it.
      for (const other of service ? delivery.overlapping(service) : [])
        if (!this.#inConflict.has(other)) queue.add(other);
    });
  }

  async reconcile(key: string): Promise<Result> {
    const service = this.#parts.services.items.get(key);
    const record = service && this.#recordOf(key, service);
    const plan = service && record && this.#delivery.plan(service, record);
    this.#dependencies.set(key, plan);
    if (plan?.notices.some(({ reason }) => reason === 'PortConflict' || reason === 'HostPortInUse'))
      this.#inConflict.add(key);
    else this.#inConflict.delete(key);
    if (!service || !record || !plan) return this.#forget(key);
    if (plan.patch && this.#mustWait(key, service, plan, record)) return {};

    const subject = subjectOf(SERVICES, service);
    return attempt(this.#term, { subject, contested: this.#parts.contested }, async (found) => {
      const stored = plan.patch && (await this.#write(service, { ...plan, patch: plan.patch }, record));
      if (!plan.patch) record.backoff.reached(plan.write);
      if (record.failures > 0) this.recheckConflicts();
      [record.failures, record.blocked, record.isDue] = [0, undefined, false];
      const { notices = [], requeueAfterMs } = await this.#delivery.afterWrite(service, plan, record, stored);
      found.outcome = plan.outcome;
      found.notices.push(...plan.notices, ...notices);
      return { requeueAfterMs };
    });
  }

  /** A Service that was deleted and made again has no past, even if we never saw it gone. */
  #recordOf(key: string, { uid }: S): ServiceRecord<State> {
    const known = this.records.get(key);
    const record =
      known && known.uid === uid ? known : { uid, backoff: new RivalBackoff(), state: {}, failures: 0 };
    this.records.set(key, record);
    return record;
  }

  async #forget(key: string): Promise<Result> {
    this.records.delete(key);
    this.#term.conditions.forget(key);
    await this.#delivery.onForget?.(key);
    return {};
  }

  /** Whether the write waits for the Nodes: for a burst of changes to end, or for a fresh list. Either queues it again. */
  #mustWait(key: string, service: S, { list, mayGoBackwards }: P, { isDue }: ServiceRecord<State>): boolean {
    if (!list) return false;
    if (this.#nodeChanges.isPending && !isDue) this.#postponed.add(key);
    else if (mayGoBackwards && !this.#freshNodes.areNewerThan(service))
      void this.#freshNodes.list().then(() => this.#term.queue.add(key));
    else return false;
    return true;
  }

  async #write(service: S, plan: P & { patch: Patch }, record: ServiceRecord<State>): Promise<V1Service> {
    const send = (): Promise<V1Service> => this.#send(service, plan);
    try {
      return await record.backoff.write(
        plan.write,
        () => this.#delivery.write?.(service, plan, send, record) ?? send(),
      );
    } catch (error) {
      record.failures++;
      // Others may have been waiting for this write.
      if (!record.blocked) this.recheckConflicts();
      if (error instanceof BackingOff) {
        if (record.blocked !== 'BackingOff') await this.#delivery.onBackOff?.(service);
        record.blocked = 'BackingOff';
      }
      if (!(error instanceof Refusal)) throw error;
      record.blocked = 'Refused';
      throw new NoticeError('WriteRefused', error.message);
    }
  }

  async #send(service: S, plan: P & { patch: Patch }): Promise<V1Service> {
    const { runtime, tracker, countPatch } = this.#parts;
    try {
      const { stored, cause } = await apply(this.#writer, service, plan, tracker.view().nodes);
      countPatch('written');
      const [from, to] = [plan.from, plan.to].map(brief);
      runtime.log.info({ service: keyOf(service), from, to, reason: plan.outcome, cause }, 'Patched');
      return stored;
    } catch (error) {
      const isMoot = this.#term.signal.aborted || hasStatus(error, 404);
      if (!isMoot) countPatch(hasStatus(error, 409) ? 'conflict' : 'failed');
      throw error;
    }
  }

  /** For a change that may have ended a conflict. */
  recheckConflicts(): void {
    if (this.#inConflict.size > 0) this.#otherChanges.noteChange();
  }
}
