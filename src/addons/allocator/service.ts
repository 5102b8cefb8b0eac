// What the allocator needs of a Service.
import type { V1Condition, V1Service } from '@kubernetes/client-node';
import { slimOfClass, type ClassRule, type ClassService } from '../../model/class-scope.ts';

const CLASS = 'nodevip.io/allocator';
export const FINALIZER = 'lb.kloud.team/finalizer';
export const ID = 'lb.kloud.team/id';
export const IP = 'lb.kloud.team/ip';
export const VIP = 'lb.kloud.team/vip';
export const ANNOTATIONS = [ID, IP, VIP];
/** Holds the id again, where neither a tenant nor `kubectl replace` can change it, and the ports that were sent. */
export const CONDITION = 'nodevip.io/Allocated';

/** The library's type has a Date for the time. */
export type Condition = Omit<V1Condition, 'lastTransitionTime'> & { lastTransitionTime: string | Date };

export interface AllocatedService extends ClassService {
  conditions: readonly Condition[];
}

export function slimAllocated(raw: V1Service, rule: ClassRule): AllocatedService {
  const service = slimOfClass(raw, { class: CLASS, finalizer: FINALIZER, annotations: ANNOTATIONS }, rule);
  return { ...service, conditions: raw.status?.conditions ?? [] };
}

export function conditionOf({ conditions }: AllocatedService): Condition | undefined {
  return conditions.find(({ type }) => type === CONDITION);
}

/** It may have an allocation to give back. */
export function isMarked(service: AllocatedService): boolean {
  return service.hasFinalizer || conditionOf(service) !== undefined;
}
