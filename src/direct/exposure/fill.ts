// The fields that we fill in where the user left the defaults, so that `private` and source ranges hold.
import type { V1ManagedFieldsEntry, V1Service, V1ServicePort, V1ServiceSpec } from '@kubernetes/client-node';
import { FILLED_IN } from '../../model/names.ts';
import { PRIVATE_RANGES } from '../../model/private.ts';
import { lookup } from '../../model/string-map.ts';
import { splitList } from '../../model/text.ts';
import { readRanges } from './ranges.ts';
import { objectIn, Stated } from './stated.ts';

/** ServiceLB and the clouds obey it. kube-proxy reads only the field. */
const RANGES_ANNOTATION = 'service.beta.kubernetes.io/load-balancer-source-ranges';

type Filled = Pick<V1ServiceSpec, 'loadBalancerSourceRanges' | 'allocateLoadBalancerNodePorts'>;

export interface FillPatch {
  metadata: { annotations?: Record<string, string | null>; managedFields?: V1ManagedFieldsEntry[] };
  spec?: {
    loadBalancerSourceRanges?: string[] | null;
    allocateLoadBalancerNodePorts?: boolean;
    ports?: V1ServicePort[];
  };
}

export interface FillPlan {
  /** Undefined if the Service is as it should be. */
  patch: FillPatch | undefined;
  /** The source ranges that it has afterwards. */
  ranges: string[] | undefined;
  /** A NodePort that lets clients past the ranges, and stays because the user asked for it. */
  keptNodePort: number | undefined;
}

const isSame = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);
const orNone = (list: string[] | undefined): string[] | undefined => (list?.length ? list : undefined);

/** The ranges that the Service should have, and whether they are ours. */
function planRanges(
  raw: V1Service,
  isPrivate: boolean,
  isOurs: boolean,
): { ranges: string[] | undefined; filled: Filled } {
  const theirs = isOurs ? undefined : orNone(raw.spec?.loadBalancerSourceRanges);
  if (theirs) return { ranges: theirs, filled: {} };
  const annotated = orNone(splitList(lookup(raw.metadata?.annotations, RANGES_ANNOTATION) ?? ''));
  const ranges = annotated ?? (isPrivate ? PRIVATE_RANGES : undefined);
  return { ranges, filled: ranges ? { loadBalancerSourceRanges: ranges } : {} };
}

/** kube-proxy answers on a NodePort whatever the source ranges say. */
function closeNodePorts(
  { ports = [], allocateLoadBalancerNodePorts: allocates = true }: V1ServiceSpec,
  stated: Stated,
  isOurs: boolean,
): { ports?: V1ServicePort[]; filled: Filled; keptNodePort: number | undefined } {
  const isAsked = allocates && stated.hasApplied('allocateLoadBalancerNodePorts');
  const isChosen = isAsked ? (): boolean => true : stated.choseNodePort();
  const kept = ports.map((port: Readonly<V1ServicePort>) =>
    isChosen(port) ? port : { ...port, nodePort: undefined },
  );
  return {
    ports: isSame(kept, ports) ? undefined : kept,
    filled: (allocates && !isAsked) || isOurs ? { allocateLoadBalancerNodePorts: false } : {},
    keptNodePort: kept.find(({ nodePort }) => nodePort)?.nodePort,
  };
}

/**
 * A field that we owned would make the user's next server-side apply of it conflict. So after each write we drop
 * the spec from our entry in `managedFields`. The annotation stays ours, or an apply might prune it.
 */
function disown({ metadata }: V1Service, ourManager: string): FillPatch | undefined {
  const entries = metadata?.managedFields ?? [];
  const ours = entries.find(({ manager, fieldsV1 = {} }) => manager === ourManager && 'f:spec' in fieldsV1);
  if (!ours) return undefined;
  const fieldsV1 = { ...ours.fieldsV1, 'f:spec': undefined };
  return {
    metadata: {
      managedFields: entries.map((entry) => (entry === ours ? { ...(ours as object), fieldsV1 } : entry)),
    },
  };
}

/** The next write that a LoadBalancer of ours needs. It also undoes what is no longer needed. */
export function planFill(raw: V1Service, isPrivate: boolean, ourManager: string): FillPlan {
  const { spec = {}, metadata } = raw;
  const recorded = lookup(metadata?.annotations, FILLED_IN);
  const isPlain = !orNone(spec.loadBalancerSourceRanges) && !lookup(metadata?.annotations, RANGES_ANNOTATION);
  if (isPlain && !isPrivate && recorded === undefined)
    return { patch: disown(raw, ourManager), ranges: undefined, keptNodePort: undefined };

  const [stated, record] = [new Stated(raw, ourManager), objectIn(raw, FILLED_IN)];
  const isOurs = (field: keyof Filled): boolean =>
    field in record && isSame(record[field], spec[field]) && !stated.has(field);
  const { ranges, filled } = planRanges(raw, isPrivate, isOurs('loadBalancerSourceRanges'));
  const isClosedByUs = isOurs('allocateLoadBalancerNodePorts');
  const closed =
    isPrivate || readRanges(ranges).isLimit ? closeNodePorts(spec, stated, isClosedByUs) : undefined;
  const patch = patchFor(raw, ranges, { ...filled, ...closed?.filled }, closed?.ports, isClosedByUs);
  return { patch: patch ?? disown(raw, ourManager), ranges, keptNodePort: closed?.keptNodePort };
}

function patchFor(
  { spec = {}, metadata }: V1Service,
  ranges: string[] | undefined,
  filled: Filled,
  ports: V1ServicePort[] | undefined,
  isClosedByUs: boolean,
): FillPatch | undefined {
  const stored = spec.allocateLoadBalancerNodePorts;
  const allocates = filled.allocateLoadBalancerNodePorts ?? (isClosedByUs || stored);
  const changes = {
    loadBalancerSourceRanges: isSame(ranges, orNone(spec.loadBalancerSourceRanges))
      ? undefined
      : (ranges ?? null),
    allocateLoadBalancerNodePorts: allocates === stored ? undefined : allocates,
    ports,
  };
  const record = isSame(filled, {}) ? null : JSON.stringify(filled);
  if (isSame(changes, {}) && record === (lookup(metadata?.annotations, FILLED_IN) ?? null)) return undefined;
  return { metadata: { annotations: { [FILLED_IN]: record } }, spec: changes };
}
