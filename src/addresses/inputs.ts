// What a Service says about its own addresses.
import { splitAddresses, type Family } from '../model/address.ts';
import { EXTRA_IPS, NODE_SELECTOR, POOL } from '../model/names.ts';
import type { Policy } from '../model/policy.ts';
import type { Service } from '../model/service.ts';
import { lookup } from '../model/string-map.ts';
import { familiesOf } from './families.ts';

/** Which Node addresses a Service wants. */
export interface NodeQuery {
  families: readonly Family[];
  pool: string | undefined;
  selector: string;
  /** `external` if absent. `auto` is a Node's ExternalIPs, else its InternalIPs, and both where it is behind NAT. */
  kind?: AddressKind;
  /** NotReady Nodes are dropped, unless that would leave no address. */
  prefersReady?: boolean;
  /** Only these Nodes, by name and sorted. */
  among?: readonly string[];
  /** Only these addresses, canonical and sorted. */
  pins?: readonly string[];
}

export type AddressKind = 'external' | 'internal' | 'both' | 'auto' | 'private';

export interface Candidate {
  text: string;
  source: string;
}

export interface Inputs {
  nodeQuery: NodeQuery;
  /** The addresses that do not come from Nodes. */
  candidates: Candidate[];
}

export const DEFAULT_GATEWAY = 'the default gateway';

/** The selector comes last, and the pool is quoted, so that no text in one can pass for the other. */
export function queryKey({ families, kind, prefersReady, among, pins, pool, selector }: NodeQuery): string {
  const nodes = (among ? `[${among.join()}]` : '') + (pins ? `(${pins.join()})` : '');
  return `${families.join()} ${kind ?? ''} ${prefersReady ? 'ready' : ''} ${nodes} ${pool ? JSON.stringify(pool) : '-'} ${selector}`;
}

export function candidatesOf({ labels, annotations, loadBalancerIP }: Service, policy: Policy): Candidate[] {
  const candidates = splitAddresses(lookup(annotations, EXTRA_IPS) ?? '').map((text) => ({
    text,
    source: EXTRA_IPS,
  }));
  const gateway = lookup(labels, policy.gatewayLabel);
  if (gateway) candidates.unshift({ text: gateway, source: `label ${policy.gatewayLabel}` });
  else if (policy.defaultGateway)
    candidates.unshift({ text: policy.defaultGateway.text, source: DEFAULT_GATEWAY });
  if (policy.includeLoadBalancerIp && loadBalancerIP) {
    candidates.push({ text: loadBalancerIP, source: 'spec.loadBalancerIP' });
  }
  return candidates;
}

export function inputsOf(
  service: Service,
  stored: Service | undefined,
  policy: Policy,
  cluster: readonly Family[],
): Inputs {
  return {
    nodeQuery: {
      families: familiesOf(service, stored, cluster),
      pool: lookup(service.labels, POOL) || undefined,
      selector: lookup(service.annotations, NODE_SELECTOR)?.trim() ?? '',
    },
    candidates: candidatesOf(service, policy),
  };
}

export function isSameInputs(a: Inputs, b: Inputs): boolean {
  if (queryKey(a.nodeQuery) !== queryKey(b.nodeQuery) || a.candidates.length !== b.candidates.length)
    return false;
  return a.candidates.every(({ text }, index) => text === b.candidates[index]?.text);
}
