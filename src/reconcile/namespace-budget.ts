import { MAX_EXTRA_IPS } from '../addresses/limits.ts';
import { EXTRA_IPS, keyOf, namedBy } from '../model/names.ts';
import type { Service } from '../model/service.ts';
import { lookup } from '../model/string-map.ts';

export const NAMESPACE_BUDGET_MIB = 32;
export const OVER_BUDGET = `the LoadBalancers of its namespace take more than ${NAMESPACE_BUDGET_MIB} MiB of nodevip's memory`;
const BUDGET = NAMESPACE_BUDGET_MIB * 2 ** 20;

/** Roughly, in bytes. An address or a port takes far more room in our indexes than its text does. */
function weightOf({ annotations, ports, ingress, externalIps }: Service): number {
  const text = Object.entries(annotations).reduce((sum, [key, value]) => sum + key.length + value.length, 0);
  const extras = Math.min((lookup(annotations, EXTRA_IPS)?.length ?? 0) / 8, MAX_EXTRA_IPS);
  return 1000 + text + 200 * (ports.length + extras + externalIps.length) + 30 * ingress.length;
}

/** Bounds the memory that the cached Services of one namespace take. Those that came first are served. */
export class NamespaceBudget {
  readonly #weights = new Map<string, number>();
  readonly #totals = new Map<string, number>();
  readonly #overdrawn = new Set<string>();

  /** Whether this version of the Service could take the place of the one that is counted. */
  fits(service: Service): boolean {
    const others = (this.#totals.get(service.namespace) ?? 0) - (this.#weights.get(keyOf(service)) ?? 0);
    return others + weightOf(service) <= BUDGET;
  }

  /** Counts the Service, if it fits. */
  admit(service: Service): boolean {
    const fits = this.fits(service);
    this.#weigh(keyOf(service), fits ? weightOf(service) : 0);
    if (!fits) this.#overdrawn.add(service.namespace);
    return fits;
  }

  /** True when a namespace that was refused Services has room again, so that they should be read anew. */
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
