// Who wrote what, by the API server's own account.
import type { V1ManagedFieldsEntry, V1ObjectMeta } from '@kubernetes/client-node';
import { FIELD_MANAGER } from './names.ts';

export interface Fields {
  [field: string]: Fields | undefined;
}

/** The steps to a field as `managedFields` spells them, such as `['f:spec', 'f:ports']`. */
export type FieldPath = readonly string[];

export const INGRESS: FieldPath = ['f:status', 'f:loadBalancer', 'f:ingress'];
export const annotationPath = (key: string): FieldPath => ['f:metadata', 'f:annotations', `f:${key}`];

/** What the entry's manager owns at and under the path. */
export const fieldsAt = ({ fieldsV1 }: V1ManagedFieldsEntry, path: FieldPath): Fields | undefined =>
  path.reduce((fields, step) => fields?.[step], fieldsV1 as Fields | undefined);

/** The last write by anyone but us that set something at or under one of the paths. Who only removes leaves no trace. */
export function othersLastWrite(
  metadata: V1ObjectMeta | undefined,
  paths: readonly FieldPath[],
): { manager: string | undefined; time: string } | undefined {
  return metadata?.managedFields
    ?.filter((entry) => entry.manager !== FIELD_MANAGER && paths.some((path) => fieldsAt(entry, path)))
    .map(({ manager, time }) => ({ manager, time: String(time ?? '') }))
    .sort((a, b) => a.time.localeCompare(b.time))
    .at(-1);
}
