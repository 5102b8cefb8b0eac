import { pause } from '../kube/retry.ts';

const MIN_GAP_MS = 1000;
/** A tenant can forge a record that asks for a list, so lists may take only this share of the time. */
const MAX_DUTY = 0.1;
const MAX_GAP_MS = 30_000;

/** Nodes that were listed after a Service was read are at least as new as those that its addresses came from. */
export class FreshNodes<S extends object> {
  readonly #services: ReadonlyMap<string, S>;
  readonly #listNodes: () => Promise<void>;
  readonly #signal: AbortSignal;
  readonly #readBeforeList = new WeakSet<S>();
  #next: Promise<void> | undefined;
  /** Gives the earliest time for the next list, once the last has ended. */
  #notBefore = Promise.resolve(0);

  constructor(services: ReadonlyMap<string, S>, listNodes: () => Promise<void>, signal: AbortSignal) {
    this.#services = services;
    this.#listNodes = listNodes;
    this.#signal = signal;
  }

  areNewerThan(service: S): boolean {
    return this.#readBeforeList.has(service);
  }

  /** Resolves after a list that began after the call. One list serves all who are waiting. */
  list(): Promise<void> {
    return (this.#next ??= this.#notBefore.then((time) => this.#listAt(time)));
  }

  async #listAt(time: number): Promise<void> {
    await pause(Math.max(time - performance.now(), 0), this.#signal);
    this.#next = undefined;
    const [startedAt, read, listing] = [performance.now(), [...this.#services.values()], this.#listNodes()];
    this.#notBefore = Promise.allSettled([listing]).then(() => {
      const now = performance.now();
      return now + Math.min(Math.max((now - startedAt) / MAX_DUTY, MIN_GAP_MS), MAX_GAP_MS);
    });
    await listing;
    for (const service of read) this.#readBeforeList.add(service);
  }
}
