// Whose each address on the host is: its own, kube-vip's, or part of the pods' network.
import { contains, sortedUnique, type Address } from '../model/address.ts';
import type { Host, HostAddress } from './host.ts';
import type { OwnNode } from './own-node.ts';

/** The prefix lengths that kube-vip uses besides those of a single address, or any. */
export type VipSubnet = number[] | 'auto';

export interface Inventory {
  own: HostAddress[];
  announced: Address[];
  /** Of pods and containers. */
  passing: Address[];
  ipvs: boolean;
}

/** These hold a copy of every Service's addresses. The second is kube-router's. */
const SERVICE_DEVICES = new Set(['kube-ipvs0', 'kube-dummy-if']);

/**
 * By name and not by kind, since a host's uplink can be a bridge or a veth too. To miss a name here costs a write,
 * whereas to pass over an uplink could cost the host its address.
 */
const CONTAINER_DEVICE =
  /^(veth|cali|lxc[\da-f_]|cilium_|flannel[.-]|cni[\d-]|docker[\d_]|podman\d|nerdctl\d|br-[\da-f]{12}$|kube-bridge$|weave$)/;

const widthOf = ({ family }: Address): number => (family === 'IPv4' ? 32 : 128);

/** Since 1.0 kube-vip adds its addresses as deprecated, for good. One that a lease has deprecated also expires. */
function hasKubeVipsMark(entry: HostAddress, vipSubnet: VipSubnet): boolean {
  const { address, prefixLength, isDeprecated, expires } = entry;
  const lengthFits = vipSubnet === 'auto' || [widthOf(address), ...vipSubnet].includes(prefixLength);
  return isDeprecated && !expires && lengthFits;
}

export function takeInventory(host: Host, node: OwnNode, vipSubnet: VipSubnet): Inventory {
  const inventory: Inventory = {
    own: [],
    announced: [],
    passing: [],
    ipvs: host.devices.some((device) => SERVICE_DEVICES.has(device)),
  };
  for (const entry of host.addresses.filter(({ device }) => !SERVICE_DEVICES.has(device))) {
    const { address, device } = entry;
    const isOfPods = CONTAINER_DEVICE.test(device) || node.podCidrs.some((cidr) => contains(cidr, address));
    const isInternal = node.internal.some(({ text }) => text === address.text);
    // The mark comes first: a kubelet may take one of kube-vip's addresses for its InternalIP.
    if (hasKubeVipsMark(entry, vipSubnet)) inventory.announced.push(address);
    else if (isOfPods && !isInternal) inventory.passing.push(address);
    else inventory.own.push(entry);
  }
  return { ...inventory, announced: sortedUnique(inventory.announced) };
}
