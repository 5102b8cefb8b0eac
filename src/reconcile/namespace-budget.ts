import { MAX_EXTRA_IPS } from '../addresses/limits.ts';
import { EXTRA_IPS, keyOf, namedBy, type Named } from '../model/names.ts';
import type { Service } from '../model/service.ts';
import { lookup } from '../model/string-map.ts';

export const NAMESPACE_BUDGET_MIB = 32;
export const OVER_BUDGET = `the LoadBalancers of its namespace take more than ${NAMESPACE_BUDGET_MIB} MiB of nodevip's memory`;
const BUDGET = NAMESPACE_BUDGET_MIB * 2 ** 20;

/** Roughly, in bytes. An address or a port takes far more room in our indexes than its text does. */
export function weightOf({ annotations, ports, ingress, externalIps }: Service): number {
  const text = Object.entries(annotations).reduce((sum, [key, value]) => sum + key.length + value.length, 0);
  const extras = Math.min((lookup(annotations, EXTRA_IPS)?.length ?? 0) / 8, MAX_EXTRA_IPS);
  return 1000 + text + 200 * (ports.length + extras + externalIps.length) + 30 * ingress.length;
}

/** Bounds the memory that one namespace takes in a cache. The objects that came first are kept. */
export class NamespaceBudget<Item extends Named> {
  readonly #weightOf: (item: Item) => number;
  readonly #weights = new Map<string, number>();
  readonly #totals = new Map<string, number>();
  readonly #overdrawn = new Set<string>();

  constructor(weigh: (item: Item) => number) {
    this.#weightOf = weigh;
  }

  /** Whether this version of the object could take the place of the one that is counted. */
  fits(item: Item): boolean {
    const others = (this.#totals.get(item.namespace ?? '') ?? 0) - (this.#weights.get(keyOf(item)) ?? 0);
    return others + this.#weightOf(item) <= BUDGET;
  }

  /** Counts the object, if it fits. If not, its last version still counts, since a cache may keep part of that. */
  admit(item: Item): boolean {
    const fits = this.fits(item);
    if (fits) this.#weigh(keyOf(item), this.#weightOf(item));
    else this.#overdrawn.add(item.namespace ?? '');
    return fits;
  }

  /** True when a namespace that was refused objects has room again, so that they should be read anew. */
  release(key: string): boolean {
    const { namespace = '' } = namedBy(key);
    this.#weigh(key, 0);
    return (this.#totals.get(namespace) ?? 0) < BUDGET * 0.75 && this.#overdrawn.delete(namespace);
  }

  #weigh(key: string, weight: number): void {
    const { namespace = '' } = namedBy(key);
    const total = (this.#totals.get(namespace) ?? 0) - (this.#weights.get(key) ?? 0) + weight;
    if (weight > 0) this.#weights.set(key, weight);
    else this.#weights.delete(key);
    if (total >= 1) this.#totals.set(namespace, total);
    else this.#totals.delete(namespace);
  }
}
