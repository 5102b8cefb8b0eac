// The objects that make up a proxy, as we see them in the cluster.
import type { KubernetesObject, V1Deployment, V1Secret } from '@kubernetes/client-node';
import { CONFIG_MAPS, DEPLOYMENTS, resource, SECRETS } from '../../kube/paths.ts';
import { othersLastWrite } from '../../model/managers.ts';
import type { StringMap } from '../../model/string-map.ts';
import { ownerOf } from './naming.ts';
import { readDevice, type Device } from './secrets.ts';

export const RBAC = 'rbac.authorization.k8s.io';

/** In the order of creation, which is that of need. `fields` are the ones that we keep as we made them. */
export const KINDS = {
  Secret: { resource: SECRETS, fields: [] },
  ServiceAccount: { resource: resource('v1', 'ServiceAccount'), fields: [] },
  Role: { resource: resource(`${RBAC}/v1`, 'Role'), fields: ['rules'] },
  RoleBinding: { resource: resource(`${RBAC}/v1`, 'RoleBinding'), fields: ['roleRef', 'subjects'] },
  ConfigMap: { resource: CONFIG_MAPS, fields: ['data', 'immutable'] },
  Deployment: { resource: DEPLOYMENTS, fields: ['spec'] },
} as const;

export type Kind = keyof typeof KINDS;
export const CREATION_ORDER = Object.keys(KINDS) as Kind[];

/** Top-level fields of an object. */
export interface Content extends Pick<V1Deployment, 'spec'>, Record<string, unknown> {
  roleRef?: object;
  data?: StringMap;
  immutable?: boolean;
}

export interface Child {
  kind: Kind;
  name: string;
  uid: string;
  /** The key of its Service, unless its labels were edited. */
  owner: string | undefined;
  labels: StringMap;
  content: Content;
  /** Who else last set any of that. */
  rival: string | undefined;
  /** Of a state Secret. */
  device?: Device;
  /** Of a Deployment. */
  isReady?: boolean;
  trouble?: string;
}

function healthOf({ status = {} }: V1Deployment): Pick<Child, 'isReady' | 'trouble'> {
  const { readyReplicas = 0, conditions = [] } = status;
  const failing =
    conditions.find(({ type, status }) => type === 'ReplicaFailure' && status === 'True') ??
    conditions.find(({ reason }) => reason === 'ProgressDeadlineExceeded');
  return { isReady: readyReplicas > 0, trouble: failing?.message };
}

export function slimChild(kind: Kind, raw: KubernetesObject): Child {
  const { name = '', uid = '', labels = {} } = raw.metadata ?? {};
  const fields: readonly string[] = KINDS[kind].fields;
  return {
    kind,
    name,
    uid,
    owner: ownerOf(name, labels),
    labels,
    content: Object.fromEntries(Object.entries(raw).filter(([field]) => fields.includes(field))),
    rival: othersLastWrite(
      raw.metadata,
      fields.map((field) => [`f:${field}`]),
    )?.manager,
    ...(kind === 'Secret' && { device: readDevice(raw as V1Secret) }),
    ...(kind === 'Deployment' && healthOf(raw as V1Deployment)),
  };
}
