import type { AddressKind } from '../../addresses/inputs.ts';
import type { Cidr } from '../../model/address.ts';
import type { Policy } from '../../model/policy.ts';
import type { PortRange } from '../../ports/reserved-ports.ts';

export const DIRECT_CLASS = 'nodevip.io/direct';
export const PUBLISHED = 'nodevip.io/Published';
export const ADDRESSES = 'nodevip.io/addresses';
export const KUBE_VIP_LIST = 'kube-vip.io/loadbalancerIPs';

export const ADDRESS_KINDS: readonly AddressKind[] = ['auto', 'private', 'external', 'internal', 'both'];

/** The settings that bear on what `direct` publishes. */
export interface DirectPolicy extends Policy {
  claimClassless: boolean;
  noWebhook: boolean;
  addresses: AddressKind;
  forwarding: boolean;
  extraCidrs: readonly Cidr[];
  reservedPorts: readonly PortRange[];
  allowHostPorts: readonly PortRange[];
}

export const DIRECT_SUFFIX = '-direct';

/** Names the Lease, and our writes in `managedFields`. */
export function directName({ name }: Pick<Policy, 'name'>): string {
  return name + DIRECT_SUFFIX;
}
