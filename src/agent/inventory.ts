// Whose each address on the host is: its own, kube-vip's, or part of the pods' network.
import { contains, type Address } from '../model/address.ts';
import type { Host, HostAddress } from './host.ts';
import type { OwnNode } from './own-node.ts';
import type { Owner } from './ownership/judge.ts';
import type { OwnershipLedger, Sighting } from './ownership/ledger.ts';

/** The prefix lengths that a kube-vip with no mark uses besides those of a single address, or any. */
export type VipSubnet = number[] | 'auto';

export interface Inventory {
  own: HostAddress[];
  /** The next four are as in the report. */
  replaceable: Address[];
  lapsed: Address[];
  announced: Address[];
  undecided: Address[];
  /** Too new to tell whose they are. */
  unjudged: Address[];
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
const isMarked = ({ isDeprecated, expires }: HostAddress): boolean => isDeprecated && !expires;

/** Before 1.0 it has no mark. On 32 bits its "for good" is finite. */
function fitsKubeVip(entry: HostAddress, vipSubnet: VipSubnet): boolean {
  const { address, prefixLength, isDeprecated, expires } = entry;
  const lengthFits = vipSubnet === 'auto' || [widthOf(address), ...vipSubnet].includes(prefixLength);
  return isMarked(entry) || (lengthFits && (isDeprecated || !expires));
}

const addressesOf = (entries: readonly HostAddress[]): Address[] => entries.map(({ address }) => address);
const textsOf = (addresses: readonly Address[]): Set<string> => new Set(addresses.map(({ text }) => text));

function sightingsOf(
  entries: readonly HostAddress[],
  { routes }: Host,
  node: OwnNode,
  vipSubnet: VipSubnet,
): Map<string, Sighting> {
  // An IPv6 route needs no address at all, unless it names one.
  const sources = textsOf(
    routes.defaults.flatMap(({ family, isSourcePinned, source }) =>
      source && (isSourcePinned || family === 'IPv4') ? source : [],
    ),
  );
  const namedAs = new Map<string, Sighting['namedAs']>([
    ...node.external.map(({ text }) => [text, 'external'] as const),
    ...node.internal.map(({ text }) => [text, 'internal'] as const),
  ]);
  const floating = textsOf(node.floating);
  const sightings = new Map<string, Sighting>();
  for (const entry of entries) {
    const { text } = entry.address;
    // kube-vip may have added a /32 beside the host's /24.
    const twin = sightings.get(text) ?? { fitsKubeVip: true, isMarked: true };
    sightings.set(text, {
      fitsKubeVip: twin.fitsKubeVip && fitsKubeVip(entry, vipSubnet),
      isMarked: twin.isMarked && isMarked(entry),
      isRouteSource: sources.has(text),
      namedAs: namedAs.get(text),
      isDeclaredFloating: floating.has(text),
    });
  }
  return sightings;
}

export async function takeInventory(
  host: Host,
  node: OwnNode,
  vipSubnet: VipSubnet,
  ledger: OwnershipLedger,
  now = performance.now(),
): Promise<Inventory> {
  const [internal, floating] = [textsOf(node.internal), textsOf(node.floating)];
  const isOfPods = ({ address, device }: HostAddress): boolean =>
    !internal.has(address.text) &&
    (CONTAINER_DEVICE.test(device) || node.podCidrs.some((cidr) => contains(cidr, address)));
  const present = host.addresses.filter(({ device }) => !SERVICE_DEVICES.has(device));
  const entries = present.filter((entry) => isMarked(entry) || !isOfPods(entry));
  const sightings = sightingsOf(entries, host, node, vipSubnet);
  const named = node.external.filter(({ text }) => !floating.has(text));
  const { owners, lapsed } = await ledger.judge(sightings, textsOf(named), now);

  const ownedBy = (...wanted: (Owner | undefined)[]): HostAddress[] =>
    entries.filter(({ address }) => wanted.includes(owners.get(address.text)));
  return {
    own: ownedBy('host'),
    replaceable: addressesOf(
      ownedBy('host').filter(({ address }) => sightings.get(address.text)?.fitsKubeVip),
    ),
    lapsed: named.filter(({ text }) => lapsed.includes(text)),
    announced: addressesOf(ownedBy('kube-vip', 'undecided')),
    undecided: addressesOf(ownedBy('undecided')),
    unjudged: addressesOf(ownedBy(undefined)),
    passing: addressesOf(present.filter((entry) => !isMarked(entry) && isOfPods(entry))),
    ipvs: host.devices.some((device) => SERVICE_DEVICES.has(device)),
  };
}
