import { MultiMap } from '../model/multi-map.ts';

/** The holders that have the same addresses. A thousand with one long list then cost the memory of one. */
interface Group {
  id: string;
  addresses: ReadonlySet<string>;
  holdersByPort: MultiMap<string, string>;
}

/** Holders that have one of the asker's ports on some of its addresses. They may include the asker. */
export interface Overlap {
  port: string;
  addresses: readonly string[];
  holders: ReadonlySet<string>;
}

function common(a: ReadonlySet<string>, b: ReadonlySet<string>): string[] {
  const [fewer, more] = a.size <= b.size ? [a, b] : [b, a];
  return [...fewer].filter((address) => more.has(address));
}

/** Who has which port on which address. Ports are written like "80/TCP", and addresses canonically. */
export class PortIndex {
  readonly #groups = new Map<string, Group>();
  readonly #groupsByPort = new MultiMap<string, Group>();
  readonly #groupsByAddress = new MultiMap<string, Group>();
  readonly #holders = new Map<string, { group: Group; ports: readonly string[] }>();

  /** The holder has each of the ports on each of the addresses. Without either, it is forgotten. */
  set(holder: string, addresses: readonly string[] = [], ports: readonly string[] = []): void {
    const [id, known] = [addresses.join(), this.#holders.get(holder)];
    if (known?.group.id === id && String(known.ports) === String(ports)) return;
    this.#remove(holder);
    if (addresses.length === 0 || ports.length === 0) return;
    const group = this.#groups.get(id) ?? this.#addGroup(id, new Set(addresses));
    this.#holders.set(holder, { group, ports });
    for (const port of ports) {
      group.holdersByPort.add(port, holder);
      this.#groupsByPort.add(port, group);
    }
  }

  isInUse(port: string): boolean {
    return this.#groupsByPort.get(port).size > 0;
  }

  /** Everyone who has the port, by the addresses that they have it on. */
  *holdersOf(port: string): Generator<{ addresses: ReadonlySet<string>; holders: ReadonlySet<string> }> {
    for (const { addresses, holdersByPort } of this.#groupsByPort.get(port))
      yield { addresses, holders: holdersByPort.get(port) };
  }

  /** In the order of the ports, and lazily, so that a caller who needs only the first pays for no more. */
  *overlaps(addresses: ReadonlySet<string>, ports: readonly string[]): Generator<Overlap> {
    const atAddresses = [...addresses].map((address) => this.#groupsByAddress.get(address));
    const countAtAddresses = atAddresses.reduce((sum, { size }) => sum + size, 0);
    const shared = new Map<Group, string[]>();
    for (const port of ports) {
      // Whichever are fewer: the groups that use the port, or those that use the addresses.
      const onPort = this.#groupsByPort.get(port);
      const groups =
        onPort.size <= countAtAddresses ? onPort : new Set(atAddresses.flatMap((set) => [...set]));
      for (const group of groups) {
        const holders = group.holdersByPort.get(port);
        if (holders.size === 0) continue;
        if (!shared.has(group)) shared.set(group, common(addresses, group.addresses));
        const both = shared.get(group) ?? [];
        if (both.length > 0) yield { port, addresses: both, holders };
      }
    }
  }

  /** One other holder for each of its overlaps. The rest of an overlap already overlap that one. */
  *neighbours(holder: string): Generator<string> {
    const { group, ports = [] } = this.#holders.get(holder) ?? {};
    for (const overlap of group ? this.overlaps(group.addresses, ports) : []) {
      const other = otherThan(holder, overlap);
      if (other !== undefined) yield other;
    }
  }

  #addGroup(id: string, addresses: ReadonlySet<string>): Group {
    const group: Group = { id, addresses, holdersByPort: new MultiMap() };
    this.#groups.set(id, group);
    for (const address of addresses) this.#groupsByAddress.add(address, group);
    return group;
  }

  #remove(holder: string): void {
    const known = this.#holders.get(holder);
    if (!known) return;
    const { group, ports } = known;
    this.#holders.delete(holder);
    for (const port of ports) {
      group.holdersByPort.delete(port, holder);
      if (group.holdersByPort.get(port).size === 0) this.#groupsByPort.delete(port, group);
    }
    if (group.holdersByPort.size > 0) return;
    this.#groups.delete(group.id);
    for (const address of group.addresses) this.#groupsByAddress.delete(address, group);
  }
}

export function otherThan(holder: string, { holders: [first, second] }: Overlap): string | undefined {
  return first === holder ? second : first;
}
