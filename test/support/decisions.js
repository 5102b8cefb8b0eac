// The decision, asked without a cluster.
import { loadBalancer, merge, node } from '../../dev/objects.js';
import { readSettings } from '../../src/cli/settings/setting.ts';
import { POLICY } from '../../src/cli/settings/tables.ts';
import { decide } from '../../src/kube-vip/plan/decide.ts';
import { slimNode } from '../../src/model/node.ts';
import { NodeView } from '../../src/addresses/node-view.ts';
import { kubeVipGuard } from '../../src/kube-vip/plan/guard.ts';
import { slimAnnotated } from '../../src/kube-vip/plan/service.ts';

export const policyOf = (flags = {}) => readSettings(POLICY, { flags, env: {} });

/** `node()`'s description may also have `manual` and `floating`, texts that a person wrote, and the agent's `report`. */
export function slimOf(
  name,
  { manual = null, floating = null, report, ...description },
  policy = policyOf(),
) {
  const annotations = {
    'nodevip.io/external-ips': manual,
    'nodevip.io/floating-ips': floating,
    'nodevip.io/report':
      typeof report === 'object' ? JSON.stringify({ v: 1, own: [], ...report }) : (report ?? null),
  };
  return slimNode(merge(node(name, description), { metadata: { annotations } }), policy);
}

export function viewOf(nodes, policy = policyOf()) {
  const slim = Object.entries(nodes).map(([name, description]) => slimOf(name, description, policy));
  return new NodeView(slim, policy, Date.now(), kubeVipGuard);
}

/** `nodes` are descriptions by name, or null before the first sync. `after` is the Service with the edits made. */
export function ask({
  service = loadBalancer('web'),
  stored,
  nodes,
  flags,
  version = '10',
  families = ['IPv4', 'IPv6'],
  ...rest
}) {
  const policy = policyOf(flags);
  const decision = decide({
    service: slimAnnotated(service, policy),
    stored: stored && slimAnnotated(stored, policy),
    policy,
    cluster: nodes === null ? undefined : { nodes: viewOf(nodes ?? {}, policy), version, families },
    followsNodes: false,
    ...rest,
  });
  const after = merge(service, { metadata: { annotations: Object.fromEntries(decision.edits) } });
  return {
    ...decision,
    after,
    isUntouched: decision.edits.size === 0,
    messages: decision.warnings.map(({ message }) => message),
    reasons: decision.warnings.map(({ reason }) => reason),
  };
}

export const sweep = (stored, question) => ask({ service: stored, stored, followsNodes: true, ...question });
export const update = (stored, patch, question) =>
  ask({ service: merge(stored, patch), stored, ...question });
export const annotated = (annotations) => ({ metadata: { annotations } });
export const create = (nodes, patch, flags) => ask({ service: loadBalancer('web', patch), nodes, flags });
