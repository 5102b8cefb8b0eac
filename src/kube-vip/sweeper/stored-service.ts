import type { V1Service } from '@kubernetes/client-node';
import { appliersOf, writerOf, type Applied } from '../plan/managers.ts';
import { ownRecordKey } from '../plan/record.ts';
import { concernsUs, slimAnnotated, type AnnotatedService } from '../plan/service.ts';
import { announcedValue, occupy } from '../../ports/conflicts.ts';
import type { PortIndex } from '../../ports/port-index.ts';
import { SERVICES } from '../../kube/paths.ts';
import type { WatchCache } from '../../kube/watch-cache.ts';
import type { Policy } from '../../model/policy.ts';
import type { Service } from '../../model/service.ts';
import { OVER_BUDGET, type NamespaceBudget } from '../../reconcile/namespace-budget.ts';
import type { Runtime } from '../../runtime/runtime.ts';

/** A Service as the sweeper keeps it. */
export interface StoredService extends AnnotatedService {
  /** The field manager that last set the value, unless that is us. */
  writer?: string | undefined;
  applied?: Applied[] | undefined;
}

export type ServiceCache = WatchCache<V1Service, StoredService>;

/** Keeps our Services and those that they could clash with. Of one that does not fit in the budget, only the name. */
export function slimStored(
  raw: V1Service,
  policy: Policy,
  budget: NamespaceBudget<Service>,
): StoredService | undefined {
  const service: StoredService = slimAnnotated(raw, policy);
  const isOurs = concernsUs(service, policy);
  if (!isOurs && !announcedValue(service, policy) && service.externalIps.length === 0) return undefined;
  if (!budget.admit(service))
    return {
      ...service,
      annotations: {},
      records: [],
      ports: [],
      ingress: [],
      externalIps: [],
      exceeds: OVER_BUDGET,
    };
  if (!isOurs) return service;
  service.writer = writerOf(raw, policy.annotationKey);
  service.applied = appliersOf(raw, [policy.annotationKey, ownRecordKey(policy)]);
  return service;
}

export interface TrackedServices {
  ports: PortIndex;
  budget: NamespaceBudget<Service>;
}

/** The watch has no selector: a Service that left the scope while we were away can be found only by its record. */
export function trackServices(
  runtime: Runtime,
  policy: Policy,
  { ports, budget }: TrackedServices,
  timeoutSeconds: number,
): ServiceCache {
  const slim = (raw: V1Service): StoredService | undefined => slimStored(raw, policy, budget);
  const services = runtime.watch({ resource: SERVICES, slim, timeoutSeconds });
  services.subscribe(runtime.stopped, (key, service) => {
    if (service) occupy(ports, service, announcedValue(service, policy));
    else ports.set(key);
    if (!service && budget.release(key)) void services.refresh(runtime.stopped);
  });
  return services;
}
