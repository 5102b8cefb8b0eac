import type { V1Service, V1ServiceSpec } from '@kubernetes/client-node';
import { intendedAddress, type Family } from './address.ts';
import { OUR_PREFIX, POOL } from './names.ts';
import { lookup, type StringMap } from './string-map.ts';

/** What every controller needs of a Service. One that needs more extends it. */
export interface Service {
  namespace: string;
  /** Empty while the API server has yet to generate it. */
  name: string;
  generateName: string | undefined;
  uid: string | undefined;
  resourceVersion: string | undefined;
  isDeleting: boolean;
  /** Only the labels and annotations that we read. */
  labels: StringMap;
  annotations: StringMap;
  type: string;
  loadBalancerClass: string | undefined;
  loadBalancerIP: string | undefined;
  ipFamilyPolicy: string | undefined;
  /** Those that it names or that its cluster IPs imply. families.ts adds what the API server will. */
  ipFamilies: readonly Family[];
  /** Such as "80/TCP". */
  ports: readonly string[];
  externalTrafficPolicy: string | undefined;
  /** The IPs in `status.loadBalancer`. */
  ingress: readonly string[];
  /** Canonical. kube-proxy serves its ports on these too. */
  externalIps: readonly string[];
}

const NOTHING: StringMap = {};
const NONE: readonly never[] = [];

/** The keys are ours or valid names, so none is `__proto__`. */
function pick(map: StringMap | undefined, keys: readonly string[]): StringMap {
  let picked: Record<string, string> | undefined;
  for (const key of keys) {
    const value = lookup(map, key);
    if (value !== undefined) (picked ??= {})[key] = value;
  }
  return picked ?? NOTHING;
}

function namedFamilies({ ipFamilies, clusterIPs, clusterIP }: V1ServiceSpec): Family[] {
  const implied = (clusterIPs?.length ? clusterIPs : [clusterIP ?? ''])
    .filter((ip) => ip !== '' && ip !== 'None')
    .map((ip): Family => (ip.includes(':') ? 'IPv6' : 'IPv4'));
  const named = (ipFamilies ?? []).filter((family) => family === 'IPv4' || family === 'IPv6');
  return named.concat(implied.slice(named.length));
}

/** The labels and annotations to keep, beside the pool and those with our prefix. */
export interface Kept {
  labels?: readonly string[];
  annotations?: readonly string[];
}

export function slimService({ metadata = {}, spec = {}, status }: V1Service, kept: Kept = {}): Service {
  const ours = Object.keys(metadata.annotations ?? NOTHING).filter((key) => key.startsWith(OUR_PREFIX));
  return {
    namespace: metadata.namespace ?? '',
    name: metadata.name ?? '',
    generateName: metadata.generateName,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    isDeleting: Boolean(metadata.deletionTimestamp),
    labels: pick(metadata.labels, [POOL].concat(kept.labels ?? [])),
    annotations: pick(metadata.annotations, ours.concat(kept.annotations ?? [])),
    type: spec.type || 'ClusterIP',
    loadBalancerClass: spec.loadBalancerClass || undefined,
    loadBalancerIP: spec.loadBalancerIP?.trim() || undefined,
    ipFamilyPolicy: spec.ipFamilyPolicy || undefined,
    ipFamilies: namedFamilies(spec),
    ports: portsOf(spec),
    externalTrafficPolicy: spec.externalTrafficPolicy,
    ingress: ingressOf(status),
    externalIps: externalIpsOf(spec),
  };
}

function portsOf({ ports }: V1ServiceSpec): string[] {
  return (ports ?? []).map(({ port, protocol }) => `${port}/${protocol || 'TCP'}`);
}

function externalIpsOf({ externalIPs }: V1ServiceSpec): readonly string[] {
  return externalIPs?.map((text) => intendedAddress(text)?.text ?? text) ?? NONE;
}

function ingressOf(status: V1Service['status']): string[] {
  return status?.loadBalancer?.ingress?.flatMap(({ ip }) => ip ?? []) ?? [];
}
