// What the records on a Service mean for this install.
import { keyOf } from '../../model/names.ts';
import { installOf, type Policy } from '../../model/policy.ts';
import type { Service } from '../../model/service.ts';
import { lookup } from '../../model/string-map.ts';
import { ownRecordKey, recordKey, sumOf, type OwnerRecord } from './record.ts';
import type { AnnotatedService } from './service.ts';

export interface Recorded {
  record: OwnerRecord;
  /** As it is stored. */
  text: string;
}

/** Whose the stored value is, as far as our own record says. */
export type Ownership =
  /** We never wrote to this Service. */
  | { state: 'unrecorded' }
  /** We did, but someone has since changed or removed the value without passing the webhook. */
  | ({ state: 'overwritten' } & Recorded)
  /** The stored value is the one that we wrote. `moved`: under an annotation key that we no longer use. */
  | ({ state: 'ours' | 'moved'; value: string } & Recorded);

export interface Owners {
  /** The annotation that holds our record. */
  recordKey: string;
  ownership: Ownership;
  /** Another install that owns our annotation key. */
  rival: string | undefined;
  /** The annotations that hold other installs' records for our annotation key, valid or not. */
  rivalKeys: string[];
}

/** A name that is generated is not known yet when the webhook runs. */
export function identityOf({ namespace, name, generateName = '' }: Service): string {
  return keyOf({ namespace, name: name || generateName });
}

function isAbout(record: OwnerRecord, service: Service): boolean {
  const { namespace, generateName } = service;
  return record.service === identityOf(service) || record.service === `${namespace}/${generateName ?? '*'}`;
}

export function recordedValue(record: OwnerRecord, service: Service): string | undefined {
  const value = lookup(service.annotations, record.key);
  return value && sumOf(value) === record.sum ? value : undefined;
}

function ownershipOf(
  stored: Service | undefined,
  record: OwnerRecord | undefined,
  policy: Policy,
): Ownership {
  if (!stored || !record) return { state: 'unrecorded' };
  const text = stored.annotations[ownRecordKey(policy)] ?? '';
  const value = recordedValue(record, stored);
  if (value === undefined) return { state: 'overwritten', record, text };
  return { state: record.key === policy.annotationKey ? 'ours' : 'moved', record, text, value };
}

/** Only stored records count: one that arrives with a request is a copy. */
export function readOwners(
  service: AnnotatedService,
  stored: AnnotatedService | undefined,
  policy: Policy,
): Owners {
  const install = installOf(policy);
  const valid = stored?.records.filter((record) => isAbout(record, stored)) ?? [];
  const isRival = (other: OwnerRecord): boolean =>
    other.install !== install && other.key === policy.annotationKey;
  // If the request lacks a rival's stored record, that install's webhook has just released the Service.
  const rivals = new Set(service.records.filter(isRival).map((other) => other.install));
  return {
    recordKey: ownRecordKey(policy),
    ownership: ownershipOf(
      stored,
      valid.find((record) => record.install === install),
      policy,
    ),
    rival: valid.find((other) => isRival(other) && rivals.has(other.install))?.install,
    rivalKeys: [...rivals].map(recordKey),
  };
}
