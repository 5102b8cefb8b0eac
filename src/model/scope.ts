// Which Services are ours.
import { PAUSED } from './names.ts';
import type { Policy } from './policy.ts';
import type { Outcome } from './reasons.ts';
import { matches } from './selector.ts';
import type { Service } from './service.ts';
import { lookup } from './string-map.ts';

export function whyOutOfScope(
  service: Pick<Service, 'namespace' | 'labels' | 'type' | 'loadBalancerClass'>,
  policy: Pick<Policy, 'serviceSelector' | 'watchNamespaces' | 'loadBalancerClass'>,
): Outcome | undefined {
  const { watchNamespaces, loadBalancerClass } = policy;
  if (watchNamespaces.length > 0 && !watchNamespaces.includes(service.namespace))
    return 'NamespaceNotWatched';
  if (!matches(policy.serviceSelector, service.labels)) return 'NotSelected';
  if (service.type !== 'LoadBalancer') return 'NotLoadBalancer';
  return (service.loadBalancerClass ?? loadBalancerClass) === loadBalancerClass ? undefined : 'OtherClass';
}

export function pauseSetting({ annotations }: Service): 'on' | 'off' | 'unreadable' {
  const text = lookup(annotations, PAUSED)?.trim().toLowerCase() || 'false';
  if (text === 'true') return 'on';
  return text === 'false' ? 'off' : 'unreadable';
}
