// A control plane with nodevip installed, and what the suites do with it.
import { startControlPlane } from '../../dev/control-plane.js';
import { aimWebhook, applyManifests, kubeconfigFor, nodevip, startServe } from '../../dev/install.js';
import { loadBalancer, servicePath, setNode, valueOf } from '../../dev/objects.js';
import { freePort, until } from '../../dev/processes.js';

/**
 * `values` are the chart's; without them the rendered manifests are applied. `hosts` is what every Node's description
 * starts from: under direct, a rented server. Other options are the control plane's.
 */
export async function startCluster(
  t,
  { values, hosts = { onInterface: values?.direct?.enabled }, ...options } = {},
) {
  const plane = await startControlPlane(options);
  t.teardown(() => plane.stop());
  await applyManifests(plane, values);
  const port = await freePort();
  await aimWebhook(plane, port);

  const cluster = Object.assign(plane, {
    /** Where the API server calls the webhook. */
    webhookPort: port,

    /** A replica on the webhook's port, which the API server has been seen to reach. It ends with the test. */
    async serve(t, options) {
      const replica = await startServe(plane, { port, ...options });
      t.teardown(() => replica.stop());
      await replica.ready();
      await cluster.reaches(replica, options?.probe);
      return replica;
    },

    /** `probe` is a patch that makes a Service pass the webhook's selectors. */
    reaches: (replica, probe) =>
      until('the API server to reach the webhook', async () => {
        const before = await replica.metric('nodevip_review_duration_seconds_count');
        await cluster.dryRun(probe);
        return (await replica.metric('nodevip_review_duration_seconds_count')) > before;
      }),

    /** Runs a command to its end, under the shipped ServiceAccount unless `env` has another KUBECONFIG. */
    nodevip: async (args, { env, ...rest } = {}) =>
      nodevip(args, { ...rest, env: { KUBECONFIG: await kubeconfigFor(plane), ...env } }),

    /** By name: a description as for `reportingNode`, or null to delete. */
    async setNodes(nodes) {
      for (const [name, description] of Object.entries(nodes))
        await setNode(plane.api, name, description && { ...hosts, ...description });
    },

    /** No controller manager runs here, so a test reports for it. */
    setAgentsReady: (numberReady, desiredNumberScheduled) =>
      plane.api.patch('/apis/apps/v1/namespaces/kube-system/daemonsets/nodevip-agent/status', {
        status: { observedGeneration: 1, desiredNumberScheduled, numberReady },
      }),

    /** Gives the reply's `body`, its `warnings` and the `value` of the annotation. Throws if it is refused. */
    async write(method, path, body, type) {
      const reply = await plane.api.send(method, path, body, type);
      if (reply.status >= 400)
        throw Object.assign(new Error(`${method} ${path}: ${reply.body.message}`), { status: reply.status });
      return { ...reply, value: valueOf(reply.body) };
    },

    create: (name, patch, query = '') =>
      cluster.write('POST', servicePath('', patch?.metadata?.namespace) + query, loadBalancer(name, patch)),
    dryRun: (patch) => cluster.create('probe', patch, '?dryRun=All'),
    patch: (name, patch, namespace) =>
      cluster.write('PATCH', servicePath(name, namespace), patch, 'application/merge-patch+json'),
    service: (name, namespace) => plane.api.get(servicePath(name, namespace)),
    value: async (name, namespace) => valueOf(await cluster.service(name, namespace)),

    /** Waits for the value, and gives it. A miss throws, with the last one seen. */
    async settlesOn(name, expected, namespace) {
      await until(`${name} to have ${expected}`, async () => {
        const value = await cluster.value(name, namespace);
        if (value !== expected) throw new Error(`it has ${value}`);
        return true;
      });
      return cluster.value(name, namespace);
    },

    /** Waits until the webhook would give a new Service this value. */
    webhookGives: (expected, patch) =>
      until(`the webhook to give ${expected}`, async () => (await cluster.dryRun(patch)).value === expected),

    async events(name, namespace = 'default') {
      return (
        await plane.api.get(
          `/api/v1/namespaces/${namespace}/events?fieldSelector=involvedObject.name=${name}`,
        )
      ).items;
    },

    /** Waits for an Event about the object. */
    event: (name, reason, namespace) =>
      until(`a ${reason} Event on ${name}`, async () =>
        (await cluster.events(name, namespace)).find((event) => event.reason === reason),
      ),

    /** Removes every Node, and every Service but the API server's own. */
    async reset() {
      for (const { metadata } of (await plane.api.get('/api/v1/services')).items) {
        const isOurs = metadata.name === 'kubernetes' || metadata.namespace === 'nodevip-system';
        if (!isOurs) await plane.api.delete(servicePath(metadata.name, metadata.namespace));
      }
      await plane.api.delete('/api/v1/nodes');
    },
  });
  return cluster;
}
