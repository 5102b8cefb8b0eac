// From what the agent has seen to a report that fits into an annotation.
import ipaddr from 'ipaddr.js';
import { parseAddress, sortedUnique, unusableKind, type Address } from '../model/address.ts';
import type { Report } from '../model/report.ts';
import type { Findings } from './discovery/discovery.ts';
import { INTERFACE } from './discovery/sources.ts';
import type { Inventory } from './inventory.ts';
import type { Routes } from './routes.ts';

/** Even with the longest IPv6 addresses these add up to less than MAX_REPORT_LENGTH. */
export const LIMITS = { own: 500, ranges: 250, announced: 1250, checked: 250, remarks: 50, needed: 16 };

const textsOf = (addresses: Address[]): string[] => sortedUnique(addresses).map(({ text }) => text);

const orNothing = (texts: string[]): string[] | undefined => (texts.length > 0 ? texts : undefined);

/** The narrowest CIDRs of one size that cover the addresses and are few enough. */
function cover(addresses: Address[], hostBits = 1): string[] {
  const rangeOf = ({ text, family }: Address): string => {
    const [kind, bits] = family === 'IPv4' ? [ipaddr.IPv4, 32 - hostBits] : [ipaddr.IPv6, 128 - 4 * hostBits];
    return `${kind.networkAddressFromCIDR(`${text}/${bits}`).toString()}/${bits}`;
  };
  const ranges = new Set<string>();
  const fits = addresses.every((address) => ranges.add(rangeOf(address)).size <= LIMITS.ranges);
  return fits ? [...ranges] : cover(addresses, hostBits + 1);
}

/** `external` are the Node's external addresses, as they were before the inventory was taken. */
export function composeReport(inventory: Inventory, external: Address[], findings: Findings): Report {
  const addressesIn = (found: Findings['discovered']): Address[] =>
    found.flatMap(({ address }) => parseAddress(address) ?? []);
  const checked = new Set(
    textsOf([...addressesIn(findings.discovered), ...external].slice(0, LIMITS.checked)),
  );
  for (const { text } of inventory.unjudged) checked.delete(text);
  const isChecked = ({ text }: Address): boolean => checked.has(text);

  const own = sortedUnique([
    ...inventory.own.map(({ address }) => address),
    ...inventory.lapsed,
    ...inventory.passing.filter(isChecked),
    // Also while a lease has lapsed: kube-vip would take the address, and delete it once the host has it back.
    ...addressesIn(findings.discovered.filter(({ source }) => source === INTERFACE.name)),
  ]);
  const isTooMany = own.length > LIMITS.own;
  const ownTexts = new Set(textsOf(own));
  // The Node's own addresses first: those are the ones that Services list.
  const some = (addresses: Address[]): string[] =>
    textsOf(
      [...addresses.filter(isChecked), ...addresses.filter((each) => !isChecked(each))].slice(
        0,
        LIMITS.remarks,
      ),
    );
  return {
    own: textsOf(isTooMany ? own.filter(isChecked) : own),
    ownRanges: isTooMany ? cover(own.filter((address) => !isChecked(address))) : undefined,
    announced: textsOf(inventory.announced.filter(({ text }) => !ownTexts.has(text))).slice(
      0,
      LIMITS.announced,
    ),
    replaceable: orNothing(some(inventory.replaceable)),
    lapsed: orNothing(some(inventory.lapsed)),
    undecided: some(inventory.undecided.filter(({ text }) => !ownTexts.has(text))),
    checked: [...checked],
    ...findings,
    ipvs: inventory.ipvs,
  };
}

/** The addresses of other machines that the host cannot do without. */
export function composeNeeds(
  { defaults }: Routes,
  apiServers: Address[],
): Pick<Report, 'gateways' | 'apiServers'> {
  const gateways = defaults.flatMap(({ gateway }) => (gateway && !unusableKind(gateway) ? gateway : []));
  return {
    gateways: orNothing(textsOf(gateways).slice(0, LIMITS.needed)),
    apiServers: orNothing(textsOf(apiServers).slice(0, LIMITS.needed)),
  };
}
