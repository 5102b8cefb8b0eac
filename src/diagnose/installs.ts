// Where nodevip is installed, for a person who did not say.
import type { V1ConfigMap, V1Deployment, V1Service } from '@kubernetes/client-node';
import { readRecords } from '../kube-vip/plan/record.ts';
import { directName } from '../direct/plan/policy.ts';
import { hasStatus } from '../kube/errors.ts';
import { CONFIG_MAPS, DEPLOYMENTS, pathOf, SERVICES } from '../kube/paths.ts';
import { isDnsLabel, namedBy, type Named } from '../model/names.ts';
import type { Policy } from '../model/policy.ts';
import type { StringMap } from '../model/string-map.ts';
import type { Access } from './access.ts';

export type Install = Required<Named>;

/** Anyone who can edit a Service can write a record, so its text is checked. */
export function installNamed(key: string): Install | undefined {
  const { namespace = '', name } = namedBy(key);
  return isDnsLabel(namespace) && isDnsLabel(name) ? { namespace, name } : undefined;
}

/** By their ConfigMaps. Undefined without the right to list those. */
export function listInstalls(access: Access): Promise<Install[] | undefined> {
  const slim = ({ metadata: { namespace = '', name = '' } = {}, data }: V1ConfigMap): Install | undefined =>
    data?.NODEVIP_NAME === name && data.NODEVIP_SYSTEM_NAMESPACE === namespace
      ? { namespace, name }
      : undefined;
  return access.listIfAllowed({
    resource: CONFIG_MAPS,
    labelSelector: 'app.kubernetes.io/name=nodevip',
    slim,
  });
}

/** Those that have written to the Services of a namespace, which is all that a tenant can see of them. */
export async function installsAtWork(access: Access, namespace: string): Promise<Install[]> {
  const slim = ({ metadata }: V1Service): string[] =>
    readRecords(metadata?.annotations ?? {}).map(({ install }) => install);
  const keys = (await access.listIfAllowed({ resource: SERVICES, namespace, slim })) ?? [];
  return [...new Set(keys.flat())].flatMap((key) => installNamed(key) ?? []);
}

/** The settings that the pods of `direct` add to the ConfigMap's. Null if it is not installed, and undefined without the right. */
export async function readDirectVariables(
  { client }: Access,
  policy: Policy,
): Promise<StringMap | null | undefined> {
  try {
    const path = pathOf(DEPLOYMENTS, { namespace: policy.systemNamespace, name: directName(policy) });
    const { env = [] } = (await client.get<V1Deployment>(path)).spec?.template.spec?.containers[0] ?? {};
    return Object.fromEntries(env.map(({ name, value = '' }) => [name, value]));
  } catch (error) {
    if (!hasStatus(error, 403, 404)) throw error;
    return hasStatus(error, 404) ? null : undefined;
  }
}
