// Who wrote a Service's annotations, by its `managedFields`.
//
// Our patch makes us the manager of the value. If a chart names that key too, its next server-side apply would fail with
// a conflict before our webhook is even asked. So a second write gives the key back. Until then an annotation notes
// who had it, so that a crash between the two loses nothing.
import type { V1Service } from '@kubernetes/client-node';
import * as v from 'valibot';
import { annotationPath, fieldsAt, othersLastWrite, type Fields } from '../../model/managers.ts';
import { FIELD_MANAGER } from '../../model/names.ts';
import { lookup } from '../../model/string-map.ts';

export const APPLIED_BY = 'nodevip.io/applied-by';

/** The name of a manager, and a key that it applies. */
export type Applied = [manager: string, key: string];

const APPLIED = v.pipe(v.string(), v.parseJson(), v.array(v.strictTuple([v.string(), v.string()])));

/** Who else last set the annotation. */
export function writerOf({ metadata }: V1Service, key: string): string | undefined {
  return othersLastWrite(metadata, [annotationPath(key)])?.manager;
}

/** Undefined where nobody applies any of the keys, as is usual. */
export function appliersOf({ metadata }: V1Service, keys: readonly string[]): Applied[] | undefined {
  const applied = (metadata?.managedFields ?? [])
    .filter(({ operation, subresource }) => operation === 'Apply' && !subresource)
    .flatMap((entry) =>
      keys
        .filter((key) => fieldsAt(entry, annotationPath(key)))
        .map((key): Applied => [entry.manager ?? '', key]),
    );
  return applied.length > 0 ? applied : undefined;
}

/** The patch of the metadata that gives the keys back. */
export function restoreManagers({ metadata }: V1Service): object {
  const managedFields = structuredClone(metadata?.managedFields ?? []);
  const appliers = v.safeParse(APPLIED, lookup(metadata?.annotations, APPLIED_BY));
  for (const [manager, key] of appliers.success ? appliers.output : []) {
    for (const entry of managedFields)
      if (entry.manager === FIELD_MANAGER)
        delete fieldsAt(entry, ['f:metadata', 'f:annotations'])?.[`f:${key}`];
    let entry = managedFields.find(
      (one) => one.manager === manager && one.operation === 'Apply' && !one.subresource,
    );
    // The API server drops the entry of a manager that has lost its last field.
    if (!entry)
      managedFields.push((entry = { manager, operation: 'Apply', apiVersion: 'v1', fieldsType: 'FieldsV1' }));
    const fields = (entry.fieldsV1 ??= {}) as Fields;
    ((fields['f:metadata'] ??= {})['f:annotations'] ??= {})[`f:${key}`] = {};
  }
  return { managedFields, annotations: { [APPLIED_BY]: null } };
}
