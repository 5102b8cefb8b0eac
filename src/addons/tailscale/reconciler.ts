// Carries the plan out for one Service at a time. It never waits for a proxy: the caches tell when one has logged in.
import type { KubernetesObject, V1LoadBalancerIngress } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { callsForRelease } from '../../model/class-scope.ts';
import { subjectOf } from '../../kube/events.ts';
import { SERVICES } from '../../kube/paths.ts';
import { digest } from '../../model/digest.ts';
import { namedBy } from '../../model/names.ts';
import { attempt } from '../../runtime/attempt.ts';
import type { Result, Term } from '../../runtime/controller.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { Caches, Settings } from './caches.ts';
import { CREATION_ORDER, slimChild, type Child, type Content, type Kind } from './children.ts';
import { FINALIZER, proxyLabels, proxyName } from './naming.ts';
import { isPublished, planChild, planExternalIps, planIngress, planService } from './plan.ts';
import { wantedContent, type Proxy } from './proxy.ts';
import type { ProxiedService } from './service.ts';
import { warningsFor } from './warnings.ts';
import { Writer } from './writer.ts';

const fingerprint = ({ labels, content }: Child, wanted: Content): string =>
  digest(JSON.stringify([labels, content, wanted]));

/** What became of our last write to each object. An admission webhook may have added to it, and that is no edit to undo. */
type Memory = Partial<Record<Kind, string>>;

export class Reconciler {
  readonly #log: Logger;
  readonly #term: Term;
  readonly #caches: Caches;
  readonly #settings: Settings;
  readonly #writer: Writer;
  readonly #memories = new Map<string, Memory>();
  /** The UIDs of what a release has removed, for as long as the caches still show any of it. */
  readonly #removed = new Map<string, Set<string | undefined>>();

  constructor({ client, log }: Runtime, term: Term, caches: Caches, settings: Settings) {
    this.#log = log;
    this.#term = term;
    this.#caches = caches;
    this.#settings = settings;
    this.#writer = new Writer(client, caches.services, settings, term.signal);
  }

  async reconcile(key: string): Promise<Result> {
    const service = this.#caches.services.items.get(key);
    const proxy: Proxy = Object.fromEntries(
      this.#caches.ownChildren(key).map((child) => [child.kind, child]),
    );
    if (!service?.hasFinalizer && Object.keys(proxy).length === 0) this.#removed.delete(key);
    if (!service) {
      this.#memories.delete(key);
      this.#writer.forget(key);
      this.#term.conditions.forget(key);
      await this.#release(key, undefined, proxy);
      return {};
    }
    const subject = subjectOf(SERVICES, service);
    return attempt(this.#term, { subject, failure: 'ProxyFailed' }, async ({ notices }) => {
      const { proxyNamespace } = this.#settings;
      notices.push(...warningsFor(service, proxy, { proxyNamespace, authKey: this.#caches.authKey }));
      const plan = planService(service, proxy);
      if (plan === 'release') await this.#release(key, service, proxy);
      if (plan === 'provide')
        await this.#provide(key, await this.#writer.addFinalizer(service, FINALIZER), proxy);
    });
  }

  async #provide(key: string, service: ProxiedService, proxy: Proxy): Promise<void> {
    const memory = this.#memories.get(key) ?? {};
    this.#memories.set(key, memory);
    for (const kind of CREATION_ORDER) proxy[kind] = await this.#provideChild(kind, service, proxy, memory);
    const ingress = planIngress(service, proxy);
    await this.#publish(key, service, ingress);
    // Only now, so that the Service stays reachable while it changes hands.
    if (ingress) await this.#removePredecessors(key);
  }

  async #provideChild(kind: Kind, service: ProxiedService, proxy: Proxy, memory: Memory): Promise<Child> {
    const [name, labels, cached] = [proxyName(service), proxyLabels(service), proxy[kind]];
    const settings = { ...this.#settings, isApiOnIpv6: this.#caches.isApiOnIpv6 };
    const wanted = wantedContent(kind, service, proxy, settings);
    const planFor = (child: Child): ReturnType<typeof planChild> =>
      memory[kind] === fingerprint(child, wanted) ? 'keep' : planChild(child, labels, wanted);
    if (cached && planFor(cached) === 'keep') return cached;

    const took = (raw: KubernetesObject, verb: string): Child => {
      const child = slimChild(kind, raw);
      this.#caches.children[kind].observe(raw);
      memory[kind] = fingerprint(child, wanted);
      this.#log.info({ namespace: service.namespace, name: service.name }, `${verb} the ${kind} ${name}`);
      return child;
    };
    const write = { part: `the ${kind} ${name}`, goal: [service.uid, wanted], rival: cached?.rival };
    return this.#writer.backoffOf(service).write(write, async () => {
      const created = cached ? undefined : await this.#writer.createChild(kind, name, labels, wanted);
      if (created && kind === 'Deployment') {
        const message = `Created the Deployment ${settings.proxyNamespace}/${name}, and waiting for it to log in`;
        this.#term.events.normal(subjectOf(SERVICES, service), 'ProxyCreated', message);
      }
      if (created) return took(created, 'Created');

      // One that exists and is not in the cache has lost its labels.
      const child = cached ?? slimChild(kind, await this.#writer.readChild(kind, name));
      const plan = planFor(child);
      if (plan === 'keep') return child;
      if (plan === 'patch') return took(await this.#writer.patchChild(child, labels, wanted), 'Updated');
      await this.#writer.deleteChild(kind, name);
      // A finalizer of somebody's may keep it for a while. Its end then brings the Service up again.
      const replacement = await this.#writer.createChild(kind, name, labels, wanted);
      return replacement ? took(replacement, 'Replaced') : child;
    });
  }

  async #publish(
    key: string,
    found: ProxiedService,
    ingress: V1LoadBalancerIngress[] | undefined,
  ): Promise<void> {
    let service = found;
    const ips = ingress?.flatMap(({ ip }) => ip ?? []);
    if (ingress && !isPublished(service, ingress)) {
      service = await this.#writer.keep(service, 'the status', ingress, {
        status: { loadBalancer: { ingress } },
      });
      const message = `On the tailnet at ${[...(ips ?? []), ...(ingress[0]?.hostname ? [ingress[0].hostname] : [])].join(', ')}`;
      this.#term.events.normal(subjectOf(SERVICES, service), 'AddressPublished', message);
      this.#log.info({ key }, message);
    }
    const externalIps = this.#settings.setExternalIps ? ips : [];
    const patch = externalIps && planExternalIps(service, externalIps);
    await this.#writer.keep(service, 'spec.externalIPs', externalIps, patch);
  }

  async #release(key: string, cached: ProxiedService | undefined, proxy: Proxy): Promise<void> {
    const holdings = [...(cached?.hasFinalizer ? [cached] : []), ...Object.values(proxy)];
    const hasOwn = holdings.some(({ uid }) => !this.#removed.get(key)?.has(uid));
    if (!hasOwn && this.#caches.predecessors(key).length === 0) return;
    // A device's identity cannot be brought back, so a cache's word is not enough.
    const service = await this.#writer.read(key);
    if (planService(service, proxy) !== 'release') return;
    if (!service || callsForRelease(service.scope)) await this.#removePredecessors(key);
    if (!hasOwn) return;
    await this.#writer.release(namedBy(key), service);
    const gone = service && service.scope !== 'Deleting' ? Object.values(proxy) : holdings;
    this.#removed.set(key, new Set(gone.map(({ uid }) => uid)));
    this.#log.info({ key }, 'Removed the proxy');
    const message = 'Removed the proxy: this is no longer a LoadBalancer';
    if (service?.scope === 'NotLoadBalancer' && service.hasFinalizer)
      this.#term.events.normal(subjectOf(SERVICES, service), 'ProxyRemoved', message);
  }

  async #removePredecessors(key: string): Promise<void> {
    for (const { kind, name } of this.#caches.predecessors(key).toReversed()) {
      await this.#writer.deleteChild(kind, name);
      this.#log.info({ key }, `Deleted the old controller's ${kind} ${name}`);
    }
  }
}
