// A cluster that carries traffic. network.js draws its layout.
import { isDeepStrictEqual } from 'node:util';
import { until } from '../../dev/processes.js';
import { ip } from '../cluster/sandbox.js';
import { startCluster } from '../support/cluster.js';
import { createInternet, createNatRouter, GATEWAY } from './network.js';
import { createNode, POD_PORT } from './node.js';

const slicesIn = (namespace) => `/apis/discovery.k8s.io/v1/namespaces/${namespace}/endpointslices`;

/** Waits for `read` to give `expected`, and asserts on the last reading, so that a miss shows as a difference. */
export async function assertBecomes(t, read, expected, message) {
  let last;
  const isReached = async () => isDeepStrictEqual((last = await read()), expected);
  await until(message, isReached, { timeoutMs: 30_000 }).catch(() => {});
  return t.strictSame(last, expected, message);
}

/** What the EndpointSlice controller would write. A pod counts as ready unless it has `ready: false`. */
function sliceOf({ metadata, spec }, family, pods) {
  const endpoints = pods.map(({ address, address6, nodeName, ready = true }) => ({
    addresses: [family === 'IPv4' ? address : address6],
    nodeName,
    conditions: { ready, serving: ready },
  }));
  return {
    metadata: {
      name: `${metadata.name}-${family.toLowerCase()}`,
      labels: { 'kubernetes.io/service-name': metadata.name },
    },
    addressType: family,
    ports: spec.ports.map(({ name = '', protocol }) => ({ name, protocol, port: POD_PORT })),
    endpoints: endpoints.filter(({ addresses }) => addresses[0]),
  };
}

/** One for each suite. It has all that `startCluster` gives, and takes its options. */
export async function startRig(t, { flags = [], ...options } = {}) {
  await createInternet();
  // With the tests' etcd, a watch that streams its first list stalls, and kube-proxy with it.
  const allFlags = ['--feature-gates=WatchList=false', ...flags];
  // Here reports come from real agents.
  const cluster = await startCluster(t, {
    hosts: { report: null },
    ...options,
    address: GATEWAY,
    flags: allFlags,
  });
  let [nodes, routers] = [0, 0];

  return Object.assign(cluster, {
    /** A machine and its Node, both of which end with the test. The other options describe the Node, as for `setNodes`. */
    async addNode(t, name, { behind, proxy, ...description } = {}) {
      const node = await createNode(cluster, name, ++nodes, behind);
      const internal = [node.address, node.address6].filter(Boolean);
      node.describe = (changed) => cluster.setNodes({ [name]: { internal, ...changed } });
      t.teardown(async () => {
        await node.remove();
        await cluster.api.send('DELETE', `/api/v1/nodes/${name}`);
        // The next test may give its public addresses to another machine.
        await ip('neighbour flush all');
      });
      await node.describe(description);
      if (proxy) node.kubeProxy = await node.startKubeProxy(proxy);
      return node;
    },

    /** As the kubelet would. Unlike `describe`, it leaves the Node's annotations alone. */
    async setExternalIps(name, ...external) {
      const { status } = await cluster.api.get(`/api/v1/nodes/${name}`);
      const addresses = [
        ...status.addresses.filter(({ type }) => type !== 'ExternalIP'),
        ...external.map((address) => ({ type: 'ExternalIP', address })),
      ];
      await cluster.api.patch(`/api/v1/nodes/${name}/status`, { status: { addresses } });
    },

    async addNatRouter(t, outside) {
      const router = await createNatRouter(++routers, outside);
      t.teardown(router.remove);
      return router;
    },

    /** Makes these pods the endpoints of every port of a stored Service, in each of its families. */
    async setEndpoints(name, pods, namespace = 'default') {
      const service = await cluster.service(name, namespace);
      for (const family of service.spec.ipFamilies) {
        const slice = sliceOf(service, family, pods);
        const { status } = await cluster.api.send('GET', `${slicesIn(namespace)}/${slice.metadata.name}`);
        if (status === 404) await cluster.api.post(slicesIn(namespace), slice);
        else await cluster.api.put(`${slicesIn(namespace)}/${slice.metadata.name}`, slice);
      }
    },
  });
}
