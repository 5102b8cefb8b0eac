// Who has which address, port and protocol. Of two Services on one, kube-proxy serves whichever it happens to.
import { MultiMap } from '../../model/multi-map.ts';
import { keyOf } from '../../model/names.ts';
import type { DirectService } from './service.ts';

/** Addresses that a Service occupies. kube-proxy serves each of its ports on each of them. */
interface Claim {
  service: DirectService;
  addresses: readonly string[];
  addedPorts: DirectService['addedPorts'];
  /** Whether it would give way to a better right. */
  isMovable: boolean;
}

export interface Clash {
  port: string;
  other: DirectService;
}

export interface Occupants {
  /** By address: a Service with a better right than the asker's. */
  lost: Map<string, Clash>;
  /** By address: a Service with a worse right, which we cannot move. */
  intruders: Map<string, Clash>;
}

/** The right to a port on an address that a Service has, the best first. Most controllers record no ports. */
const [RECORDED, UNRECORDED, EDITED_IN] = [0, 1, 2];

function rightTo(port: string, { addedPorts }: Pick<Claim, 'addedPorts'>): number {
  if (!addedPorts) return UNRECORDED;
  return addedPorts.includes(port) ? EDITED_IN : RECORDED;
}

/** Creation times have whole seconds only, so the name settles a tie. */
function byAge(a: DirectService, b: DirectService): number {
  if (a.createdAt !== b.createdAt) return a.createdAt < b.createdAt ? -1 : 1;
  return keyOf(a) < keyOf(b) ? -1 : 1;
}

const isSame = (a: DirectService, b: DirectService): boolean =>
  a.name === b.name && a.namespace === b.namespace;

/** Every port of every Service counts, however many there are. */
export class Claims {
  readonly #claims = new Map<DirectService, Claim[]>();
  readonly #claimsByPort = new MultiMap<string, Claim>();
  readonly #oursByPort = new MultiMap<string, DirectService>();
  readonly #oldestFirst = new Map<string, DirectService[]>();

  /** `isOurs` if we choose its addresses. */
  add(service: DirectService, isOurs: boolean): void {
    const claims = [
      { service, addresses: service.ingress, addedPorts: service.addedPorts, isMovable: isOurs },
      { service, addresses: service.externalIps, addedPorts: undefined, isMovable: false },
    ].filter(({ addresses }) => addresses.length > 0);
    this.#claims.set(service, claims);
    for (const claim of claims) this.#index(claim, 'add');
    if (isOurs) this.#indexOurs(service, 'add');
  }

  delete(service: DirectService): void {
    for (const claim of this.#claims.get(service) ?? []) this.#index(claim, 'delete');
    this.#claims.delete(service);
    this.#indexOurs(service, 'delete');
  }

  /** Keeps others off the addresses while a write is under way. Gives the function that ends it. */
  reserve(service: DirectService, addresses: readonly string[]): () => void {
    const claim = { service, addresses, addedPorts: [], isMovable: true };
    this.#index(claim, 'add');
    return () => this.#index(claim, 'delete');
  }

  /** Who else is on the Service's ports, at any address. */
  occupants(service: DirectService): Occupants {
    const found: Occupants = { lost: new Map(), intruders: new Map() };
    const held = new Set(service.ingress);
    for (const port of service.ports) {
      for (const claim of this.#claimsByPort.get(port)) {
        if (isSame(claim.service, service)) continue;
        const isAhead = (rightTo(port, claim) - rightTo(port, service) || byAge(claim.service, service)) < 0;
        note(found, { port, other: claim.service }, claim, (address) => isAhead || !held.has(address));
      }
    }
    return found;
  }

  /** Our older Services that have one of its ports, the oldest on each port first. */
  *elders(service: DirectService): Generator<Clash> {
    for (const port of service.ports) {
      for (const other of this.#oldestOn(port)) {
        if (isSame(other, service) || byAge(other, service) > 0) break;
        yield { port, other };
      }
    }
  }

  /** The keys of our other Services that have one of its ports on one of its addresses. */
  overlapping(service: DirectService): string[] {
    const addresses = new Set([...service.ingress, ...service.externalIps]);
    const all = new Set(service.ports.flatMap((port) => [...this.#oursByPort.get(port)]));
    return [...all]
      .filter((other) => !isSame(other, service) && other.ingress.some((address) => addresses.has(address)))
      .map(keyOf);
  }

  #oldestOn(port: string): Iterable<DirectService> {
    const ours = this.#oursByPort.get(port);
    if (ours.size < 2) return ours;
    const sorted = this.#oldestFirst.get(port) ?? [...ours].sort(byAge);
    this.#oldestFirst.set(port, sorted);
    return sorted;
  }

  #index(claim: Claim, change: 'add' | 'delete'): void {
    for (const port of claim.service.ports) this.#claimsByPort[change](port, claim);
  }

  #indexOurs(service: DirectService, change: 'add' | 'delete'): void {
    for (const port of service.ports) {
      this.#oursByPort[change](port, service);
      this.#oldestFirst.delete(port);
    }
  }
}

function note(found: Occupants, clash: Clash, claim: Claim, isLost: (address: string) => boolean): void {
  for (const address of claim.addresses) {
    if (isLost(address)) found.lost.set(address, earlier(found.lost.get(address), clash));
    else if (!claim.isMovable) found.intruders.set(address, earlier(found.intruders.get(address), clash));
  }
}

/** The same one whatever the order in which Services arrived, so that no message changes without cause. */
function earlier(known: Clash | undefined, clash: Clash): Clash {
  return known && (known.port !== clash.port || byAge(known.other, clash.other) < 0) ? known : clash;
}
