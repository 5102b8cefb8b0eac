// Keeps each companion as its owner's plan says, in a queue of its own: neither's withdrawal waits for the other.
import type { V1Service } from '@kubernetes/client-node';
import { hasStatus, noteRefusal, Refusal } from '../../kube/errors.ts';
import { pathOf, SERVICES } from '../../kube/paths.ts';
import { keyOf } from '../../model/names.ts';
import { messageOf } from '../../model/text.ts';
import { CONCURRENCY } from '../../reconcile/apply.ts';
import { BackingOff, RivalBackoff } from '../../runtime/rival-backoff.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import type { StatusDecision } from '../plan/decide.ts';
import { statusPatch } from '../plan/patch.ts';
import { directName } from '../plan/policy.ts';
import type { DirectService } from '../plan/service.ts';
import { companionOf } from './companion.ts';
import { follows, removeCompanion, statusOf, storeCompanion } from './companion-writes.ts';
import type { WriterParts } from './parts.ts';

/** Nothing tells us that a quota has room again. */
const RETRY_MS = 30_000;

type Decide = (owner: DirectService) => StatusDecision;

interface Attempts {
  backoff: RivalBackoff;
  /** Until when we leave alone a spec that was refused. */
  refused?: { routing: string | undefined; until: number };
}

export class Companions {
  readonly #parts: WriterParts;
  readonly #decide: Decide;
  /** The keys are owners', or those of companions that may have none. */
  readonly #queue: WorkQueue;
  readonly #attempts = new Map<string, Attempts>();

  constructor(parts: WriterParts, decide: Decide) {
    const { term, services, cluster, runtime } = parts;
    this.#parts = parts;
    this.#decide = decide;
    this.#queue = new WorkQueue(term.signal);
    cluster.pairs.obstacles.clear();
    services.subscribe(term.signal, (key, service, previous) => {
      if (service?.uid !== previous?.uid) this.#forget(key);
      for (const version of [previous, service]) if (version) this.#noteChange(key, version);
    });
    this.#queue.start(CONCURRENCY, (key) =>
      this.#sync(key).catch((error) => {
        if (!term.signal.aborted && !hasStatus(error, 404, 409))
          runtime.log.warn({ key }, `Will try the companion again. ${messageOf(error)}`);
        throw error;
      }),
    );
  }

  /** Call it with each plan of an owner. */
  notePlan(owner: DirectService, { unlisted, hasSecondary }: StatusDecision): void {
    const key = keyOf(owner);
    if (hasSecondary || unlisted?.length || this.#storedFor(owner)) this.#queue.add(key);
    else this.#forget(key);
  }

  #noteChange(key: string, service: DirectService): void {
    const { term, cluster } = this.#parts;
    const companion = service.link ? service : this.#storedFor(service);
    if (!companion) return;
    for (const each of [key, keyOf(companion)]) this.#queue.add(each);
    const owner = cluster.pairs.ownerOf(service);
    if (owner) term.queue.add(keyOf(owner));
  }

  #forget(key: string): void {
    this.#attempts.delete(key);
    this.#parts.cluster.pairs.obstacles.delete(key);
  }

  /** Whoever its owner is. */
  #storedFor(owner: DirectService): DirectService | undefined {
    const { services, cluster } = this.#parts;
    const stored = services.items.get(keyOf(companionOf(owner, cluster.policy)));
    return stored?.link && stored;
  }

  async #sync(key: string): Promise<void> {
    const { services, cluster } = this.#parts;
    const service = services.items.get(key);
    if (!service) return;
    if (service.link) return cluster.pairs.ownerOf(service) ? undefined : this.#remove(service);
    const stored = this.#storedFor(service);
    if (stored && !cluster.pairs.ownerOf(stored)) await this.#remove(stored);
    try {
      await this.#keep(service, cluster.pairs.companionOf(service));
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof BackingOff)) throw error;
      await this.#giveUp(service, error);
    }
  }

  /** Takes one step. Each write brings the owner back here. */
  async #keep(owner: DirectService, companion: DirectService | undefined): Promise<void> {
    const { cluster } = this.#parts;
    const decision = this.#decide(owner);
    // Nothing is added until the owner's own status, which records its claim, is as planned.
    const isSettled = !statusPatch(owner, decision, new Date());
    const { unlisted = [] } = decision;
    if (!this.#isWanted(owner, decision)) return companion && this.#remove(companion);
    if (!companion) return isSettled ? this.#store(owner, undefined) : undefined;

    // Before the ports change: the owner may have lost an address through its new ones.
    const kept = companion.ingress.filter((text) => unlisted.includes(text));
    if (kept.length < companion.ingress.length) return this.#list(owner, companion, kept);
    if (companion.routing !== owner.routing || companion.link?.isOpened) return this.#store(owner, companion);
    if (cluster.pairs.obstacles.get(keyOf(owner))) this.#setObstacle(owner, null);
    if (isSettled && kept.length < unlisted.length) await this.#list(owner, companion, unlisted);
  }

  #attemptsOf(owner: DirectService): Attempts {
    const attempts = this.#attempts.get(keyOf(owner)) ?? { backoff: new RivalBackoff() };
    this.#attempts.set(keyOf(owner), attempts);
    return attempts;
  }

  #isWanted(owner: DirectService, { unlisted = [], hasSecondary }: StatusDecision): boolean {
    if (!owner.routing || (!hasSecondary && unlisted.length === 0)) return false;
    const { refused } = this.#attemptsOf(owner);
    const waitMs = refused && refused.routing === owner.routing ? refused.until - performance.now() : 0;
    if (waitMs > 0) this.#queue.addAfter(keyOf(owner), waitMs);
    return waitMs <= 0;
  }

  async #store(owner: DirectService, companion: DirectService | undefined): Promise<void> {
    const { runtime, term, services, cluster } = this.#parts;
    const read = (service: DirectService): Promise<V1Service> =>
      runtime.client.get(pathOf(SERVICES, service), { signal: term.signal });
    const [raw, stored] = await Promise.all([read(owner), companion && read(companion)]);
    // The plan was for the ports of one version.
    if (raw.metadata?.resourceVersion !== owner.resourceVersion) return services.observe(raw);
    const write = { part: 'its spec', goal: owner.routing };
    const result = await this.#attemptsOf(owner).backoff.write(write, () =>
      storeCompanion(runtime.client, cluster.policy, raw, stored, term.signal),
    );
    services.observe(result);
    if (!follows(result, raw, cluster.policy)) throw new Refusal('An admission webhook changes its spec.');
    runtime.log.info({ service: keyOf(owner) }, 'Stored the companion');
  }

  async #list(owner: DirectService, companion: DirectService, addresses: readonly string[]): Promise<void> {
    const { term, services, cluster } = this.#parts;
    // For any version, or constant edits could keep an address from going.
    const [anyVersion, metadata] = [{ ...companion, resourceVersion: undefined }, { uid: companion.uid }];
    const send = (): Promise<unknown> =>
      services
        .patch(anyVersion, { metadata, ...statusOf(addresses) }, term.signal, directName(cluster.policy))
        .catch(noteRefusal);
    await this.#attemptsOf(owner).backoff.write({ part: 'its status', goal: addresses }, send);
    this.#queue.add(keyOf(owner));
  }

  /** One that cannot follow its owner must go. The owner then lists every address itself. */
  async #giveUp(owner: DirectService, error: Refusal | BackingOff): Promise<void> {
    const waitMs = error instanceof BackingOff ? error.pauseMs : RETRY_MS;
    this.#attemptsOf(owner).refused = { routing: owner.routing, until: performance.now() + waitMs };
    this.#setObstacle(owner, `its companion Service cannot be kept. ${error.message}`);
    this.#queue.addAfter(keyOf(owner), waitMs);
    const companion = this.#storedFor(owner);
    if (companion) await this.#remove(companion);
  }

  #setObstacle(owner: DirectService, obstacle: string | null): void {
    this.#parts.cluster.pairs.obstacles.set(keyOf(owner), obstacle);
    this.#parts.term.queue.add(keyOf(owner));
  }

  #remove(companion: DirectService): Promise<void> {
    const { runtime, term, cluster } = this.#parts;
    return removeCompanion(runtime.client, cluster.policy, companion, term.signal);
  }
}
