// Nodes and Services for the tests, the demo and the benchmark.
import { isIP } from 'node:net';

export const REPORT = 'nodevip.io/report';
export const VALUE = 'kube-vip.io/loadbalancerIPs';
export const NODE_LABEL = 'svccontroller.k3s.cattle.io/enablelb';

export const servicePath = (name, namespace = 'default') =>
  `/api/v1/namespaces/${namespace}/services${name ? `/${name}` : ''}`;
export const valueOf = (service) => service.metadata.annotations?.[VALUE];

/** RFC 7386: null removes a key. */
export function merge(target, patch) {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const merged = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else merged[key] = merge(merged[key], value);
  }
  return merged;
}

let servicesMade = 0;
// A whole benchmark makes more Services than there are ports, though none of its clusters has that many.
const nextPort = () => 1000 + (servicesMade++ % 60_000);

/** An opted-in LoadBalancer on a port of its own, with a merge patch on top. */
export function loadBalancer(name, patch = {}) {
  const service = merge(
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name, namespace: 'default', labels: { enablezlan: 'true' } },
      spec: { type: 'LoadBalancer', ports: [{ port: nextPort() }] },
    },
    patch,
  );
  // There are too few node ports for thousands of Services.
  if (service.spec.type === 'LoadBalancer') service.spec.allocateLoadBalancerNodePorts ??= false;
  return service;
}

/** A selected Node, unless `labels` removes the label with null. `notReadyFor` is in seconds. */
export function node(
  name,
  { external = [], internal = [], labels = {}, taints, cordoned, notReadyFor } = {},
) {
  const since = new Date(Date.now() - (notReadyFor ?? 3600) * 1000).toISOString();
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, labels: merge({ [NODE_LABEL]: 'true' }, labels) },
    spec: { unschedulable: cordoned, taints },
    status: {
      addresses: [
        ...internal.map((address) => ({ type: 'InternalIP', address })),
        ...external.map((address) => ({ type: 'ExternalIP', address })),
      ],
      conditions: [
        { type: 'Ready', status: notReadyFor === undefined ? 'True' : 'False', lastTransitionTime: since },
      ],
    },
  };
}

const plain = (texts) =>
  texts.map((text) => text.trim()).filter((text) => isIP(text) && !/%|:.*\./.test(text));

/** What the agent of such a Node would say. Its ExternalIPs float, unless they are `onInterface`. `report` is merged in. */
export function reportText({ external = [], internal = [], onInterface = false, report = {} } = {}) {
  const own = plain(onInterface ? [...internal, ...external] : internal);
  return JSON.stringify({ v: 1, own, checked: plain(external), ...report });
}

/** A Node with its agent's report, as in a default install. With `report: null` it has none. */
export function reportingNode(name, description = {}) {
  const annotations = description.report === null ? {} : { [REPORT]: reportText(description) };
  return merge(node(name, description), { metadata: { annotations } });
}

/** Creates or replaces a `reportingNode`, or deletes it if `description` is null. */
export async function setNode(api, name, description) {
  const path = `/api/v1/nodes/${name}`;
  if (description === null) return api.delete(path);
  const wanted = reportingNode(name, description);
  const { status, body } = await api.send('GET', path);
  if (status === 404) return api.post('/api/v1/nodes', wanted);
  // The report changes in one write with the addresses, which only the second of these can do.
  const annotations = { [REPORT]: body.metadata.annotations?.[REPORT] ?? null };
  await api.put(path, merge(wanted, { metadata: { annotations } }));
  return api.put(`${path}/status`, wanted);
}
