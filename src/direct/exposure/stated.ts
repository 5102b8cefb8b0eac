// Which fields of a Service its user wrote, as against those that were defaulted, allocated or filled in by us.
import type { V1ManagedFieldsEntry, V1Service, V1ServicePort, V1ServiceSpec } from '@kubernetes/client-node';
import { fieldsAt } from '../../model/managers.ts';
import { LAST_APPLIED } from '../../model/names.ts';
import { lookup } from '../../model/string-map.ts';

/** The JSON object in an annotation. Anyone may have written it, so its fields are of any type. */
export function objectIn({ metadata }: V1Service, key: string): Record<string, unknown> {
  try {
    return { ...JSON.parse(lookup(metadata?.annotations, key) ?? '{}') };
  } catch {
    return {};
  }
}

const owns = (entry: V1ManagedFieldsEntry, field: string): unknown =>
  fieldsAt(entry, ['f:spec', `f:${field}`]);

const portKey = (port: Partial<V1ServicePort> | null): string =>
  `k:${JSON.stringify({ port: port?.port, protocol: port?.protocol ?? 'TCP' })}`;

export class Stated {
  readonly #entries: V1ManagedFieldsEntry[];
  /** A client-side apply of the value that is already there leaves no other trace. */
  readonly #applied: Record<string, unknown>;

  constructor(raw: V1Service, ourManager: string) {
    this.#entries = raw.metadata?.managedFields?.filter(({ manager }) => manager !== ourManager) ?? [];
    this.#applied = { ...(objectIn(raw, LAST_APPLIED)['spec'] as object) };
  }

  has(field: keyof V1ServiceSpec): boolean {
    return this.#applied[field] !== undefined || this.#entries.some((entry) => owns(entry, field));
  }

  /** For a field that has a default. Whoever creates a Service owns its defaults too, except by server-side apply. */
  hasApplied(field: keyof V1ServiceSpec): boolean {
    const isApplied = (entry: V1ManagedFieldsEntry): unknown =>
      entry.operation === 'Apply' && owns(entry, field);
    return this.#applied[field] !== undefined || this.#entries.some(isApplied);
  }

  /** Makes a test of whether the user chose a port's nodePort. Nobody owns one that the API server allocated. */
  choseNodePort(): (port: V1ServicePort) => boolean {
    const { ports } = this.#applied;
    const applied = Array.isArray(ports) ? (ports as (V1ServicePort | null)[]) : [];
    const chosen = new Set(applied.filter((port) => port?.nodePort).map(portKey));
    for (const entry of this.#entries)
      for (const [key, fields] of Object.entries(fieldsAt(entry, ['f:spec', 'f:ports']) ?? {}))
        if (fields?.['f:nodePort']) chosen.add(key);
    return (port) => chosen.has(portKey(port));
  }
}
