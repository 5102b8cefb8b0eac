import type { V1Service } from '@kubernetes/client-node';
import { KUBE_VIP_DDNS, KUBE_VIP_HOST, KUBE_VIP_LEASE, NUDGE } from '../../model/names.ts';
import { installOf, type Policy } from '../../model/policy.ts';
import { whyOutOfScope } from '../../model/scope.ts';
import { slimService, type Service } from '../../model/service.ts';
import { lookup } from '../../model/string-map.ts';
import { isCheckedForMistakes } from './mistakes.ts';
import { lookalikes } from '../../model/spelling.ts';
import { readRecords, type OwnerRecord } from './record.ts';

export interface AnnotatedService extends Service {
  /** The size of all its annotations, as Kubernetes counts it. */
  annotationBytes: number;
  records: readonly OwnerRecord[];
  /** The limit of its namespace that it does not fit in. */
  exceeds?: string;
}

export function bytesOf(key: string, value: string | null | undefined): number {
  return typeof value === 'string' ? Buffer.byteLength(key) + Buffer.byteLength(value) : 0;
}

export function slimAnnotated(raw: V1Service, policy: Policy): AnnotatedService {
  const all = raw.metadata?.annotations ?? {};
  const records = readRecords(all);
  const service = slimService(raw, {
    labels: [
      NUDGE,
      policy.gatewayLabel,
      ...policy.serviceSelector.map(({ key }) => key),
      ...lookalikes(raw.metadata?.labels),
    ],
    annotations: [
      policy.annotationKey,
      KUBE_VIP_DDNS,
      KUBE_VIP_HOST,
      KUBE_VIP_LEASE,
      ...records.map(({ key }) => key),
      ...Object.keys(all).filter(isCheckedForMistakes),
    ],
  });
  const annotationBytes = Object.keys(all).reduce((sum, key) => sum + bytesOf(key, all[key]), 0);
  return Object.assign(service, { annotationBytes, records });
}

export function valueOf(service: Service | undefined, { annotationKey }: Policy): string | undefined {
  return lookup(service?.annotations, annotationKey);
}

/** In scope, or carrying a record of ours that may need removing. */
export function concernsUs(service: AnnotatedService, policy: Policy): boolean {
  return (
    !whyOutOfScope(service, policy) || service.records.some(({ install }) => install === installOf(policy))
  );
}
