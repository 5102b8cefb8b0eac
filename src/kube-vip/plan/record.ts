// The annotation that records which install wrote what. docs/contributing.md gives its format, which is stored in
// users' clusters: every later release must read it.
import { digest } from '../../model/digest.ts';
import { oncePer } from '../../model/memo.ts';
import { isQualifiedName, OUR_PREFIX } from '../../model/names.ts';
import { installOf, type Policy } from '../../model/policy.ts';
import type { StringMap } from '../../model/string-map.ts';

const RECORD_PREFIX = `${OUR_PREFIX}owner-`;

export interface OwnerRecord {
  /** `namespace/name` of the install. */
  install: string;
  /** `namespace/name` of the Service, so that a copy on another one counts for nothing. */
  service: string;
  /** The annotation that holds the value. */
  key: string;
  /** The digest of the value. */
  sum: string;
  /** The positions in the value of addresses that came from the Service and not from a Node, such as "0,4-9". */
  own: string;
  /** The resource version of the Nodes that the value was made from. */
  view: string;
}

/** The `sum` of a value. */
export const sumOf = (value: string): string => digest(value);

/** One for each install, so that installs with different annotation keys can share a Service. */
export function recordKey(install: string): string {
  return RECORD_PREFIX + digest(install, 8);
}

export const ownRecordKey = oncePer((policy: Policy) => recordKey(installOf(policy)));

export function formatRecord({ install, service, key, sum, own, view }: OwnerRecord): string {
  return JSON.stringify({ v: 1, install, service, key, sum, own, view });
}

function parseRecord(text: string): OwnerRecord | undefined {
  try {
    const { install, service, key, sum, own, view } = JSON.parse(text) as OwnerRecord;
    const isWhole = [install, service, key, sum, own, view].every((field) => typeof field === 'string');
    const isOfValue = isWhole && isQualifiedName(key) && !key.startsWith(OUR_PREFIX) && /^[\d,-]*$/.test(own);
    return isOfValue ? { install, service, key, sum, own, view } : undefined;
  } catch {
    return undefined;
  }
}

/** Anyone who can edit the Service can write these, so what is unreadable or misplaced is passed over. */
export function readRecords(annotations: StringMap): OwnerRecord[] {
  return Object.entries(annotations).flatMap(([key, text]) => {
    const record = key.startsWith(RECORD_PREFIX) ? parseRecord(text) : undefined;
    return record && recordKey(record.install) === key ? record : [];
  });
}

/** Positions take far less room than the addresses would, and annotations are limited in size. */
export function encodeOwn(value: string, own: ReadonlySet<string>): string {
  if (own.size === 0) return '';
  const flags = value.split(',').map((address) => Number(own.has(address)));
  const runs = [...flags.join('').matchAll(/1+/g)];
  return runs
    .map(({ index, 0: run }) => (run.length > 1 ? `${index}-${index + run.length - 1}` : index))
    .join(',');
}

/** The items of the value that came from Nodes. */
export function withoutOwn(value: string, own: string): string[] {
  const items = value.split(',');
  let next = 0;
  for (const run of own.split(',').filter(Boolean)) {
    const [first = 0, last = first] = run.split('-').map(Number);
    // Never going back keeps the work linear, whatever a forged record says.
    items.fill('', Math.max(first, next), last + 1);
    next = Math.max(next, last + 1);
  }
  return items.filter(Boolean);
}
