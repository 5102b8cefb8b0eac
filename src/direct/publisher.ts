import type { V1Service } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { isDeepStrictEqual } from 'node:util';
import { brief } from '../addresses/causes.ts';
import { causeOf } from './plan/cause.ts';
import { isServed, type DirectCluster } from './plan/cluster.ts';
import { decideStatus, type StatusDecision } from './plan/decide.ts';
import { statusPatch, type StatusPatch } from './plan/patch.ts';
import { directName } from './plan/policy.ts';
import type { DirectService } from './plan/service.ts';
import { hasStatus, noteRefusal, Refusal } from '../kube/errors.ts';
import { subjectOf } from '../kube/events.ts';
import { SERVICES } from '../kube/paths.ts';
import type { WatchCache } from '../kube/watch-cache.ts';
import { keyOf } from '../model/names.ts';
import type { NodeTracker } from '../reconcile/node-tracker.ts';
import { Contests } from '../runtime/contests.ts';
import type { Result, Term } from '../runtime/controller.ts';
import { NodeDependencies } from '../reconcile/node-dependencies.ts';
import { Debouncer } from '../runtime/debouncer.ts';

export interface Parts {
  cluster: DirectCluster;
  tracker: NodeTracker;
  services: WatchCache<V1Service, DirectService>;
  countPatch: (outcome: 'written' | 'conflict' | 'failed') => void;
  log: Logger;
}

/** No watch tells that an older Service has stopped wanting an address that it never had. */
const YIELD_AGAIN_MS = 500;

const addressesOf = (service: DirectService | undefined): string[] =>
  service ? [...service.ingress, ...service.externalIps] : [];

const occupation = (service: DirectService | undefined): unknown =>
  service && [addressesOf(service), service.ports, service.addedPorts, isServed(service)];

/** Keeps the statuses as decided, for one term. */
export class Publisher {
  readonly #parts: Parts;
  readonly #term: Term;
  readonly #interests: NodeDependencies;
  readonly #contests = new Contests();
  /** Those with something amiss. They depend on more than `NodeDependencies` follows, so they are woken freely. */
  readonly #troubled = new Set<string>();
  /** Those that we last saw with their addresses. An empty status names no author, so only this shows a wipe. */
  readonly #published = new Set<string>();
  /** Those whose condition is yet to tell of a pause. A rival may wipe it too, so it is written once for each. */
  readonly #unreported = new Set<string>();
  #ipvsNode: string | undefined;

  constructor(parts: Parts, term: Term) {
    const { cluster, tracker, services } = parts;
    this.#parts = parts;
    this.#term = term;
    this.#interests = new NodeDependencies(tracker, term, 0);
    cluster.isContested = (service) => this.#contests.pauseLeft(keyOf(service)) > 0;
    cluster.refused.clear();
    this.#ipvsNode = cluster.ipvsNode;
    const settling = new Debouncer(0, term.signal, () => this.#wakeAfterNodeChange());
    tracker.onChange(term.signal, () => settling.noteChange());
    services.subscribe(term.signal, (key, service, previous) => {
      if (service?.uid !== previous?.uid) this.#forget(key);
      if (isDeepStrictEqual(occupation(service), occupation(previous))) return;
      for (const version of [previous, service])
        if (version) this.#wakeNeighbours(version, addressesOf(version));
    });
  }

  async reconcile(key: string): Promise<Result> {
    const service = this.#parts.cluster.services.get(key);
    if (!service) return { standing: 'gone' };
    const isOverwritten = this.#isOverwritten(key, service);
    if (isOverwritten && this.#contests.givesWay(key)) this.#unreported.add(key);
    const decision = decideStatus(service, this.#parts.cluster);
    this.#follow(key, decision);

    const isReported = decision.action === 'report' && !this.#unreported.has(key);
    const patch = isReported ? undefined : statusPatch(service, decision, new Date());
    const result = this.#resultOf(key, service, decision);
    try {
      if (patch) await this.#write(service, decision, patch);
    } catch (error) {
      return error instanceof Refusal ? this.#refused(key, service, error) : { ...result, error };
    }
    this.#parts.cluster.refused.delete(key);
    this.#unreported.delete(key);
    if (isOverwritten && patch?.status.loadBalancer) this.#contests.noteRepair(key);
    if (decision.action === 'publish' && decision.addresses.length > 0) this.#published.add(key);
    else this.#published.delete(key);
    return result;
  }

  #isOverwritten(key: string, service: DirectService): boolean {
    if (!isServed(service)) return false;
    return (
      service.authors.ingress !== undefined || (service.ingress.length === 0 && this.#published.has(key))
    );
  }

  #follow(key: string, { desired, notices }: StatusDecision): void {
    this.#interests.update(key, this.#parts.cluster.nodes, desired?.list);
    this.#interests.done(key);
    if (notices.length > 0 || desired?.isHeld) this.#troubled.add(key);
    else this.#troubled.delete(key);
  }

  #resultOf(key: string, service: DirectService, { outcome, notices, isYielding }: StatusDecision): Result {
    if (service.outOfScope) return { standing: 'gone' };
    const afterPause = outcome === 'StatusContested' ? this.#contests.pauseLeft(key) : undefined;
    const again = isYielding ? YIELD_AGAIN_MS : afterPause;
    return { standing: { subject: subjectOf(SERVICES, service), outcome, notices }, again };
  }

  /** The condition cannot say so, which leaves the Event and the gauge. */
  #refused(key: string, service: DirectService, error: Refusal): Result {
    this.#parts.cluster.refused.add(key);
    const notices = [{ reason: 'WriteRefused' as const, message: error.message }];
    return { standing: { subject: subjectOf(SERVICES, service), outcome: 'WriteRefused', notices }, error };
  }

  async #write(service: DirectService, decision: StatusDecision, patch: StatusPatch): Promise<void> {
    const { cluster, tracker, services, countPatch, log } = this.#parts;
    const { addresses, outcome } = decision;
    // Now, since the Nodes may move on during the write.
    const cause = causeOf(service, decision, cluster.nodes, (address) =>
      tracker.history.formerOwner(address),
    );
    const release = cluster.claims.reserve(service, addresses);
    try {
      const { metadata } = await services
        .patch(service, patch, this.#term.signal, directName(cluster.policy))
        .catch(noteRefusal);
      // A patch that a webhook reverts still succeeds.
      if (metadata?.resourceVersion === service.resourceVersion)
        throw new Refusal(
          'An admission webhook undid the change of the status. Find it, and exempt nodevip.',
        );
    } catch (error) {
      countPatch(hasStatus(error, 404, 409) ? 'conflict' : 'failed');
      this.#wakeNeighbours(service, addresses);
      throw error;
    } finally {
      release();
    }
    countPatch('written');
    const [from, to] = [service.ingress, addresses].map((list) => brief(list.join() || undefined));
    log.info({ service: keyOf(service), from, to, reason: outcome, cause }, 'Wrote the status');
    if (cause === undefined) return;
    const message = `Changed from ${from} to ${to}: ${cause}`;
    this.#term.events.normal(subjectOf(SERVICES, service), 'ValueChanged', message);
  }

  #wakeAfterNodeChange(): void {
    const { ipvsNode, services } = this.#parts.cluster;
    const keys = ipvsNode === this.#ipvsNode ? this.#troubled : services.keys();
    this.#ipvsNode = ipvsNode;
    for (const key of keys) this.#term.queue.add(key);
  }

  /** Those that may wait for one of the addresses, or be published on it too. */
  #wakeNeighbours(service: DirectService, addresses: readonly string[]): void {
    if (addresses.length === 0) return;
    const shared = new Set(addresses);
    for (const other of this.#parts.cluster.claims.neighbours(service)) {
      const key = keyOf(other);
      if (this.#troubled.has(key) || other.ingress.some((address) => shared.has(address)))
        this.#term.queue.add(key);
    }
  }

  #forget(key: string): void {
    this.#interests.update(key, this.#parts.cluster.nodes, undefined);
    this.#interests.done(key);
    this.#contests.forget(key);
    this.#parts.cluster.refused.delete(key);
    this.#troubled.delete(key);
    this.#published.delete(key);
    this.#unreported.delete(key);
  }
}
