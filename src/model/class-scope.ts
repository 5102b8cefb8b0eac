// Which Services belong to a controller that owns a load balancer class.
import type { V1LoadBalancerIngress, V1Service } from '@kubernetes/client-node';
import { annotationPath, INGRESS, othersLastWrite } from './managers.ts';
import type { Policy } from './policy.ts';
import { slimService, type Kept, type Service } from './service.ts';
import { whyOutOfScope } from './scope.ts';

/** The selector and the namespaces are the webhook's. They never narrow what a controller's own class gives it. */
export interface ClassRule extends Pick<Policy, 'serviceSelector' | 'watchNamespaces'> {
  claimClassless: boolean;
}

/**
 * A controller gives up a Service's address on `Deleting` and `NotLoadBalancer`. A mistyped setting or label can cause the
 * others, so there it first needs evidence that someone else serves the Service.
 */
export type ClassScope =
  'Ours' | 'Deleting' | 'NotLoadBalancer' | 'OtherClass' | 'Classless' | 'ManagedByWebhook';

export function classScope(service: V1Service, ownClass: string, rule: ClassRule): ClassScope {
  const { namespace = '', labels = {}, deletionTimestamp } = service.metadata ?? {};
  const { type, loadBalancerClass } = service.spec ?? {};
  if (deletionTimestamp) return 'Deleting';
  if (type !== 'LoadBalancer') return 'NotLoadBalancer';
  if (loadBalancerClass) return loadBalancerClass === ownClass ? 'Ours' : 'OtherClass';
  if (!rule.claimClassless) return 'Classless';
  // The webhook serves classless Services whatever its own class is.
  const whyNot = whyOutOfScope(
    { namespace, labels, type, loadBalancerClass: undefined },
    { ...rule, loadBalancerClass: '' },
  );
  return whyNot ? 'Ours' : 'ManagedByWebhook';
}

export function callsForRelease(scope: ClassScope): scope is 'Deleting' | 'NotLoadBalancer' {
  return scope === 'Deleting' || scope === 'NotLoadBalancer';
}

/** For the warning on a Service that has a controller's finalizer, and keeps its address, but is out of its scope. */
export const WHY_NOT_OURS = {
  OtherClass: 'it has another load balancer class',
  Classless: 'it has no load balancer class and --claim-classless is off',
  ManagedByWebhook: 'the webhook manages it',
} as const;

/** A Service as a controller sees it that has a class and a finalizer, and publishes addresses in the status. */
export interface ClassService extends Service {
  scope: ClassScope;
  finalizers: readonly string[];
  /** It has that controller's finalizer. */
  hasFinalizer: boolean;
  /** The whole entries of `status.loadBalancer`. */
  published: readonly V1LoadBalancerIngress[];
  /** Who else last set those, or the controller's annotations. */
  rival: string | undefined;
}

export function slimOfClass(
  raw: V1Service,
  ours: Kept & { class: string; finalizer: string },
  rule: ClassRule,
): ClassService {
  const finalizers = raw.metadata?.finalizers ?? [];
  return {
    ...slimService(raw, ours),
    scope: classScope(raw, ours.class, rule),
    finalizers,
    hasFinalizer: finalizers.includes(ours.finalizer),
    published: raw.status?.loadBalancer?.ingress ?? [],
    rival: othersLastWrite(raw.metadata, [INGRESS, ...(ours.annotations ?? []).map(annotationPath)])?.manager,
  };
}
