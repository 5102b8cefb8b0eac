// The host's routes: by which gateway, interface and address it reaches the world.
import {
  contains,
  parseAddress,
  parseCidr,
  unusableKind,
  type Address,
  type Cidr,
  type Family,
} from '../model/address.ts';
import { ipJson } from './iproute.ts';

export interface DefaultRoute {
  /** Absent on a tunnel or PPP link. It may be link-local, or IPv6 on an IPv4 route. */
  gateway: Address | undefined;
  device: string;
  /** The address that the host sends from. */
  source: Address | undefined;
  family: Family;
  metric: number;
  /** `main`, or the table into which a rule steers some traffic, as wg-quick and Tailscale do. */
  table: string;
  /** The route names its `source`, and so goes if that address does. */
  isSourcePinned: boolean;
}

export interface Routes {
  /** The main table's first, then by metric. One for each next hop, and none on a link that is down. */
  defaults: DefaultRoute[];
  /** What the main table reaches with no gateway, without link-local prefixes. */
  onLink: { cidr: Cidr; device: string }[];
}

/** What the choice of a source address needs to know of one. */
interface Candidate {
  address: Address;
  prefixLength: number;
  device: string;
  isDeprecated: boolean;
}

interface Hop {
  gateway?: string;
  via?: { host: string };
  dev?: string;
  flags?: string[];
}

interface Entry extends Hop {
  dst: string;
  /** Absent for unicast. */
  type?: string;
  prefsrc?: string;
  metric?: number;
  table?: string;
  nexthops?: Hop[];
}

const FAMILIES = [
  { family: 'IPv4', flag: '-4', noGateway: '0.0.0.0' },
  { family: 'IPv6', flag: '-6', noGateway: '::' },
] as const;

const NO_TABLE = /table does not exist|not supported/i;

const gatewayOf = ({ gateway, via }: Hop): Address | undefined => parseAddress(gateway ?? via?.host ?? '');

/** As the kernel chooses: for IPv4 the first in the gateway's subnet, and for IPv6 one that is not deprecated. */
function likelySource(family: Family, hop: Hop, addresses: readonly Candidate[]): Address | undefined {
  const gateway = gatewayOf(hop);
  const onDevice = addresses.filter(({ device, address }) => device === hop.dev && address.family === family);
  const isNeighbour = ({ address, prefixLength }: Candidate): boolean =>
    gateway !== undefined && contains({ text: '', network: address, bits: prefixLength }, gateway);
  const preferred =
    family === 'IPv4' ? onDevice.find(isNeighbour) : onDevice.find(({ isDeprecated }) => !isDeprecated);
  return (preferred ?? onDevice[0])?.address;
}

function defaultsOf(family: Family, entry: Entry, addresses: readonly Candidate[]): DefaultRoute[] {
  const pinned = parseAddress(entry.prefsrc ?? '');
  return (entry.type ? [] : (entry.nexthops ?? [entry]))
    .filter(({ dev, flags = [] }) => dev && !flags.includes('linkdown') && !flags.includes('dead'))
    .map((hop) => ({
      family,
      gateway: gatewayOf(hop),
      device: hop.dev ?? '',
      source: pinned ?? likelySource(family, hop, addresses),
      isSourcePinned: pinned !== undefined,
      metric: entry.metric ?? 0,
      table: entry.table ?? 'main',
    }));
}

function onLinkOf({ dst, type, dev, via }: Entry): Routes['onLink'] {
  const cidr = parseCidr(dst);
  return cidr && dev && !type && !via && !unusableKind(cidr.network) ? [{ cidr, device: dev }] : [];
}

export async function readRoutes(addresses: readonly Candidate[]): Promise<Routes> {
  const routes: Routes = { defaults: [], onLink: [] };
  for (const { family, flag, noGateway } of FAMILIES) {
    // ip does the filtering, since a host that speaks BGP may have a great many routes.
    const show = (...filter: string[]): Promise<Entry[]> =>
      ipJson<Entry>([flag, 'route', 'show', ...filter], NO_TABLE);
    const [defaults, onLink] = await Promise.all([show('table', 'all', 'default'), show('via', noGateway)]);
    routes.defaults.push(...defaults.flatMap((entry) => defaultsOf(family, entry, addresses)));
    routes.onLink = routes.onLink.concat(onLink.flatMap(onLinkOf));
  }
  routes.defaults.sort(
    (a, b) => Number(a.table !== 'main') - Number(b.table !== 'main') || a.metric - b.metric,
  );
  return routes;
}

/** Whether a line of `ip monitor label` is about a route to something less than a /8, as pods' routes are. */
export function isNarrowRoute(line: string): boolean {
  // OpenVPN overrides the default route with two of /1, and for IPv6 with 2000::/3 or its halves.
  return line.startsWith('[ROUTE]') && !/^\[ROUTE\](Deleted )?([a-z]+ )?(default|\S+\/[0-7]) /.test(line);
}
