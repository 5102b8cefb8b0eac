// Names that were meant to be ours. Kubernetes takes any key and any class, so nothing else would say a word.
import { closest, distance } from 'fastest-levenshtein';
import {
  COMPANION_CLASS,
  DEDICATED,
  EXTERNAL_IPS,
  EXTRA_IPS,
  FLOATING_IPS,
  IP_MODE,
  NODE_SELECTOR,
  OUR_PREFIX,
  PAUSED,
} from './names.ts';
import type { Policy } from './policy.ts';
import { notice, type MetadataKey, type Notice } from './reasons.ts';
import { REPORT } from './report.ts';
import type { Service } from './service.ts';
import type { StringMap } from './string-map.ts';
import { quote } from './text.ts';

type Field = MetadataKey['field'];
export type Vocabulary = Record<Field, readonly string[]>;

const ours = (...names: string[]): string[] => names.map((name) => OUR_PREFIX + name);

/** The optional controllers that have a load balancer class, which is named after them. */
export const CLASS_OWNERS = ['direct', 'tailscale', 'allocator'];
export const CLASSES = ours(...CLASS_OWNERS);
export const SERVICE_KEYS: Vocabulary = {
  labels: [],
  annotations: [PAUSED, EXTRA_IPS, NODE_SELECTOR, ...ours('forward', 'addresses')],
};
export const NODE_KEYS: Vocabulary = {
  labels: [DEDICATED],
  annotations: [EXTERNAL_IPS, FLOATING_IPS, IP_MODE, REPORT],
};

/** Written by nodevip itself, and never by hand. */
export const GENERATED = /^nodevip\.io\/(owner-|tailscale-|nudge$|applied-by$|filled-in$)/;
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

/** `inUse` are keys that the settings give a meaning. */
export function misspeltKeys(
  object: Partial<Record<Field, StringMap>>,
  known: Vocabulary,
  inUse: readonly string[],
): Notice[] {
  const unknown = (field: Field): Notice[] =>
    lookalikes(object[field])
      .filter((key) => !known[field].includes(key) && !inUse.includes(key) && !GENERATED.test(key))
      .slice(0, MAX_KEYS)
      .flatMap((key) => {
        const name = meantBy(key, [...known.annotations, ...known.labels]);
        // People choose labels of their own for selectors, so only a near miss counts among those.
        if (!name) return field === 'labels' ? [] : unknownKey({ field, key });
        return unknownKey(
          { field, key },
          { field: known.labels.includes(name) ? 'labels' : 'annotations', key: name },
        );
      });
  return [...unknown('annotations'), ...unknown('labels')];
}

function unknownKey({ field, key }: MetadataKey, meant?: MetadataKey): Notice {
  const noun = (plural: Field): string => plural.slice(0, -1);
  const guess = meant ? `; did you mean the ${noun(meant.field)} ${meant.key}?` : '';
  const message = `the ${noun(field)} ${quote(key, 80)} has no effect${guess}`;
  return notice('UnknownKey', message, { misspelling: { field, key, meant } });
}

/** `served` is the class of the webhook's Services. */
export function unknownClass({ loadBalancerClass = '' }: Service, served: string): Notice | undefined {
  if (!looksOurs(loadBalancerClass) || [served, COMPANION_CLASS, ...CLASSES].includes(loadBalancerClass))
    return undefined;
  const meant = meantBy(loadBalancerClass, CLASSES);
  const guess = meant ? `did you mean ${meant}?` : `there are ${CLASSES.join(', ')}`;
  const message = `nothing serves the class ${quote(loadBalancerClass, 80)}; ${guess}`;
  return notice('UnknownClass', message, { loadBalancerClass: meant });
}

/** For any Service, whoever serves it. */
export function misspelt(service: Service, policy: Policy): Notice[] {
  const inUse = [policy.annotationKey, policy.gatewayLabel, ...policy.serviceSelector.map(({ key }) => key)];
  const keys = misspeltKeys(service, SERVICE_KEYS, inUse);
  const wrongClass = unknownClass(service, policy.loadBalancerClass);
  return wrongClass ? [wrongClass, ...keys] : keys;
}
