// Proves that the API server reaches this install's webhook, with a create that is never stored.
import type { V1MutatingWebhook, V1Namespace, V1Service } from '@kubernetes/client-node';
import { ownRecordKey } from '../../kube-vip/plan/record.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ApiError, ignoring } from '../../kube/errors.ts';
import { pathOf, SERVICES } from '../../kube/paths.ts';
import type { Policy } from '../../model/policy.ts';
import { fromLabelSelector, matches, type Selector } from '../../model/selector.ts';
import { lookup } from '../../model/string-map.ts';
import type { Access } from '../access.ts';
import { labelChanges } from '../labelling.ts';
import { NAMESPACES } from '../resources.ts';

export type Probe =
  { result: 'answered' | 'unanswered'; namespace: string } | { result: 'untried'; why: string };

export const NAMESPACE_NAME = 'kubernetes.io/metadata.name';
const MARK = 'probe';

export function watchedNamespaces({ watchNamespaces: values }: Policy): Selector {
  return values.length > 0 ? [{ key: NAMESPACE_NAME, operator: 'In', values }] : [];
}

async function isCovered(client: KubeClient, name: string, selector: Selector): Promise<boolean> {
  if (selector.every(({ key }) => key === NAMESPACE_NAME))
    return matches(selector, { [NAMESPACE_NAME]: name });
  const found = await client.get<V1Namespace>(pathOf(NAMESPACES, { name })).catch(ignoring(403, 404));
  return found !== undefined && matches(selector, found.metadata?.labels);
}

/**
 * The Service carries a record in this install's name. The webhook removes a record that arrives on a create,
 * whatever the scope and the Nodes, and no other install touches it. Being headless, it needs no address and no quota
 * for load balancers.
 */
async function isAnswered(
  client: KubeClient,
  policy: Policy,
  namespace: string,
  labels: object,
): Promise<boolean> {
  const key = ownRecordKey(policy);
  const service = {
    metadata: { generateName: 'nodevip-status-', labels, annotations: { [key]: MARK } },
    spec: { clusterIP: 'None', ports: [{ port: 443 }] },
  };
  const reply = await client.create<V1Service>(pathOf(SERVICES, { namespace }), service, {
    query: { dryRun: 'All' },
  });
  return lookup(reply.metadata?.annotations, key) !== MARK;
}

/** Goes by the webhook's own selectors where they can be read. `preferred` namespaces are tried first. */
export async function probeWebhook(
  access: Access,
  policy: Policy,
  entry: V1MutatingWebhook | undefined,
  preferred: readonly string[],
): Promise<Probe> {
  const labels = labelChanges(entry ? fromLabelSelector(entry.objectSelector) : policy.serviceSelector, {});
  if (!labels) return { result: 'untried', why: 'no labels can match its selector' };
  const covered = entry ? fromLabelSelector(entry.namespaceSelector) : watchedNamespaces(policy);
  const named = covered.filter(({ key }) => key === NAMESPACE_NAME).flatMap(({ values }) => values);

  let refusal: ApiError | undefined;
  for (const namespace of new Set([...preferred, ...named, 'default', policy.systemNamespace])) {
    if (!(await isCovered(access.client, namespace, covered))) continue;
    try {
      const answered = await isAnswered(access.client, policy, namespace, Object.fromEntries(labels));
      return { result: answered ? 'answered' : 'unanswered', namespace };
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.status !== 404) refusal ??= error;
    }
  }
  if (!refusal) return { result: 'untried', why: 'found no namespace that it covers; name one with -n' };
  if (refusal.status !== 403 || !refusal.message.includes('cannot create'))
    return { result: 'untried', why: `a dry run was refused. ${refusal.message}` };
  access.deny('create services, for a dry run');
  return { result: 'untried', why: 'no right to create a Service for a dry run' };
}
