// Installs nodevip on a local control plane, and runs the built executable there under the shipped ServiceAccounts.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { freePort, run, start, until } from './processes.js';
import { renderChart } from './render-manifests.js';

export const EXECUTABLE = fileURLToPath(new URL('../dist/nodevip.js', import.meta.url));
const DOCKERFILE = readFileSync(new URL('../Dockerfile', import.meta.url), 'utf8');
/** What the image passes to Node, so that daemons run here as they do in a pod. */
export const NODE_FLAGS = JSON.parse(/^ENTRYPOINT (.*)/m.exec(DOCKERFILE)[1]).slice(1, -1);
export const MANIFESTS = fileURLToPath(new URL('../manifests', import.meta.url));
export const NAMESPACE = 'nodevip-system';
export const webhookPath = (name = 'nodevip') =>
  `/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/${name}`;

/** Runs the executable to its end. */
export const nodevip = (args, options) => run(process.execPath, [EXECUTABLE, ...args], options);

/** Applies the shipped manifests or, given values, the chart. */
export async function applyManifests(plane, values) {
  if (!values) return plane.kubectl(['apply', '--kustomize', MANIFESTS]);
  await plane.kubectl(['apply', '--filename', `${MANIFESTS}/namespace.yaml`]);
  return plane.kubectl(['apply', '--filename=-'], { input: await renderChart(values) });
}

/** There is no kube-proxy here, so the webhook is reached by URL. Nothing else about the install differs. */
export async function aimWebhook(plane, port, name) {
  const [{ clientConfig }] = (await plane.api.get(webhookPath(name))).webhooks;
  const value = { url: `https://127.0.0.1:${port}/mutate`, caBundle: clientConfig.caBundle };
  await plane.api.jsonPatch(webhookPath(name), [{ op: 'replace', path: '/webhooks/0/clientConfig', value }]);
}

/** The path of a kubeconfig for a ServiceAccount. `cluster` overrides its cluster entry. */
export async function kubeconfigFor(plane, serviceAccount = 'nodevip', cluster = {}) {
  return plane.writeKubeconfig({ token: await plane.tokenFor(NAMESPACE, serviceAccount) }, cluster);
}

/** The variables that the install's pods get. */
export async function settingsOf(plane, name = 'nodevip') {
  return (await plane.api.get(`/api/v1/namespaces/${NAMESPACE}/configmaps/${name}`)).data;
}

/** Starts a long-running command such as `serve`, with its health checks on loopback. */
export async function startDaemon(args, { env, nodeArgs = [], executable = EXECUTABLE } = {}) {
  const opsUrl = `http://127.0.0.1:${await freePort()}`;
  const daemon = start(
    process.execPath,
    [...NODE_FLAGS, ...nodeArgs, executable, ...args, `--ops-listen=${new URL(opsUrl).host}`],
    { env },
  );
  const isReady = () =>
    fetch(`${opsUrl}/readyz`).then(
      ({ ok }) => ok,
      () => false,
    );
  return Object.assign(daemon, {
    opsUrl,
    isReady,
    async ready() {
      await until(`${args[0]} to be ready`, async () => !daemon.isRunning() || isReady()).catch((error) => {
        throw new Error(`${error.message}\n${daemon.stderr}`);
      });
      if (!daemon.isRunning()) throw new Error(`${args[0]} exited:\n${daemon.stderr}`);
      return daemon;
    },
    /** One sample, such as `nodevip_patches_total{outcome="written"}`, or undefined. */
    async metric(sample) {
      const lines = (await (await fetch(`${opsUrl}/metrics`)).text()).split('\n');
      const line = lines.find((candidate) => candidate.startsWith(`${sample} `));
      return line && Number(line.slice(sample.length));
    },
  });
}

/** Starts a replica as the Deployment would, with the ConfigMap as its environment. It may not be ready yet. */
export async function startServe(
  plane,
  { name = 'nodevip', port, kubeconfig, env, args = [], nodeArgs, executable } = {},
) {
  port ??= await freePort();
  const variables = {
    ...(await settingsOf(plane, name)),
    KUBECONFIG: kubeconfig ?? (await kubeconfigFor(plane, name)),
    NODEVIP_SHUTDOWN_DELAY: '0',
    ...env,
  };
  const replica = await startDaemon(['serve', `--listen=127.0.0.1:${port}`, ...args], {
    env: variables,
    nodeArgs,
    executable,
  });
  return Object.assign(replica, { port });
}

/** Starts an optional controller as its Deployment would: its variables, its ServiceAccount. It may not be ready yet. */
export async function startController(plane, controller, { kubeconfig, env, args = [] } = {}) {
  const variables = { ...(await controllerEnv(plane, controller, kubeconfig)), ...env };
  return startDaemon([controller, ...args], { env: variables });
}

/** The variables of an optional controller's pods, with a KUBECONFIG for its ServiceAccount. */
export async function controllerEnv(plane, controller, kubeconfig) {
  const name = `nodevip-${controller}`;
  const { spec } = await plane.api.get(`/apis/apps/v1/namespaces/${NAMESPACE}/deployments/${name}`);
  const own = spec.template.spec.containers[0].env.map((variable) => [variable.name, variable.value ?? '']);
  return {
    ...(await settingsOf(plane)),
    ...Object.fromEntries(own),
    KUBECONFIG: kubeconfig ?? (await kubeconfigFor(plane, name)),
  };
}
