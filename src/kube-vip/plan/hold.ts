import { candidatesOf } from '../../addresses/inputs.ts';
import type { Edits } from '../../model/string-map.ts';
import { splitList } from '../../model/text.ts';
import { keep, type Subject } from './edits.ts';
import { withoutOwn } from './record.ts';
import { valueOf } from './service.ts';

/** The stored addresses, less those that came from the Service itself. They stand in while no Node gives any. */
export function storedNodeAddresses({ service, stored, policy, owners: { ownership } }: Subject): string[] {
  if ('value' in ownership) return withoutOwn(ownership.value, ownership.record.own);
  // A value with a record that nothing stored was made elsewhere, such as in another cluster, for other Nodes.
  if (!stored && service.records.some(({ key }) => key === policy.annotationKey)) return [];
  const candidates = [service, stored ?? service].flatMap((version) => candidatesOf(version, policy));
  const own = new Set(candidates.map(({ text }) => text));
  const value = valueOf(service, policy) || (valueOf(stored, policy) ?? '');
  return splitList(value).filter((text) => !own.has(text));
}

/** With nothing to list, what is stored stays. But a new value, all of it unusable, does not get in. */
export function keepStored(subject: Subject): Edits {
  const { service, stored, policy } = subject;
  if (valueOf(service, policy) === undefined) return keep(subject);
  return new Map([[policy.annotationKey, valueOf(stored, policy) ?? null], ...keep(subject)]);
}
