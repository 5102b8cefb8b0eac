// Runs `explain` and `status` as a person would.
import { delimiter, dirname } from 'node:path';
import { EXECUTABLE, nodevip } from '../../dev/install.js';
import { servicePath } from '../../dev/objects.js';
import { mustRun, until } from '../../dev/processes.js';
import { withDirect } from './direct.js';

/** `kubeconfig` is the administrator's unless one is given. `json` runs the same with `-o json`. */
export function asPerson(cluster, kubeconfig = cluster.kubeconfig) {
  const text = (args, { env, input } = {}) =>
    nodevip(args, { input, env: { KUBECONFIG: kubeconfig, ...env } });
  async function json(args, options) {
    const { code, stdout, stderr } = await text([...args, '-o', 'json'], options);
    if (stderr) throw new Error(stderr);
    return { code, ...JSON.parse(stdout) };
  }
  return { text, json };
}

let people = 0;

/** A person with only these rules, in one namespace or in all. */
export async function personWith(cluster, rules, namespace) {
  const name = `person-${people++}`;
  const rbac = '/apis/rbac.authorization.k8s.io/v1';
  await cluster.api.post('/api/v1/namespaces/default/serviceaccounts', { metadata: { name } });
  await cluster.api.post(`${rbac}/clusterroles`, { metadata: { name }, rules });
  await cluster.api.post(
    namespace ? `${rbac}/namespaces/${namespace}/rolebindings` : `${rbac}/clusterrolebindings`,
    {
      metadata: { name },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', namespace: 'default', name }],
    },
  );
  return asPerson(cluster, cluster.writeKubeconfig({ token: await cluster.tokenFor('default', name) }));
}

/** Text with its line breaks undone, so that a match does not depend on where they fall. */
export const unwrapped = (text) => text.replaceAll(/\s+/g, ' ');

/** The control characters in a command's output, but for line ends. */
export const controlsIn = (text) => text.replaceAll('\n', '').match(/\p{C}/gu) ?? [];

export const pathWithKubectl = ({ kubectlPath }) => [dirname(kubectlPath), process.env.PATH].join(delimiter);

/** Runs a suggested command in a shell, and throws if it fails. */
export const paste = (cluster, command) =>
  mustRun('sh', ['-c', `nodevip() { "$0" "$@"; }; ${command}`, EXECUTABLE], {
    env: { PATH: pathWithKubectl(cluster), KUBECONFIG: cluster.kubeconfig },
  });

/** Writes the status as kube-vip would, and with `host` its annotation too. */
export const announce = (cluster, name, value, { namespace, host } = {}) =>
  cluster.api.patch(`${servicePath(name, namespace)}/status`, {
    metadata: { annotations: { 'kube-vip.io/vipHost': host } },
    status: { loadBalancer: { ingress: value.split(',').map((ip) => ({ ip })) } },
  });

/** The mark that k3s's ServiceLB leaves while it serves a Service. It goes with the test. */
export async function runServiceLb(t, { api }, name) {
  const path = '/apis/apps/v1/namespaces/kube-system/daemonsets';
  const labels = {
    'svccontroller.k3s.cattle.io/svcname': name,
    'svccontroller.k3s.cattle.io/svcnamespace': 'default',
  };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'lb', image: 'klipper-lb' }] } };
  await api.post(path, {
    metadata: { name: `svclb-${name}`, labels },
    spec: { selector: { matchLabels: labels }, template },
  });
  t.teardown(() => api.send('DELETE', `${path}/svclb-${name}`));
}

/** Makes the Node a k3s server with these arguments. */
export const setK3sArgs = ({ api }, name, ...args) =>
  api.patch(`/api/v1/nodes/${name}`, {
    metadata: { annotations: { 'k3s.io/node-args': JSON.stringify(['server', ...args]) } },
  });

/** Has `direct` publish a Service, and takes its Deployment away for the rest of the test. */
export async function abandon(t, cluster, name) {
  const deployments = '/apis/apps/v1/namespaces/nodevip-system/deployments';
  const direct = withDirect(cluster);
  const controller = await direct.start(t);
  await direct.create(name, [80]);
  await until('addresses', async () => (await cluster.service(name)).status.loadBalancer.ingress);
  await controller.stop();
  const { metadata, spec } = await cluster.api.get(`${deployments}/nodevip-direct`);
  await cluster.api.delete(`${deployments}/nodevip-direct`);
  t.teardown(() =>
    cluster.api.post(deployments, { metadata: { name: metadata.name, labels: metadata.labels }, spec }),
  );
}

/** A DaemonSet that is still there after ServiceLB was turned off on this server. */
export async function outliveServiceLb(t, cluster, server) {
  await runServiceLb(t, cluster, 'web');
  await setK3sArgs(cluster, server, '--disable', 'servicelb', '--disable-cloud-controller');
}
