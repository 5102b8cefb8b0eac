import { joinAddresses, parseAddress, sortedUnique, type Address } from '../model/address.ts';
import { digest } from '../model/digest.ts';
import { aboutNodes, type AddressReason, type NodeReason, type Notice } from '../model/reasons.ts';
import { summarize, type LeftOut } from './left-out.ts';

/** What all Nodes give one Service. */
export interface Selection {
  /** In canonical order. */
  addresses: readonly Address[];
  value: string;
  /** The Nodes' addresses that are faulty or guarded. */
  leftOut: readonly LeftOut[];
  /** Those that are not about single addresses. */
  remarks: readonly Notice[];
  warnings: readonly Notice[];
  /** If there is no address: why, at the Node that came closest to giving one. */
  obstacle: NodeReason | AddressReason | undefined;
  /** Short, and equal for equal selections. */
  gist: string;
}

export function selectionOf(
  parts: Pick<Selection, 'addresses' | 'leftOut' | 'remarks' | 'obstacle'>,
): Selection {
  const { leftOut, remarks, obstacle } = parts;
  const addresses = sortedUnique(parts.addresses);
  const value = joinAddresses(addresses);
  const gist = digest(JSON.stringify([value, obstacle, remarks, leftOut]));
  return {
    addresses,
    value,
    leftOut,
    remarks,
    warnings: [...remarks, ...summarize(leftOut).map(aboutNodes)],
    obstacle,
    gist,
  };
}

/** Lets in some of the addresses that were left out. */
export function readmit(selection: Selection, isExempt: (entry: LeftOut) => boolean): Selection {
  const exempt = selection.leftOut.filter(isExempt).flatMap(({ address }) => parseAddress(address) ?? []);
  if (exempt.length === 0) return selection;
  return selectionOf({
    addresses: selection.addresses.concat(exempt),
    leftOut: selection.leftOut.filter((entry) => !isExempt(entry)),
    remarks: selection.remarks,
    obstacle: undefined,
  });
}
