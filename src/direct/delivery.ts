// `direct` under the shared reconciler.
import type { V1Service } from '@kubernetes/client-node';
import type { WatchCache } from '../kube/watch-cache.ts';
import { keyOf } from '../model/names.ts';
import type { Delivery, Plan, ServiceRecord } from '../reconcile/delivery.ts';
import type { DirectCluster } from './plan/cluster.ts';
import { contested, decideStatus, type StatusDecision } from './plan/decide.ts';
import { conditionFor, statusPatch } from './plan/patch.ts';
import { directName } from './plan/policy.ts';
import { isMarked, type DirectService } from './plan/service.ts';

export interface DirectPlan extends Plan {
  decision: StatusDecision;
}

export interface DirectState {
  /** Whether the stored addresses have been found right, or put right, in this term. */
  isVerified: boolean;
}

export interface DeliveryParts {
  cluster: DirectCluster;
  services: WatchCache<V1Service, DirectService>;
  signal: AbortSignal;
  recordOf: (key: string) => ServiceRecord<DirectState> | undefined;
}

export const concernsUs = (service: DirectService | undefined): boolean =>
  service !== undefined && (!service.outOfScope || isMarked(service));

function planOf(service: DirectService, decision: StatusDecision, state: Partial<DirectState>): DirectPlan {
  const { ingress, ports, authors } = service;
  const { action, outcome, notices, addresses, desired, lost } = decision;
  const isConflict = ingress.some((address) => lost?.has(address));
  return {
    decision,
    outcome,
    notices,
    list: desired?.list,
    from: ingress.toSorted().join(),
    to: addresses.toSorted().join(),
    cause: isConflict ? 'PortConflict' : desired ? undefined : notices[0]?.reason,
    patch: statusPatch(service, decision, new Date()),
    write: {
      part: 'the status',
      goal: [action, addresses, ports, conditionFor(decision)],
      rival: authors.ingress,
    },
    mayGoBackwards: ingress.length > 0 && !state.isVerified,
  };
}

export function directDelivery(parts: DeliveryParts): Delivery<DirectService, DirectPlan, DirectState> {
  const { cluster, services, signal, recordOf } = parts;
  const isBlocked = (service: DirectService): boolean => recordOf(keyOf(service))?.blocked !== undefined;
  return {
    plan: (service, { state }) =>
      concernsUs(service) ? planOf(service, decideStatus(service, cluster, isBlocked), state) : undefined,
    write: (service, { decision }, send) =>
      send().finally(cluster.claims.reserve(service, decision.addresses)),
    async afterWrite(_service, { list }, { state }) {
      state.isVerified ||= list !== undefined;
      return {};
    },
    async onBackOff(service) {
      const patch = statusPatch(service, contested(service), new Date());
      if (patch) await services.patch(service, patch, signal, directName(cluster.policy));
    },
    overlapping: (service) => cluster.claims.overlapping(service),
    nodesDigest: () => cluster.ipvsNode ?? '',
  };
}
