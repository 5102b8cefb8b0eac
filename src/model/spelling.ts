// Names that were meant to be ours. Kubernetes takes any key and any class, so nothing else would say a word.
import { closest, distance } from 'fastest-levenshtein';
import {
  DEDICATED,
  EXTERNAL_IPS,
  EXTRA_IPS,
  FLOATING_IPS,
  NODE_SELECTOR,
  OUR_PREFIX,
  PAUSED,
} from './names.ts';
import type { Policy } from './policy.ts';
import { notice, type Notice } from './reasons.ts';
import { REPORT } from './report.ts';
import type { Service } from './service.ts';
import type { StringMap } from './string-map.ts';
import { quote } from './text.ts';

type Field = 'labels' | 'annotations';
export type Vocabulary = Record<Field, readonly string[]>;

const ours = (...names: string[]): string[] => names.map((name) => OUR_PREFIX + name);

/** The optional controllers that have a load balancer class, which is named after them. */
export const CLASS_OWNERS = ['direct', 'tailscale', 'allocator'];
export const CLASSES = ours(...CLASS_OWNERS);
export const SERVICE_KEYS: Vocabulary = {
  labels: [],
  annotations: [PAUSED, EXTRA_IPS, NODE_SELECTOR, ...ours('addresses')],
};
export const NODE_KEYS: Vocabulary = {
  labels: [DEDICATED],
  annotations: [EXTERNAL_IPS, FLOATING_IPS, REPORT],
};

/** Written by nodevip itself, and never by hand. */
export const GENERATED = /^nodevip\.io\/(owner-|tailscale-|nudge$|applied-by$)/;
/** Each costs a warning and an Event, and a tenant chooses how many there are. */
const MAX_KEYS = 3;

/** The chart's admission policy gets this and the lists above from `npm run manifests`. */
export const LOOKS_OURS = /^node-?vip(\.\w+)?\//i;
export const looksOurs = (name: string): boolean => LOOKS_OURS.test(name);

/** The keys that a slim Service must keep for `misspelt`. */
export function lookalikes(map: StringMap | undefined): string[] {
  return map ? Object.keys(map).filter(looksOurs) : [];
}

/** Whatever its prefix, letter case and dashes, and with up to a third of its letters wrong. */
function meantBy(typed: string, known: readonly string[]): string | undefined {
  const bare = (name: string): string => name.replaceAll(/^.*\/|[-_.]/g, '').toLowerCase();
  const nearest = closest(bare(typed), known.map(bare));
  const isNear = distance(bare(typed), nearest) <= nearest.length / 3;
  return isNear ? known.find((name) => bare(name) === nearest) : undefined;
}

export interface Misspelling {
  field: Field;
  key: string;
  meant: { field: Field; key: string } | undefined;
}

/** `inUse` are keys that the settings give a meaning. */
export function misspellings(
  object: Partial<Record<Field, StringMap>>,
  known: Vocabulary,
  inUse: readonly string[],
): Misspelling[] {
  const unknown = (field: Field): Misspelling[] =>
    lookalikes(object[field])
      .filter((key) => !known[field].includes(key) && !inUse.includes(key) && !GENERATED.test(key))
      .slice(0, MAX_KEYS)
      .map((key) => {
        const meant = meantBy(key, [...known.annotations, ...known.labels]);
        return {
          field,
          key,
          meant: meant
            ? { key: meant, field: known.labels.includes(meant) ? 'labels' : 'annotations' }
            : undefined,
        };
      });
  // People choose labels of their own for selectors, so only a near miss counts among those.
  return [...unknown('annotations'), ...unknown('labels').filter(({ meant }) => meant)];
}

export function unknownKey({ field, key, meant }: Misspelling): Notice {
  const noun = (plural: Field): string => plural.slice(0, -1);
  const guess = meant ? `; did you mean the ${noun(meant.field)} ${meant.key}?` : '';
  return notice('UnknownKey', `the ${noun(field)} ${quote(key, 80)} has no effect${guess}`);
}

/** Undefined if the class is in order, and null if it is not and nothing comes close. */
export function classMeant({ loadBalancerClass = '' }: Service, served: string): string | null | undefined {
  if (!looksOurs(loadBalancerClass) || [served, ...CLASSES].includes(loadBalancerClass)) return undefined;
  return meantBy(loadBalancerClass, CLASSES) ?? null;
}

export function serviceMisspellings(service: Service, policy: Policy): Misspelling[] {
  const inUse = [policy.annotationKey, policy.gatewayLabel, ...policy.serviceSelector.map(({ key }) => key)];
  return misspellings(service, SERVICE_KEYS, inUse);
}

export function unknownClass({ loadBalancerClass = '' }: Service, meant: string | null): Notice {
  const guess = meant ? `did you mean ${meant}?` : `there are ${CLASSES.join(', ')}`;
  return notice('UnknownClass', `nothing serves the class ${quote(loadBalancerClass, 80)}; ${guess}`);
}

/** For any Service, whoever serves it. */
export function misspelt(service: Service, policy: Policy): Notice[] {
  const keys = serviceMisspellings(service, policy).map(unknownKey);
  const meant = classMeant(service, policy.loadBalancerClass);
  return meant === undefined ? keys : [unknownClass(service, meant), ...keys];
}
