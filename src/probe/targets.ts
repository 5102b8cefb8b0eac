// Which addresses and ports to try, and what each should do.
import { isPublic, type Place } from '../diagnose/networks.ts';
import type { ListedService } from '../diagnose/snapshot.ts';
import { parseAddress, type Address } from '../model/address.ts';
import { splitPort } from '../ports/reserved-ports.ts';

export interface Target {
  service: ListedService;
  address: Address;
  port: number;
  protocol: string;
  /** `closed`: the Service is private, and the address public. */
  expected: 'open' | 'closed';
}

export interface Listing {
  service: ListedService;
  /** Where it is meant to answer. */
  addresses: readonly string[];
}

interface Grid extends Listing {
  ports: readonly string[];
  expected: Target['expected'];
}

function gridsOf({ service, addresses }: Listing, publicAddresses: readonly string[]): Grid[] {
  const open: Grid = { service, addresses, ports: service.ports, expected: 'open' };
  if (addresses.length === 0 || addresses.some(isPublic)) return [open];
  const ofFamily = publicAddresses.filter((text) =>
    service.ipFamilies.includes(text.includes(':') ? 'IPv6' : 'IPv4'),
  );
  const ports = [...new Set([...service.ports, ...service.nodePorts])];
  return [open, { service, addresses: ofFamily, ports, expected: 'closed' }];
}

/** Shifted by one port for each address, so that the first few cover every address and every port. */
function targetAt({ service, addresses, ports, expected }: Grid, index: number): Target[] {
  const [row, round] = [index % addresses.length, Math.floor(index / addresses.length)];
  const address = parseAddress(addresses[row] ?? '');
  const port = splitPort(ports[(row + round) % ports.length] ?? '');
  return address ? [{ service, address, ...port, expected }] : [];
}

const sizeOf = ({ addresses, ports }: Grid): number => addresses.length * ports.length;

/** At most `limit`, shared evenly, so that no Service with a thousand ports uses them up. `omitted` counts the rest. */
export function chooseTargets(
  listings: readonly Listing[],
  places: ReadonlyMap<string, Place>,
  limit: number,
): { targets: Target[]; omitted: number } {
  const publicAddresses = [...places.keys()].filter(isPublic);
  const grids = listings.flatMap((listing) => gridsOf(listing, publicAddresses));
  const shares = new Map<Grid, number>();
  let room = limit;
  for (const [index, grid] of grids.toSorted((a, b) => sizeOf(a) - sizeOf(b)).entries()) {
    const share = Math.min(sizeOf(grid), Math.ceil(room / (grids.length - index)));
    shares.set(grid, share);
    room -= share;
  }
  const targets = grids.flatMap((grid) =>
    Array.from({ length: shares.get(grid) ?? 0 }, (_, index) => targetAt(grid, index))
      .flat()
      .sort(
        (a, b) =>
          Number(a.address.order > b.address.order) - Number(a.address.order < b.address.order) ||
          a.port - b.port,
      ),
  );
  return { targets, omitted: grids.reduce((sum, grid) => sum + sizeOf(grid), 0) - (limit - room) };
}
