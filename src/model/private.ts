import { contains, parseCidr, type Address, type Cidr } from './address.ts';

/** RFC 1918, the shared range of CGNAT and Tailscale, and unique local addresses. */
export const PRIVATE_RANGES = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10', 'fc00::/7'];

const RANGES = PRIVATE_RANGES.flatMap((text) => parseCidr(text) ?? []);

export const isPrivate = (address: Address): boolean => RANGES.some((range) => contains(range, address));

export const isPrivateRange = ({ network, bits }: Cidr): boolean =>
  RANGES.some((range) => bits >= range.bits && contains(range, network));
