// Who wrote what, by `managedFields`. A tenant can edit those, so they decide no claim.
import type { V1ManagedFieldsEntry } from '@kubernetes/client-node';
import { DIRECT_SUFFIX, KUBE_VIP_IGNORE, PUBLISHED } from './policy.ts';

export interface Authors {
  /** Whoever wrote the addresses, if not we. */
  ingress: string | undefined;
  /** Another install of nodevip wrote the condition. Only a status that has no claim yet is judged by this. */
  isOtherInstall: boolean;
  /** Someone else set kube-vip.io/ignore. */
  isIgnoreTheirs: boolean;
}

interface Fields {
  [field: string]: Fields | undefined;
}

const ONLY_US: Authors = { ingress: undefined, isOtherInstall: false, isIgnoreTheirs: false };

export function authorsOf(entries: readonly V1ManagedFieldsEntry[], us: string): Authors {
  const others = (...path: string[]): string[] => {
    const managers = entries
      .filter(({ fieldsV1 }) => path.reduce((fields, step) => fields?.[step], fieldsV1 as Fields | undefined))
      .map(({ manager = '' }) => manager);
    return managers.includes(us) ? [] : managers;
  };
  const [ingress] = others('f:status', 'f:loadBalancer', 'f:ingress');
  const isOtherInstall = others('f:status', 'f:conditions', `k:{"type":"${PUBLISHED}"}`).some((manager) =>
    manager.endsWith(DIRECT_SUFFIX),
  );
  const isIgnoreTheirs = others('f:metadata', 'f:annotations', `f:${KUBE_VIP_IGNORE}`).length > 0;
  return ingress || isOtherInstall || isIgnoreTheirs ? { ingress, isOtherInstall, isIgnoreTheirs } : ONLY_US;
}
