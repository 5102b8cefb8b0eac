const NONE: ReadonlySet<never> = new Set();

/** A set of values for each key. A key goes when its last value does. No value may be a Set. */
export class MultiMap<Key, Value extends object | string> {
  // Most keys only ever have one value. A Set for each would cost `direct` 12 MiB at 10,000 Services.
  readonly #values = new Map<Key, Value | Set<Value>>();

  get size(): number {
    return this.#values.size;
  }

  keys(): IterableIterator<Key> {
    return this.#values.keys();
  }

  get(key: Key): ReadonlySet<Value> {
    const known = this.#values.get(key);
    if (known === undefined) return NONE;
    return known instanceof Set ? known : new Set([known]);
  }

  add(key: Key, value: Value): void {
    const known = this.#values.get(key);
    if (known instanceof Set) known.add(value);
    else this.#values.set(key, known === undefined || known === value ? value : new Set([known, value]));
  }

  delete(key: Key, value: Value): void {
    const known = this.#values.get(key);
    const isEmpty = known instanceof Set ? known.delete(value) && known.size === 0 : known === value;
    if (isEmpty) this.#values.delete(key);
  }
}
