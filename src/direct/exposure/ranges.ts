// What kube-proxy makes of loadBalancerSourceRanges.
import { intendedAddress, parseCidr, type Cidr, type Family } from '../../model/address.ts';
import { isPrivateRange } from '../../model/private.ts';
import { shorten } from '../../model/text.ts';

export interface SourceRanges {
  /** Those that have a range. kube-proxy lets in every client of any other. */
  families: readonly Family[];
  /** Whether they keep anybody out. Many charts write 0.0.0.0/0 for "no limit". */
  isLimit: boolean;
  /** The first that lets in a public address. */
  publicRange: string | undefined;
}

const NO_RANGES: SourceRanges = { families: [], isLimit: false, publicRange: undefined };

/** The API server takes spaces around a range, and older ones took leading zeros. */
function readRange(text: string): Cidr | undefined {
  return parseCidr(`${intendedAddress(text)?.text}/${text.trim().split('/')[1]}`);
}

export function readRanges(texts: readonly string[] = []): SourceRanges {
  if (texts.length === 0) return NO_RANGES;
  const read = texts.map(readRange);
  const ranges = read.filter((range) => range !== undefined);
  const families = [...new Set(ranges.map(({ network }) => network.family))];
  const isOpen = (family: Family): boolean =>
    ranges.some(({ network, bits }) => bits === 0 && network.family === family);
  const publicRange = texts[read.findIndex((range) => !range || !isPrivateRange(range))];
  return {
    families,
    isLimit: !families.every(isOpen),
    publicRange: publicRange && shorten(publicRange.trim(), 48),
  };
}
