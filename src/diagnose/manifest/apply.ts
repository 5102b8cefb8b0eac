// The Service that `kubectl apply` would send to the webhook, worked out without writing anything.
import type { V1Service, V1ServicePort } from '@kubernetes/client-node';
import { LAST_APPLIED } from '../../model/names.ts';
import { lookup } from '../../model/string-map.ts';
import { flawsOf, isObject } from './shape.ts';

/** Anyone who can edit the Service can write this, so what is unreadable counts as nothing. */
function lastApplied({ metadata }: V1Service): V1Service {
  try {
    const last: unknown = JSON.parse(lookup(metadata?.annotations, LAST_APPLIED) ?? '');
    return isObject(last) && flawsOf(last).length === 0 ? last : {};
  } catch {
    return {};
  }
}

/** The file's entries win, and null removes one. Of the stored ones, those that the last apply set and this one drops go. */
function mergeMaps<T extends object>(stored: T | undefined, last: T | undefined, next: T | undefined): T {
  const kept = Object.entries(stored ?? {}).filter(([key]) => !Object.hasOwn(last ?? {}, key));
  const merged = new Map([...kept, ...Object.entries(next ?? {})]);
  return Object.fromEntries([...merged].filter(([, value]) => value !== null)) as T;
}

/** kubectl merges ports by their number. */
function mergePorts(...[stored, last, next]: (V1ServicePort[] | undefined)[]): V1ServicePort[] {
  const named = new Set([...(last ?? []), ...(next ?? [])].map(({ port }) => port));
  return [...(next ?? []), ...(stored ?? []).filter(({ port }) => !named.has(port))];
}

/** What only the API server sets, such as the status, is never taken from the file. */
export function applied(next: V1Service, namespace: string, stored: V1Service = {}): V1Service {
  const last = lastApplied(stored);
  const merged = (field: 'labels' | 'annotations'): Record<string, string> =>
    mergeMaps(stored.metadata?.[field], last.metadata?.[field], next.metadata?.[field]);
  const { name, generateName = stored.metadata?.generateName } = next.metadata ?? {};
  const { creationTimestamp, deletionTimestamp, managedFields } = stored.metadata ?? {};
  const spec = mergeMaps(stored.spec, last.spec, next.spec);
  spec.ports = mergePorts(stored.spec?.ports, last.spec?.ports, next.spec?.ports);
  const [labels, annotations] = [merged('labels'), merged('annotations')];
  return {
    metadata: {
      namespace,
      name,
      generateName,
      creationTimestamp,
      deletionTimestamp,
      managedFields,
      labels,
      annotations,
    },
    spec,
    status: stored.status,
  };
}
