// Which allocation is a Service's own. Nothing is published or deleted on the word of an annotation.
import { PlainError } from '../../kube/errors.ts';
import { keyOf, namedBy, type Named } from '../../model/names.ts';
import type { Notice } from '../../model/reasons.ts';
import { quote } from '../../model/text.ts';
import { AddressApiError, type AddressApi, type Allocation } from './api.ts';
import { addressOf, candidateIds, formatPorts, isBeingReplaced, isLoss, isSupported, LOST } from './plan.ts';
import type { AllocatedService } from './service.ts';

export interface Search {
  allocation: Allocation | undefined;
  /** If there is none, what was wrong with each id. */
  rejections: Notice[];
}

interface Known {
  uid: string | undefined;
  allocation: Allocation;
  /** As we sent them. Absent if we found the allocation rather than made it. */
  ports: string | undefined;
  confirmedAt: number;
}

/** Spares the API the echo of our own writes, and covers one whose reads lag behind a POST. */
const TRUST_MS = 5 * 60_000;

const isFor = (allocation: Allocation, named: Named): boolean =>
  allocation.namespace === named.namespace && allocation.name === named.name;

/** The request itself was turned down, so the API holds nothing under its key. */
const isFinal = (error: unknown): boolean =>
  error instanceof AddressApiError &&
  error.status >= 400 &&
  error.status < 500 &&
  ![401, 403, 404, 405, 408, 429].includes(error.status);

/** It outlives a term, because it may hold the only copy of an id. */
export class Allocations {
  readonly #api: AddressApi;
  readonly #known = new Map<string, Known>();

  constructor(api: AddressApi) {
    this.#api = api;
  }

  keys(): Iterable<string> {
    return this.#known.keys();
  }

  portsOf(service: AllocatedService): string | undefined {
    return this.#known.get(keyOf(service))?.ports;
  }

  forget(key: string): void {
    this.#known.delete(key);
  }

  /** Another leader may have been at work. */
  doubtAll(): void {
    for (const known of this.#known.values()) known.confirmedAt = -Infinity;
  }

  async find(service: AllocatedService, signal: AbortSignal): Promise<Search> {
    const known = this.#known.get(keyOf(service));
    const isTrusted = known && performance.now() - known.confirmedAt < TRUST_MS;
    if (isTrusted && isFor(known.allocation, service) && addressOf(known.allocation))
      return { allocation: known.allocation, rejections: [] };
    const search = await this.#search(service, signal);
    // Asking again would only drain the pool.
    if (!search.allocation && known && !isFor(known.allocation, service)) throw misnamed(known.allocation);
    return search;
  }

  async create(service: AllocatedService): Promise<Allocation> {
    const { uid = '', namespace, name } = service;
    const ports = service.ports.filter(isSupported);
    // Whatever we knew is lost, and must not pass for the reply to this POST.
    this.forget(keyOf(service));
    const allocation = await this.#api.create(uid, namespace, name, ports);
    this.#remember(service, allocation, formatPorts(ports));
    if (!isFor(allocation, service)) throw misnamed(allocation);
    return allocation;
  }

  /** Gives what it deleted. */
  async release(service: AllocatedService, signal?: AbortSignal): Promise<Allocation | undefined> {
    const { allocation: found, rejections } = await this.#search(service, signal);
    const isGone = rejections.some(isLoss) && !isBeingReplaced(service);
    const allocation = found ?? (isGone ? undefined : await this.#recover(service));
    // The Service may want an address again before we have let go of it.
    const known = this.#known.get(keyOf(service));
    if (known) known.confirmedAt = -Infinity;
    if (allocation) await this.#api.delete(allocation.id, signal);
    return allocation;
  }

  /** For a Service that went without our finalizer, unless a new one of its name has brought the id along. */
  async releaseOrphan(
    key: string,
    present: AllocatedService | undefined,
    signal: AbortSignal,
  ): Promise<Allocation | undefined> {
    const known = this.#known.get(key);
    if (!known || known.uid === present?.uid) return undefined;
    const isInherited = present && candidateIds(present).includes(known.allocation.id);
    const found = isInherited ? undefined : await this.#api.get(known.allocation.id, signal);
    const orphan = found && isFor(found, namedBy(key)) ? found : undefined;
    if (orphan) await this.#api.delete(orphan.id, signal);
    this.forget(key);
    return orphan;
  }

  #remember(service: AllocatedService, allocation: Allocation, ports: string | undefined): void {
    this.#known.set(keyOf(service), { uid: service.uid, allocation, ports, confirmedAt: performance.now() });
  }

  async #search(service: AllocatedService, signal: AbortSignal | undefined): Promise<Search> {
    const known = this.#known.get(keyOf(service));
    const rejections: Notice[] = [];
    for (const id of candidateIds(service, known?.allocation.id)) {
      const allocation = await this.#api.get(id, signal);
      if (allocation && isFor(allocation, service)) {
        this.#remember(service, allocation, known?.allocation.id === allocation.id ? known.ports : undefined);
        return { allocation, rejections: [] };
      }
      rejections.push(rejectionOf(id, allocation));
    }
    return { allocation: undefined, rejections };
  }

  /** The reply to a POST may have been lost. Sending it again is the only way to learn that id. */
  async #recover(service: AllocatedService): Promise<Allocation | undefined> {
    const known = this.#known.get(keyOf(service));
    if (known || !service.ports.some(isSupported)) return undefined;
    try {
      return await this.create(service);
    } catch (error) {
      if (isFinal(error)) return undefined;
      throw error;
    }
  }
}

function rejectionOf(id: string, found: Allocation | undefined): Notice {
  if (!found) return { reason: LOST, message: `The API has no allocation ${quote(id)}` };
  return {
    reason: 'ForeignAllocation',
    message: `Allocation ${quote(id)} is another Service's, and is left alone`,
  };
}

function misnamed({ id }: Allocation): PlainError {
  return new PlainError(
    `The address API made allocation ${quote(id)} without this Service's namespace and name.`,
  );
}
