// Who has the better right to a port. Of two Services on one address and port, kube-proxy serves whichever it happens to.
import { MultiMap } from '../../model/multi-map.ts';
import { keyOf } from '../../model/names.ts';
import { PortIndex } from '../../ports/port-index.ts';
import { isSlot } from './claim.ts';
import type { DirectService } from './service.ts';

export interface Clash {
  port: string;
  other: DirectService;
}

interface Holder {
  service: DirectService;
  addedPorts: DirectService['addedPorts'];
  /** Whether it would give way to a better right. */
  isMovable: boolean;
}

/** The right to a port, the best first. Most controllers record no ports in the status. */
const [RECORDED, UNRECORDED, EDITED_IN] = [0, 1, 2];

const rightTo = (port: string, { addedPorts }: Pick<Holder, 'addedPorts'>): number =>
  addedPorts ? (addedPorts.has(port) ? EDITED_IN : RECORDED) : UNRECORDED;

/** How another holder of a place stands to the asker. A late one has only edited in a port that the asker had. */
const [LATE, BEHIND, OLDER, AHEAD] = [0, 1, 2, 3];

interface Rival extends Clash {
  rank: number;
  isMovable: boolean;
}

/** Creation times have whole seconds only, so the name settles a tie. */
function byAge(a: DirectService, b: DirectService): number {
  if (a.createdAt !== b.createdAt) return a.createdAt < b.createdAt ? -1 : 1;
  return keyOf(a) < keyOf(b) ? -1 : 1;
}

const isSame = (a: DirectService, b: DirectService): boolean =>
  a.name === b.name && a.namespace === b.namespace;

/** The companion that an earlier Service of this name left is no rival: it goes before this one gets its own. */
const isLeftTo = (service: DirectService, { namespace, link }: DirectService): boolean =>
  link?.ownerName === service.name && namespace === service.namespace;

/** The same one whatever the order in which Services arrived, so that no message changes without cause. */
function stronger(known: Rival | undefined, rival: Rival): Rival {
  if (!known || known.rank !== rival.rank) return known && known.rank > rival.rank ? known : rival;
  return known.port !== rival.port || byAge(known.other, rival.other) < 0 ? known : rival;
}

/** The others that have one Service's ports, by place: an address, or a slot of a Node. */
export class Rivals {
  readonly #byPlace: ReadonlyMap<string, Rival>;
  readonly #held: ReadonlySet<string>;
  readonly #hasClaim: boolean;

  constructor({ ingress, claim }: DirectService, byPlace: ReadonlyMap<string, Rival>) {
    this.#byPlace = byPlace;
    this.#held = new Set([...ingress, ...(claim?.nodes ?? [])]);
    this.#hasClaim = claim !== undefined;
  }

  /** Whether it has the place already. A status that was written without a claim holds its addresses' slots. */
  holds(place: string, address?: string): boolean {
    return this.#held.has(place) || (!this.#hasClaim && isSlot(place) && this.#held.has(address ?? ''));
  }

  /** Who keeps it from one of the places that an address needs. `hasNode` if its claim gives it that address. */
  winnerOf(places: readonly string[], address?: string, hasNode = false): Clash | undefined {
    for (const place of places) {
      const rival = this.#byPlace.get(place);
      if (!rival) continue;
      // One that we cannot move, or not in time, would otherwise gain a Node by coming while it reboots.
      const isHeld = this.holds(place, address) || (hasNode && (!rival.isMovable || rival.rank === LATE));
      // Two that came by one slot fairly are on different addresses of it, and both stay.
      if (!isHeld || rival.rank >= (isSlot(place) ? AHEAD : OLDER)) return rival;
    }
    return undefined;
  }

  /** One with a worse right to the address, which we cannot move. */
  intruderOn(address: string): Clash | undefined {
    const rival = this.#byPlace.get(address);
    return rival?.isMovable === false ? rival : undefined;
  }
}

/** Every port of every Service counts, however many there are. */
export class Claims {
  readonly #index = new PortIndex();
  readonly #holders = new Map<string, Holder>();
  readonly #reserved = new Map<string, readonly string[]>();
  readonly #oursByPort = new MultiMap<string, DirectService>();
  readonly #byNodePort = new MultiMap<string, string>();

  /** `isOurs` if we choose its addresses. */
  add(service: DirectService, isOurs: boolean): void {
    const { ingress, externalIps, claim, ports, addedPorts, droppedPorts, nodePorts } = service;
    const key = keyOf(service);
    // A dropped port stays its own until the status says so. Else it could come back as one that it never left.
    const allPorts = droppedPorts.length > 0 ? [...ports, ...droppedPorts] : ports;
    const places = ingress.length > 0 ? [...ingress, ...(claim?.nodes ?? [])] : [];
    this.#hold(key, { service, addedPorts, isMovable: isOurs || claim !== undefined }, places, allPorts);
    this.#hold(
      `${key} externalIPs`,
      { service, addedPorts: undefined, isMovable: false },
      externalIps,
      ports,
    );
    for (const port of isOurs ? ports : []) this.#oursByPort.add(port, service);
    for (const port of nodePorts) this.#byNodePort.add(port, key);
  }

  delete(service: DirectService): void {
    const key = keyOf(service);
    for (const id of [key, `${key} externalIPs`]) this.#release(id);
    for (const port of service.ports) this.#oursByPort.delete(port, service);
    for (const port of service.nodePorts) this.#byNodePort.delete(port, key);
  }

  /** Keeps others off the places for as long as a write may have stored them unknown to the cache. */
  reserve(service: DirectService, places: readonly string[]): void {
    const holder = { service, addedPorts: new Set<string>(), isMovable: true };
    // A retry may ask for less than the write that went unanswered.
    const all = [...new Set([...(this.#reserved.get(keyOf(service)) ?? []), ...places])];
    this.#reserved.set(keyOf(service), all);
    this.#hold(`${keyOf(service)} reserved`, holder, all, service.ports);
  }

  unreserve(key: string): void {
    this.#reserved.delete(key);
    this.#release(`${key} reserved`);
  }

  rivalsOf(service: DirectService): Rivals {
    // By the places that they have in common, so that many ports on many addresses cost their sum, not their product.
    const strongest = new Map<ReadonlySet<string>, Rival>();
    for (const port of service.ports) {
      for (const { addresses, holders } of this.#index.holdersOf(port)) {
        for (const rival of this.#rivals(holders, port, service))
          strongest.set(addresses, stronger(strongest.get(addresses), rival));
      }
    }
    const byPlace = new Map<string, Rival>();
    for (const [places, rival] of strongest)
      for (const place of places) byPlace.set(place, stronger(byPlace.get(place), rival));
    return new Rivals(service, byPlace);
  }

  /** Our older Services that have one of its ports, the oldest first. */
  olderThan(service: DirectService): Clash[] {
    const found = new Map<DirectService, Clash>();
    for (const port of service.ports)
      for (const other of this.#oursByPort.get(port))
        if (!found.has(other)) found.set(other, { port, other });
    return [...found.values()]
      .filter(({ other }) => !isSame(other, service) && byAge(other, service) < 0)
      .sort((a, b) => byAge(a.other, b.other));
  }

  /** One of its ports that is another Service's NodePort. */
  isNodePort(port: string, service: DirectService): boolean {
    const owners = this.#byNodePort.get(port);
    return owners.size > 0 && !owners.has(keyOf(service));
  }

  /** The keys of other Services that it gets in the way of. */
  overlapping(service: DirectService): string[] {
    const key = keyOf(service);
    const ids = [key, `${key} externalIPs`].flatMap((id) => [...this.#index.neighbours(id)]);
    const others = new Set(ids.flatMap((id) => this.#holders.get(id)?.service ?? []));
    for (const port of service.nodePorts) for (const other of this.#oursByPort.get(port)) others.add(other);
    return [...others].filter((other) => !isSame(other, service)).map(keyOf);
  }

  *#rivals(ids: Iterable<string>, port: string, service: DirectService): Generator<Rival> {
    for (const id of ids) {
      const holder = this.#holders.get(id);
      if (!holder || isSame(holder.service, service) || isLeftTo(service, holder.service)) continue;
      const lead = rightTo(port, service) - rightTo(port, holder);
      const isOlder = lead === 0 && byAge(holder.service, service) < 0;
      const isLate = lead < 0 && rightTo(port, holder) === EDITED_IN;
      const rank = lead > 0 ? AHEAD : isOlder ? OLDER : isLate ? LATE : BEHIND;
      yield { port, other: holder.service, rank, isMovable: holder.isMovable };
    }
  }

  #hold(id: string, holder: Holder, places: readonly string[], ports: readonly string[]): void {
    if (places.length > 0) this.#holders.set(id, holder);
    this.#index.set(id, places, ports);
  }

  #release(id: string): void {
    this.#holders.delete(id);
    this.#index.set(id);
  }
}
