// From the addresses that a Service asks for to those that it can have.
import { sortedUnique, type Address } from '../../model/address.ts';
import type { Group } from './owners.ts';
import type { DirectService } from './service.ts';
import type { DesiredAddresses } from './desired.ts';

/** kube-proxy keeps rules on every node for each address and port, and clients try only a few. */
export const MAX_ADDRESSES = 64;
/** Each address repeats all the ports, and the whole Service must fit into etcd's 1.5 MiB. */
export const MAX_ADDRESS_PORTS = 16_384;

export function limitOf({ ports }: DirectService): number {
  return Math.max(2, Math.min(MAX_ADDRESSES, Math.floor(MAX_ADDRESS_PORTS / ports.length)));
}

export interface Assignment<Obstacle> {
  /** In canonical order. */
  addresses: string[];
  /** By address: why it goes without. */
  obstacles: Map<string, Obstacle>;
  isCut: boolean;
}

export function isDesired(text: string, { list, groups, isHeld }: DesiredAddresses): boolean {
  if (!isHeld && groups.byAddress.has(text)) return true;
  return [list.own, list.standIns].some((some) => some.some(({ address }) => address.text === text));
}

/** What is published comes first, so that a new Node displaces none. */
function* bestFirst(
  { ingress }: DirectService,
  { list, groups, isHeld }: DesiredAddresses,
): Generator<Group> {
  for (const { address } of list.standIns) yield [address];
  if (!isHeld) for (const text of ingress) yield groups.byAddress.get(text) ?? [];
  for (const { address } of list.own) yield [address];
  if (!isHeld) yield* groups.all;
}

export function assign<Obstacle>(
  service: DirectService,
  desired: DesiredAddresses,
  obstacleAt: (address: Address) => Obstacle | undefined,
): Assignment<Obstacle> {
  const [taken, obstacles] = [new Map<string, Address>(), new Map<string, Obstacle>()];
  const isFree = (address: Address): boolean => {
    if (taken.has(address.text) || obstacles.has(address.text)) return false;
    const obstacle = obstacleAt(address);
    if (obstacle) obstacles.set(address.text, obstacle);
    return !obstacle;
  };
  const limit = limitOf(service);
  let isCut = false;
  for (const group of bestFirst(service, desired)) {
    const free = group.filter(isFree);
    isCut = taken.size + free.length > limit;
    if (!isCut || taken.size === 0)
      for (const address of free.slice(0, limit)) taken.set(address.text, address);
    if (isCut) break;
  }
  return { addresses: sortedUnique([...taken.values()]).map(({ text }) => text), obstacles, isCut };
}
