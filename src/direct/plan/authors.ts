// Who wrote what, by `managedFields`. A tenant can edit those, so they decide no claim.
import type { V1ManagedFieldsEntry } from '@kubernetes/client-node';
import { annotationPath, fieldsAt, INGRESS, type FieldPath } from '../../model/managers.ts';
import { KUBE_VIP_IGNORE } from '../../model/names.ts';
import { DIRECT_SUFFIX, PUBLISHED } from './policy.ts';

export interface Authors {
  /** Whoever wrote the addresses, if not we. */
  ingress: string | undefined;
  /** Another install of nodevip wrote the condition. Only a status that has no claim yet is judged by this. */
  isOtherInstall: boolean;
  /** Someone else set kube-vip.io/ignore. */
  isIgnoreTheirs: boolean;
}

export const PUBLISHED_PATH: FieldPath = ['f:status', 'f:conditions', `k:{"type":"${PUBLISHED}"}`];
const ONLY_US: Authors = { ingress: undefined, isOtherInstall: false, isIgnoreTheirs: false };

export function authorsOf(entries: readonly V1ManagedFieldsEntry[], us: string): Authors {
  const others = (path: FieldPath): string[] => {
    const managers = entries.filter((entry) => fieldsAt(entry, path)).map(({ manager = '' }) => manager);
    return managers.includes(us) ? [] : managers;
  };
  const [ingress] = others(INGRESS);
  const isOtherInstall = others(PUBLISHED_PATH).some((manager) => manager.endsWith(DIRECT_SUFFIX));
  const isIgnoreTheirs = others(annotationPath(KUBE_VIP_IGNORE)).length > 0;
  return ingress || isOtherInstall || isIgnoreTheirs ? { ingress, isOtherInstall, isIgnoreTheirs } : ONLY_US;
}
