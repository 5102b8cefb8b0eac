// The writes that carry a plan out.
import type { KubernetesObject, V1Service } from '@kubernetes/client-node';
import type { CallOptions, KubeClient } from '../../kube/client.ts';
import { hasStatus, ignoring, PlainError } from '../../kube/errors.ts';
import { pathOf } from '../../kube/paths.ts';
import type { WatchCache } from '../../kube/watch-cache.ts';
import type { Named } from '../../model/names.ts';
import type { StringMap } from '../../model/string-map.ts';
import { ServiceWriter } from '../../reconcile/service-writer.ts';
import type { Settings } from './caches.ts';
import { CREATION_ORDER, KINDS, type Child, type Content, type Kind } from './children.ts';
import { FINALIZER, proxyName } from './naming.ts';
import { planExternalIps, planWithdrawal } from './plan.ts';
import { slimProxied, type ProxiedService } from './service.ts';

export class Writer extends ServiceWriter<ProxiedService> {
  readonly #client: KubeClient;
  readonly #namespace: string;
  readonly #call: CallOptions;

  constructor(
    client: KubeClient,
    cache: WatchCache<V1Service, ProxiedService>,
    settings: Settings,
    signal?: AbortSignal,
  ) {
    super(client, cache, (raw) => slimProxied(raw, settings), signal);
    this.#client = client;
    this.#namespace = settings.proxyNamespace;
    this.#call = { signal };
  }

  readChild(kind: Kind, name: string): Promise<KubernetesObject> {
    return this.#client.get(this.#path(kind, name), this.#call);
  }

  /** Undefined if it exists. */
  createChild(
    kind: Kind,
    name: string,
    labels: StringMap,
    content: Content,
  ): Promise<KubernetesObject | undefined> {
    const body = { metadata: { name, labels }, ...content };
    return this.#client.create<KubernetesObject>(this.#path(kind), body, this.#call).catch((error) => {
      // Here a 404 is no lost race: the namespace is missing.
      if (hasStatus(error, 404)) throw new PlainError(error.message);
      return ignoring(409)(error);
    });
  }

  /** Whole fields are replaced, since a merge or an apply would leave what somebody added to them. */
  patchChild(child: Child, labels: StringMap, content: Content): Promise<KubernetesObject> {
    const values = Object.entries({ 'metadata/labels': { ...child.labels, ...labels }, ...content });
    const operations = values.map(([path, value]) => ({ op: 'add', path: `/${path}`, value }));
    return this.#client.jsonPatch(this.#path(child.kind, child.name), operations, this.#call);
  }

  async deleteChild(kind: Kind, name: string): Promise<void> {
    const options = { propagationPolicy: 'Background' };
    await this.#client.delete(this.#path(kind, name), options, this.#call).catch(ignoring(404));
  }

  /**
   * Removes the address, the proxy and then the finalizer. An owner reference cannot cross namespaces, so each object
   * is deleted here, and by name, since it may have lost its labels.
   */
  async release(named: Named, found: ProxiedService | undefined): Promise<void> {
    let service = found;
    const ingress = service && planWithdrawal(service);
    if (service && ingress) service = await this.setStatus(service, { loadBalancer: { ingress } });
    // There only the proxy tells that the finalizer is stale, so the proxy must outlast it.
    if (service?.scope === 'OtherClass') service = await this.#unmark(service);
    for (const kind of CREATION_ORDER.toReversed()) await this.deleteChild(kind, proxyName(named));
    if (service) await this.#unmark(service);
  }

  async #unmark(service: ProxiedService): Promise<ProxiedService> {
    return service.hasFinalizer
      ? this.removeFinalizer(service, FINALIZER, planExternalIps(service, []))
      : service;
  }

  #path(kind: Kind, name?: string): string {
    return pathOf(KINDS[kind].resource, { namespace: this.#namespace, name });
  }
}
