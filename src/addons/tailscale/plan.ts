// What to do about a Service and its proxy. Pure: reconciler.ts carries it out.
import { isDeepStrictEqual } from 'node:util';
import type { V1LoadBalancerIngress } from '@kubernetes/client-node';
import { callsForRelease } from '../../model/class-scope.ts';
import { lookup, type StringMap } from '../../model/string-map.ts';
import { splitList } from '../../model/text.ts';
import type { Child, Content } from './children.ts';
import { OUR_EXTERNAL_IPS } from './naming.ts';
import { forwardsTo, type Proxy } from './proxy.ts';
import { tailnetAddress } from './secrets.ts';
import { tcpPorts, type ProxiedService } from './service.ts';

export function planService(
  service: ProxiedService | undefined,
  proxy: Proxy,
): 'provide' | 'release' | 'leave' {
  if (!service || callsForRelease(service.scope)) return 'release';
  // A proxy that exists outlasts its last TCP port, and so keeps its address.
  if (service.scope === 'Ours' && (service.hasFinalizer || tcpPorts(service).length > 0)) return 'provide';
  if (Object.keys(proxy).length === 0) return 'leave';
  // A class changes only by way of a deletion or another type, which we must have missed.
  if (service.scope === 'OtherClass') return 'release';
  // Otherwise the proxy is that of an earlier Service of this name.
  return service.hasFinalizer || forwardsTo(proxy, service) ? 'leave' : 'release';
}

/** Before 1.34 the API server adds a null `creationTimestamp` to a pod template. */
function comparable(content: Content): unknown {
  return JSON.parse(JSON.stringify(content, (_, value: unknown) => value ?? undefined));
}

export function planChild(child: Child, labels: StringMap, wanted: Content): 'keep' | 'patch' | 'replace' {
  const { content } = child;
  const hasLabels = Object.entries(labels).every(([key, value]) => lookup(child.labels, key) === value);
  if (hasLabels && isDeepStrictEqual(comparable(content), wanted)) return 'keep';
  const canBeEdited =
    !content.immutable &&
    isDeepStrictEqual(content.roleRef, wanted.roleRef) &&
    isDeepStrictEqual(content.spec?.selector, wanted.spec?.selector);
  return canBeEdited ? 'patch' : 'replace';
}

/** Undefined leaves the status as it is: a proxy that restarts comes back with the same address. */
export function planIngress(service: ProxiedService, proxy: Proxy): V1LoadBalancerIngress[] | undefined {
  const { addresses = [], hostname } = proxy.Secret?.device ?? {};
  if (!proxy.Deployment?.isReady || addresses.length === 0) return undefined;
  // The proxy takes either family to the cluster IP, so a tailnet without the Service's own still serves it.
  const ofItsFamilies = addresses.filter(({ family }) => service.ipFamilies.includes(family));
  return (ofItsFamilies.length > 0 ? ofItsFamilies : addresses).map(({ text }, index) => ({
    ip: text,
    // With the default, VIP, kube-proxy would take the address for its own, around the tailnet's access rules.
    ipMode: 'Proxy',
    ...(index === 0 && hostname && { hostname }),
  }));
}

/** Where the API server does not know `ipMode` it drops it, which is no difference worth a write. */
export function isPublished(service: ProxiedService, ingress: readonly V1LoadBalancerIngress[]): boolean {
  return isDeepStrictEqual(
    service.published.map((entry: object) => ({ ipMode: 'Proxy', ...entry })),
    ingress,
  );
}

/** The status without our part, or undefined if we have none in it. */
export function planWithdrawal(service: ProxiedService): V1LoadBalancerIngress[] | undefined {
  const { published: ingress, scope } = service;
  if (!service.hasFinalizer || scope === 'OtherClass') return undefined;
  const others = ingress.filter(({ ip }) => !tailnetAddress(ip));
  return others.length < ingress.length ? others : undefined;
}

/** Makes `wanted` our entries of `spec.externalIPs`. One that somebody else listed first stays theirs. */
export function planExternalIps(
  service: ProxiedService,
  wanted: readonly string[],
): { metadata: object; spec: object } | undefined {
  const stored = service.annotations[OUR_EXTERNAL_IPS];
  const recorded = splitList(stored ?? '');
  const kept = service.externalIPs.filter((ip) => wanted.includes(ip) || !recorded.includes(ip));
  const added = wanted.filter((ip) => !kept.includes(ip));
  const record = wanted.filter((ip) => recorded.includes(ip) || added.includes(ip)).join(',') || undefined;
  const externalIPs = [...kept, ...added];
  if (record === stored && isDeepStrictEqual(externalIPs, service.externalIPs)) return undefined;
  return { metadata: { annotations: { [OUR_EXTERNAL_IPS]: record ?? null } }, spec: { externalIPs } };
}
