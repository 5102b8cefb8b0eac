import type { V1Service } from '@kubernetes/client-node';
import type { ClassService } from '../model/class-scope.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/errors.ts';
import { pathOf, SERVICES } from '../kube/paths.ts';
import type { Patch, WatchCache } from '../kube/watch-cache.ts';
import { keyOf, namedBy } from '../model/names.ts';
import type { Edits } from '../model/string-map.ts';
import { RivalBackoff } from '../runtime/rival-backoff.ts';
import { verified } from '../runtime/verified.ts';

/** Each write gives the Service as it then is, and fails with 409 if it had changed since it was read. */
export class ServiceWriter<S extends ClassService> {
  readonly #backoffs = new Map<string, RivalBackoff>();
  readonly #client: KubeClient;
  readonly #cache: WatchCache<V1Service, S>;
  readonly #slim: (raw: V1Service) => S;
  readonly #signal: AbortSignal | undefined;

  /** `slim` is the cache's own, but drops no Service. */
  constructor(
    client: KubeClient,
    cache: WatchCache<V1Service, S>,
    slim: (raw: V1Service) => S,
    signal?: AbortSignal,
  ) {
    this.#client = client;
    this.#cache = cache;
    this.#slim = slim;
    this.#signal = signal;
  }

  backoffOf(service: S): RivalBackoff {
    const backoff = this.#backoffs.get(keyOf(service)) ?? new RivalBackoff();
    this.#backoffs.set(keyOf(service), backoff);
    return backoff;
  }

  forget(key: string): void {
    this.#backoffs.delete(key);
  }

  /** From the API server, for a step that cannot be undone. */
  async read(key: string): Promise<S | undefined> {
    const path = pathOf(SERVICES, namedBy(key));
    const raw = await this.#client.get<V1Service>(path, { signal: this.#signal }).catch(ignoring(404));
    if (raw) this.#cache.observe(raw);
    return raw && this.#slim(raw);
  }

  /** Without a patch, nothing is written. */
  async patch(service: S, patch: Patch | undefined): Promise<S> {
    return patch ? this.#slim(await this.#cache.patch(service, patch, this.#signal)) : service;
  }

  /** As `patch`, but it gives way to a rival. `part` and `goal` are as in `Write`. */
  async keep(service: S, part: string, goal: unknown, patch: Patch | undefined): Promise<S> {
    if (!patch) return service;
    const write = { part, goal: [service.uid, goal], rival: service.rival };
    return this.backoffOf(service).write(write, () => this.patch(service, patch));
  }

  setStatus(service: S, status: object | undefined): Promise<S> {
    return this.patch(service, status && { status });
  }

  /** For what exists nowhere else, so that neither a conflict nor the end of the term may stop the write. */
  async annotateRegardless(service: S, annotations: Edits): Promise<S> {
    const metadata = { uid: service.uid, annotations: Object.fromEntries(annotations) };
    return this.#slim(await this.#cache.patch({ ...service, resourceVersion: undefined }, { metadata }));
  }

  async addFinalizer(service: S, finalizer: string): Promise<S> {
    if (service.hasFinalizer) return service;
    const patch = { metadata: { finalizers: [...service.finalizers, finalizer] } };
    const write = { part: 'the finalizers', goal: [service.uid, finalizer], rival: service.rival };
    const send = (): Promise<V1Service> => verified(patch, this.#cache.patch(service, patch, this.#signal));
    return this.#slim(await this.backoffOf(service).write(write, send));
  }

  /** Removes the finalizer, in one write with the patch. */
  removeFinalizer(service: S, finalizer: string, patch: Patch = {}): Promise<S> {
    this.forget(keyOf(service));
    const finalizers = service.finalizers.filter((other) => other !== finalizer);
    return this.patch(service, { ...patch, metadata: { ...patch.metadata, finalizers } });
  }
}
