// The decision about a Service, and what a person should know of it, whichever way its addresses are delivered.
import type { AddressList } from '../addresses/choose.ts';
import type { NodeView } from '../addresses/node-view.ts';
import { COMPANION_CLASS } from '../model/names.ts';
import type { Policy } from '../model/policy.ts';
import type { Reason } from '../model/reasons.ts';
import { matches } from '../model/selector.ts';
import type { Service } from '../model/service.ts';
import type { Finding } from './finding.ts';
import { needsOptIn } from './labelling.ts';
import type { ListedService } from './snapshot.ts';

/** What is assessed, shaped like an admission request. For a stored Service both are the same object. For one from a file, `stored` is what it would update. */
export interface ServiceRequest {
  service: ListedService;
  stored: ListedService | undefined;
}

export interface Choice {
  list: AddressList;
  nodes: NodeView;
  /** Where the Service may not get all of the list, those that it gets. */
  granted?: readonly string[];
}

export interface Assessment extends ServiceRequest {
  /** Where its addresses come from. Absent if the decision did not get that far. */
  choice: Choice | undefined;
  /** The fields that both commands give in `-o json`. Without the Nodes, `reason` and `wanted` may be unknown. */
  summary: {
    namespace: string;
    name: string;
    reason: Reason | null;
    /** The optional controller that serves it, or that its class names. */
    controller: string | null;
    stored: string | null;
    wanted: string | null;
    announced: readonly string[];
  };
  findings: Finding[];
}

/** What a way of delivering makes of one request. */
export type Conclusion = Pick<Assessment, 'choice' | 'findings'> &
  Pick<Assessment['summary'], 'reason' | 'controller' | 'stored' | 'wanted'>;
export type Concluded = [ServiceRequest, Conclusion];

export const isOptedIn = ({ labels }: Service, { serviceSelector }: Policy): boolean =>
  needsOptIn(serviceSelector) && matches(serviceSelector, labels);

/** Whether someone might expect it to have addresses from us. */
export function isOfInterest(service: ListedService, policy: Policy): boolean {
  // Its owner stands for it.
  if (service.loadBalancerClass === COMPANION_CLASS) return false;
  return service.type === 'LoadBalancer' || service.records.length > 0 || isOptedIn(service, policy);
}

export const storedAs = (service: ListedService): ServiceRequest => ({ service, stored: service });
