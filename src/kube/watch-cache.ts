import { EventEmitter, once } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { KubernetesObject, V1Status } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { FIELD_MANAGER, type Named } from '../model/names.ts';
import { isNewer } from '../model/resource-version.ts';
import type { KubeClient } from './client.ts';
import { ApiError, hasStatus, PlainError } from './errors.ts';
import { keyOfObject, listAll, type Collection } from './list.ts';
import { pathOf } from './paths.ts';
import { backoffMs, FailureLog, pause } from './retry.ts';

export interface WatchOptions<Raw, Item> extends Collection<Raw, Item> {
  /** Until the watch is renewed. It bounds how long a dead connection, or a restore from a backup, goes unseen. */
  timeoutSeconds: number;
  /** What to log while the API server does not serve the resource, in place of its bare 404. */
  whenNotServed?: string;
}

/** `item` is undefined when the object is gone, and `previous` when it is new. */
export type ChangeListener<Item> = (key: string, item: Item | undefined, previous: Item | undefined) => void;

/** One with a status goes to that subresource. */
export type Patch = Partial<Record<'metadata' | 'spec' | 'status', object>>;

/** How long after its own timeout the server gets to end a watch. */
const DEADLINE_MARGIN_MS = 3000;
const PROBE_TIMEOUT_MS = 5000;
const MAX_BACKOFF_MS = 5000;
/** A watch that ends sooner than this counts as a failure, so that a proxy that cuts it cannot make us spin. */
const MIN_HEALTHY_MS = 900;
/** A watch that keeps ending badly costs a list only this often. */
const RELIST_GAP_MS = 15_000;

/** A copy of a collection that follows the API server through every fault, and tells of real changes only. */
export class WatchCache<Raw extends KubernetesObject, Item> {
  /** The resource version up to which the items are current. */
  version = '';
  readonly #items = new Map<string, Item>();
  readonly #client: KubeClient;
  readonly #options: WatchOptions<Raw, Item>;
  readonly #failures: FailureLog;
  readonly #events = new EventEmitter().setMaxListeners(0);
  /** The versions of objects that we saw before the watch did. */
  readonly #ahead = new Map<string, string>();
  #heardAt = performance.now();
  #lists = { started: 0, finished: 0, wanted: 1 };
  #listedAt = -Infinity;
  /** When to list because a watch ended badly. Behind any outage may be a restore, even to a version above ours. */
  #relistAt = Infinity;
  #watch: AbortController | undefined;

  constructor(client: KubeClient, log: Logger, options: WatchOptions<Raw, Item>) {
    this.#client = client;
    this.#options = options;
    this.#failures = new FailureLog(log, `watch ${options.resource.plural}`);
  }

  /** By `namespace/name`. */
  get items(): ReadonlyMap<string, Item> {
    return this.#items;
  }

  get isSynced(): boolean {
    return this.#lists.finished > 0;
  }

  /** Since the API server last showed that the watch is alive. */
  get ageSeconds(): number {
    return (performance.now() - this.#heardAt) / 1000;
  }

  /** Resolves after the first list, or when the signal aborts. */
  synced(signal: AbortSignal): Promise<void> {
    return this.#listed(1, signal);
  }

  /** Resolves after a list that began after this call, or when the signal aborts. */
  refresh(signal: AbortSignal): Promise<void> {
    this.#wantList();
    this.#watch?.abort();
    return this.#listed(this.#lists.wanted, signal);
  }

  /** Calls the listener for every present item, then for every change until the signal aborts. */
  subscribe(signal: AbortSignal, listener: ChangeListener<Item>): void {
    if (signal.aborted) return;
    for (const [key, item] of this.#items) listener(key, item, undefined);
    // One listener's failure must not keep a change from the others.
    const guarded: ChangeListener<Item> = (...change) => {
      try {
        listener(...change);
      } catch (error) {
        this.#failures.failed(error);
      }
    };
    this.#events.on('change', guarded);
    signal.addEventListener('abort', () => this.#events.off('change', guarded), { once: true });
  }

  /** Takes in the reply to a call of our own, so that nobody acts on the version before it. */
  observe(raw: Raw): void {
    const [key, version] = [keyOfObject(raw), raw.metadata?.resourceVersion ?? ''];
    if (!isNewer(version, this.#ahead.get(key) ?? this.version)) return;
    const item = this.#options.slim(raw);
    this.#ahead.set(key, version);
    this.#set(key, item);
  }

  /**
   * A merge patch that fails with 409 if the object has changed since we read it. Either way the cache then has the
   * newest version, even if its watch has stalled.
   */
  async patch(
    object: Named & { resourceVersion: string | undefined },
    patch: Patch,
    signal?: AbortSignal,
    fieldManager = FIELD_MANAGER,
  ): Promise<Raw> {
    const path = pathOf(this.#options.resource, object);
    const body = { ...patch, metadata: { ...patch.metadata, resourceVersion: object.resourceVersion } };
    try {
      const stored = await this.#client.mergePatch<Raw>(patch.status ? `${path}/status` : path, body, {
        signal,
        query: { fieldManager },
      });
      this.observe(stored);
      return stored;
    } catch (error) {
      if (hasStatus(error, 409)) this.observe(await this.#client.get<Raw>(path, { signal }));
      throw error;
    }
  }

  async run(signal: AbortSignal): Promise<void> {
    const interrupt = (): void => this.#watch?.abort();
    // Another call's timeout is the earliest sign that this connection may be dead too.
    this.#client.on('silence', interrupt);
    signal.addEventListener('abort', interrupt, { once: true });
    let failuresInARow = 0;
    while (!signal.aborted) {
      const startedAt = performance.now();
      const wasInterrupted = await this.#listAndWatch(signal);
      const isHealthy = this.#heardAt > startedAt && performance.now() - startedAt > MIN_HEALTHY_MS;
      if (isHealthy) failuresInARow = 0;
      else if (!wasInterrupted) await pause(backoffMs(failuresInARow++, MAX_BACKOFF_MS), signal);
    }
    this.#client.off('silence', interrupt);
  }

  /** Whether it was interrupted on purpose. */
  async #listAndWatch(signal: AbortSignal): Promise<boolean> {
    const watch = (this.#watch = new AbortController());
    let isOpen = false;
    const onOpen = (): void => {
      isOpen = true;
      this.#heardAt = performance.now();
      this.#failures.succeeded();
    };
    try {
      const isDue = this.#lists.wanted > this.#lists.finished || performance.now() >= this.#relistAt;
      if (isDue || (await this.#hasGoneBack(watch.signal))) await this.list(signal);
      if (!(await this.#follow(watch.signal, onOpen))) this.#suspect();
    } catch (error) {
      this.#suspect();
      if (watch.signal.aborted && !(error instanceof PlainError)) return true;
      if (!isOpen || error instanceof ApiError) this.#wantList();
      this.#report(error);
    }
    return false;
  }

  /** A watch from a version that the server has yet to reach is accepted, and stays silent. */
  async #hasGoneBack(signal: AbortSignal): Promise<boolean> {
    const { resource, namespace, labelSelector, fieldSelector } = this.#options;
    const known = [this.version, ...this.#ahead.values()];
    const query = { labelSelector, fieldSelector, limit: '1' };
    const { metadata } = await this.#client.get<KubernetesObject>(pathOf(resource, { namespace }), {
      query,
      signal,
      timeoutMs: PROBE_TIMEOUT_MS,
    });
    return known.some((version) => isNewer(version, metadata?.resourceVersion ?? version));
  }

  /** Whether the watch lasted as long as we asked. */
  async #follow(signal: AbortSignal, onOpen: () => void): Promise<boolean> {
    const { resource, namespace, labelSelector, fieldSelector } = this.#options;
    const startedAt = performance.now();
    const untilRelist = Math.max(Math.ceil((this.#relistAt - startedAt) / 1000), 1);
    const seconds = Math.min(this.#options.timeoutSeconds, untilRelist);
    const query = {
      labelSelector,
      fieldSelector,
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.version,
      timeoutSeconds: String(seconds),
    };
    const options = { query, signal, timeoutMs: seconds * 1000 + DEADLINE_MARGIN_MS };
    await this.#client.stream(pathOf(resource, { namespace }), options, onOpen, (line) =>
      this.#receive(line),
    );
    return performance.now() - startedAt > seconds * MIN_HEALTHY_MS;
  }

  #suspect(): void {
    this.#relistAt = this.#listedAt + RELIST_GAP_MS;
  }

  /** One object that cannot be read must not stop the rest. It stays as it was, until a later list. */
  #slim(raw: Raw): Item | undefined {
    try {
      return this.#options.slim(raw);
    } catch (error) {
      this.#failures.failed(error);
      this.#relistAt = Math.min(this.#relistAt, performance.now() + RELIST_GAP_MS);
      return this.#items.get(keyOfObject(raw));
    }
  }

  #report(error: unknown): void {
    const { whenNotServed } = this.#options;
    if (whenNotServed && hasStatus(error, 404)) this.#failures.failed(new PlainError(whenNotServed));
    else if (!hasStatus(error, 410)) this.#failures.failed(error);
  }

  #wantList(): void {
    this.#lists.wanted = this.#lists.started + 1;
  }

  async #listed(number: number, signal: AbortSignal): Promise<void> {
    while (this.#lists.finished < number && !signal.aborted) {
      await once(this.#events, 'listed', { signal }).catch(() => undefined);
    }
  }

  /** A command that needs no watch calls this in place of `run`. */
  async list(signal: AbortSignal): Promise<void> {
    const number = ++this.#lists.started;
    this.#ahead.clear();
    this.#relistAt = Infinity;
    // Compared page by page: all at the end would keep reviews waiting, and the collection in memory twice.
    const slim = (raw: Raw): Item | undefined => {
      const [item, known] = [this.#slim(raw), this.#items.get(keyOfObject(raw))];
      return isDeepStrictEqual(item, known) ? known : item;
    };
    const { items, version } = await listAll(this.#client, { ...this.#options, slim }, signal);
    this.version = version;
    for (const key of new Set([...this.#items.keys(), ...items.keys()]))
      this.#update(key, items.get(key), version);
    this.#heardAt = this.#listedAt = performance.now();
    this.#lists.finished = number;
    this.#events.emit('listed');
  }

  #receive(line: string): void {
    const { type, object } = JSON.parse(line) as { type: string; object: Raw & V1Status };
    if (type === 'ERROR') throw new ApiError(object.code ?? 500, object.message ?? 'the watch failed');
    this.#heardAt = performance.now();
    const [key, version] = [keyOfObject(object), object.metadata?.resourceVersion ?? this.version];
    // In a sweep, every event is the echo of a reply that we have already taken in.
    const isEcho = type === 'MODIFIED' && this.#ahead.get(key) === version;
    const isNews = !isEcho && type !== 'BOOKMARK';
    // Before the version moves on: if this throws, the watch ends and brings the event again.
    const item = isNews && type !== 'DELETED' ? this.#options.slim(object) : undefined;
    this.version = version;
    if (isEcho) this.#ahead.delete(key);
    if (isNews) this.#update(key, item, version);
  }

  #update(key: string, item: Item | undefined, version: string): void {
    if (isNewer(this.#ahead.get(key) ?? '', version)) return;
    this.#ahead.delete(key);
    this.#set(key, item);
  }

  #set(key: string, item: Item | undefined): void {
    const previous = this.#items.get(key);
    if (isDeepStrictEqual(item, previous)) return;
    if (item === undefined) this.#items.delete(key);
    else this.#items.set(key, item);
    this.#events.emit('change', key, item, previous);
  }
}
