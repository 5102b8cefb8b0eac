import { namedBy } from './names.ts';

/** Keys of the form `namespace/…`. Namespaces take turns, so that one with thousands waiting delays no other. */
export class FairSet {
  readonly #lanes = new Map<string, Set<string>>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  countIn(namespace: string): number {
    return this.#lanes.get(namespace)?.size ?? 0;
  }

  add(key: string): void {
    const name = namedBy(key).namespace ?? '';
    const lane = this.#lanes.get(name) ?? new Set();
    this.#size += Number(!lane.has(key));
    this.#lanes.set(name, lane.add(key));
  }

  delete(key: string): void {
    const name = namedBy(key).namespace ?? '';
    const lane = this.#lanes.get(name);
    if (lane?.delete(key)) this.#size--;
    if (lane?.size === 0) this.#lanes.delete(name);
  }

  /** The oldest key of the first namespace that `mayGo`, which then goes to the back. */
  take(mayGo: (namespace: string) => boolean = () => true): string | undefined {
    for (const [name, lane] of this.#lanes) {
      const [key] = lane;
      if (key === undefined || !mayGo(name)) continue;
      lane.delete(key);
      this.#size--;
      this.#lanes.delete(name);
      if (lane.size > 0) this.#lanes.set(name, lane);
      return key;
    }
    return undefined;
  }

  clear(): void {
    this.#lanes.clear();
    this.#size = 0;
  }
}
