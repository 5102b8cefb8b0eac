// The parts of admission.k8s.io/v1 that we use, and the checks that a body really has them.
import type { V1Service } from '@kubernetes/client-node';
import type { Edits } from '../../model/string-map.ts';

const API_VERSION = 'admission.k8s.io/v1';

export interface AdmissionRequest {
  uid: string;
  operation?: unknown;
  kind?: { group?: unknown; kind?: unknown } | null;
  subResource?: unknown;
  namespace?: unknown;
  dryRun?: unknown;
  options?: { fieldManager?: unknown } | null;
  userInfo?: { username?: unknown } | null;
  object?: unknown;
  oldObject?: unknown;
}

export interface AdmissionResponse {
  patch?: readonly object[];
  warnings?: readonly string[];
}

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const isStringMap = (value: unknown): boolean =>
  isObject(value) && Object.values(value).every((item) => typeof item === 'string');

export function requestOf(body: unknown): AdmissionRequest | undefined {
  if (!isObject(body) || body.apiVersion !== API_VERSION || body.kind !== 'AdmissionReview') return undefined;
  const { request } = body;
  return isObject(request) && typeof request.uid === 'string'
    ? (request as unknown as AdmissionRequest)
    : undefined;
}

/** Checks the places that a patch would go to. An oddity anywhere else makes the decision throw. */
export function isPatchable(object: unknown): object is V1Service {
  if (!isObject(object) || !isObject(object.metadata) || !isObject(object.spec ?? {})) return false;
  const { labels, annotations, name, namespace } = object.metadata;
  const isNamed = typeof (name ?? '') === 'string' && typeof (namespace ?? '') === 'string';
  return isNamed && isStringMap(labels ?? {}) && isStringMap(annotations ?? {});
}

/** The smallest JSON patch that makes these edits. */
export function jsonPatch(service: V1Service, edits: Edits): object[] {
  if (!service.metadata?.annotations)
    return [{ op: 'add', path: '/metadata/annotations', value: Object.fromEntries(edits) }];
  return [...edits].map(([key, value]) => {
    const path = `/metadata/annotations/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    return value === null ? { op: 'remove', path } : { op: 'add', path, value };
  });
}

/** Always allows. */
export function reviewText(uid: string, { patch, warnings }: AdmissionResponse): string {
  const change = patch && {
    patchType: 'JSONPatch',
    patch: Buffer.from(JSON.stringify(patch)).toString('base64'),
  };
  const response = { uid, allowed: true, ...change, warnings: warnings?.length ? warnings : undefined };
  return JSON.stringify({ apiVersion: API_VERSION, kind: 'AdmissionReview', response });
}
