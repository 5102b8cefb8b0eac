// The three things that we ever do to a Service's annotations: keep ours, release them, or write a value.
import { installOf, type Policy } from '../../model/policy.ts';
import { lookup, type Edits } from '../../model/string-map.ts';
import { identityOf, recordedValue, type Owners } from './ownership.ts';
import { encodeOwn, formatRecord, sumOf } from './record.ts';
import { bytesOf, type AnnotatedService } from './service.ts';

const ANNOTATION_LIMIT = 256 * 1024;

export interface EditContext {
  service: AnnotatedService;
  /** Absent on a create. */
  stored: AnnotatedService | undefined;
  policy: Policy;
  owners: Owners;
}

type Draft = Map<string, string | null>;

function withoutRivals({ rivalKeys }: Owners, edits: Draft = new Map()): Draft {
  for (const key of rivalKeys) edits.set(key, null);
  return edits;
}

/** Puts back what we stored, if the request drops or alters it, and removes records that are copies. */
export function keep({ owners }: EditContext): Edits {
  const { ownership } = owners;
  const edits = withoutRivals(owners).set(owners.recordKey, 'text' in ownership ? ownership.text : null);
  return 'value' in ownership ? edits.set(ownership.record.key, ownership.value) : edits;
}

/** Removes our record, and the value only if it is the one that we wrote and no other install records it. */
export function release({ service, owners }: EditContext): Draft {
  const edits: Draft = new Map([[owners.recordKey, null]]);
  if (owners.ownership.state === 'unrecorded') return edits;
  const { record } = owners.ownership;
  if (!recordedValue(record, service)) return edits;
  const isShared = service.records.some(
    ({ install, key }) => install !== record.install && key === record.key,
  );
  return isShared ? edits : edits.set(record.key, null);
}

export function write(context: EditContext, value: string, own: ReadonlySet<string>, view: string): Edits {
  const { service, policy, owners } = context;
  const key = policy.annotationKey;
  // The record changes only with the value, so an update that moves no address stays as it was sent.
  if (owners.ownership.state === 'ours' && owners.ownership.value === value) return keep(context);
  const record = formatRecord({
    install: installOf(policy),
    service: identityOf(service),
    key,
    sum: sumOf(value),
    own: encodeOwn(value, own),
    view,
  });
  return withoutRivals(owners, release(context)).set(key, value).set(owners.recordKey, record);
}

export function fits(service: AnnotatedService, edits: Edits): boolean {
  let growth = 0;
  for (const [key, value] of edits)
    growth += bytesOf(key, value) - bytesOf(key, lookup(service.annotations, key));
  return growth <= 0 || service.annotationBytes + growth <= ANNOTATION_LIMIT;
}
