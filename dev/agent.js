// What the kubelet would give an agent: a Pod, a token that is bound to it, and the DaemonSet's variables.
import { randomUUID } from 'node:crypto';
import { EXECUTABLE, NODE_FLAGS } from './install.js';
import { REPORT } from './objects.js';
import { mustRun } from './processes.js';

export { REPORT };
const NAMESPACE = '/namespaces/kube-system';

export async function reportOf(plane, nodeName) {
  const text = (await plane.api.get(`/api/v1/nodes/${nodeName}`)).metadata.annotations?.[REPORT];
  return text && JSON.parse(text);
}

const templateOf = async (plane) =>
  (await plane.api.get(`/apis/apps/v1${NAMESPACE}/daemonsets/nodevip-agent`)).spec.template;

export async function agentToken(plane, nodeName) {
  const name = `agent-${randomUUID()}`;
  const { spec } = await templateOf(plane);
  await plane.api.post(`/api/v1${NAMESPACE}/pods`, { metadata: { name }, spec: { ...spec, nodeName } });
  const request = { spec: { boundObjectRef: { apiVersion: 'v1', kind: 'Pod', name } } };
  return (await plane.api.post(`/api/v1${NAMESPACE}/serviceaccounts/nodevip-agent/token`, request)).status
    .token;
}

/** Starts it on a machine of test/support/netns.js, with no capability but that of reading the checkout. */
export async function startAgentOn(
  plane,
  machine,
  { args = [], env, nodeName = machine.name, executable = EXECUTABLE } = {},
) {
  const [container] = (await templateOf(plane)).spec.containers;
  const variables = container.env.map(({ name, value = '', valueFrom }) => [
    name,
    valueFrom ? nodeName : value,
  ]);
  const KUBECONFIG = plane.writeKubeconfig({ token: await agentToken(plane, nodeName) });
  const command = [process.execPath, ...NODE_FLAGS, executable, ...container.args, ...args];
  return machine.startInside('setpriv', ['--bounding-set=-all,+dac_read_search', ...command], {
    env: { ...Object.fromEntries(variables), KUBECONFIG, ...env },
  });
}

/** The `ip monitor` that runs beside an agent. */
export async function monitorOf(agent) {
  const { stdout } = await mustRun('pgrep', ['--parent', String(agent.pid), '--full', '^ip monitor']);
  return { pid: Number(stdout) };
}
