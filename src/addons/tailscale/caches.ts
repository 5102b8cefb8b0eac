import type { KubernetesObject, V1Secret, V1Service } from '@kubernetes/client-node';
import type { ClassRule } from '../../model/class-scope.ts';
import type { Collection } from '../../kube/list.ts';
import { SECRETS, SERVICES } from '../../kube/paths.ts';
import type { WatchCache, WatchOptions } from '../../kube/watch-cache.ts';
import { keyOf, namedBy } from '../../model/names.ts';
import { watching, type Watch } from '../../runtime/controller.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { CREATION_ORDER, KINDS, slimChild, type Child, type Kind } from './children.ts';
import { ANY_PROXY, AUTH_KEY, predecessorName, proxyName } from './naming.ts';
import type { ProxySettings } from './proxy.ts';
import { readAuthKey, type AuthKeyState } from './secrets.ts';
import { slimProxied, type ProxiedService } from './service.ts';

export interface Settings extends ClassRule, ProxySettings {
  name: string;
  systemNamespace: string;
  setExternalIps: boolean;
  serviceWatchTimeout: number;
}

const API_SERVICE = 'default/kubernetes';

export function servicesOfInterest(settings: Settings): WatchOptions<V1Service, ProxiedService> {
  const slim = (raw: V1Service): ProxiedService | undefined => {
    const service = slimProxied(raw, settings);
    const matters =
      service.scope !== 'NotLoadBalancer' || service.hasFinalizer || keyOf(service) === API_SERVICE;
    return matters ? service : undefined;
  };
  return { resource: SERVICES, slim, timeoutSeconds: settings.serviceWatchTimeout };
}

export function childrenOfKind(kind: Kind, namespace: string): Collection<KubernetesObject, Child> {
  const slim = (raw: KubernetesObject): Child | undefined => {
    const child = slimChild(kind, raw);
    return child.owner ? child : undefined;
  };
  return { resource: KINDS[kind].resource, namespace, labelSelector: ANY_PROXY, slim };
}

/** The Services, their proxies' objects and whether there is an auth key. */
export class Caches {
  readonly services: WatchCache<V1Service, ProxiedService>;
  readonly children: Record<Kind, WatchCache<KubernetesObject, Child>>;
  readonly #authKey: WatchCache<V1Secret, AuthKeyState>;
  readonly #namespace: string;

  constructor(runtime: Runtime, settings: Settings) {
    const { proxyNamespace: namespace, serviceWatchTimeout: timeoutSeconds } = settings;
    const watch = (kind: Kind) => runtime.watch({ ...childrenOfKind(kind, namespace), timeoutSeconds });
    const fieldSelector = `metadata.name=${AUTH_KEY.name}`;
    this.#namespace = namespace;
    this.services = runtime.watch(servicesOfInterest(settings));
    this.children = Object.fromEntries(
      CREATION_ORDER.map((kind) => [kind, watch(kind)]),
    ) as Caches['children'];
    this.#authKey = runtime.watch(
      { resource: SECRETS, namespace, fieldSelector, slim: readAuthKey, timeoutSeconds },
      'auth-key',
    );
  }

  get authKey(): AuthKeyState {
    return this.#authKey.items.get(keyOf({ namespace: this.#namespace, name: AUTH_KEY.name })) ?? 'missing';
  }

  /** Whether pods are given an IPv6 address for the API server. */
  get isApiOnIpv6(): boolean {
    return this.services.items.get(API_SERVICE)?.ipFamilies[0] === 'IPv6';
  }

  /** Orphans show as Services that are gone. */
  get watches(): Watch[] {
    const owners = (_: string, ...versions: (Child | undefined)[]): string[] =>
      versions.flatMap((child) => child?.owner ?? []);
    return [
      watching('the Services', this.services, (key) =>
        key === API_SERVICE ? this.services.items.keys() : [key],
      ),
      watching('the auth key', this.#authKey, () => this.services.items.keys()),
      ...CREATION_ORDER.map((kind) => watching(`the proxies' ${kind}s`, this.children[kind], owners)),
    ];
  }

  ownChildren(key: string): Child[] {
    return this.#named(proxyName(namedBy(key)), key);
  }

  /** What tailscale-load-balancer-controller made for the Service. */
  predecessors(key: string): Child[] {
    return this.#named(predecessorName(namedBy(key)), key);
  }

  #named(name: string, owner: string): Child[] {
    return CREATION_ORDER.flatMap(
      (kind) => this.children[kind].items.get(keyOf({ namespace: this.#namespace, name })) ?? [],
    ).filter((child) => child.owner === owner);
  }
}
