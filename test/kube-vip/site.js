// Three nodes that run kube-vip, with nodevip beside the API server. It all ends with the test.
import { isDeepStrictEqual } from 'node:util';
import { startAgentOn } from '../../dev/agent.js';
import { until } from '../../dev/processes.js';
import { startCluster } from '../support/cluster.js';
import { withNoSelector } from './endpoints.js';
import { createHost, createLan, floating, ROUTER, whoAnswers } from './hosts.js';
import { installKubeVip } from './kube-vip.js';

const sorted = (addresses) => addresses.toSorted((a, b) => a.localeCompare(b));

/** One for each suite. */
export async function startLab(t) {
  await createLan();
  const cluster = await startCluster(t, {
    address: ROUTER,
    // With the tests' etcd, a watch that streams its first list stalls, and kube-vip never sees a Service's endpoints.
    flags: ['--feature-gates=WatchList=false'],
    // Here reports come from real agents.
    hosts: { report: null },
  });
  return { cluster, startKubeVip: await installKubeVip(cluster) };
}

/** Waits for `read` to give `expected`, and asserts on the last reading, so that a miss shows as a difference. */
export async function assertSettles(t, read, expected, message) {
  await until(message, async () => isDeepStrictEqual(await read(), expected), { timeoutMs: 30_000 }).catch(
    () => {},
  );
  return t.strictSame(await read(), expected, message);
}

/**
 * Node n has the InternalIP 10.0.0.1n on its interface, and the floating ExternalIP 203.0.113.n. The `services` start
 * out announced on all three.
 */
export async function createSite(t, { cluster, startKubeVip }, options) {
  const { mode, services, args, endpoints = withNoSelector, hasAgents = false } = options;
  const hosts = await Promise.all([1, 2, 3].map((n) => createHost(`node-${n}`, `10.0.0.1${n}`)));
  for (const [index, host] of hosts.entries()) {
    await cluster.setNodes({ [host.name]: { internal: [host.address], external: floating(index + 1) } });
    if (hasAgents) await startAgentOn(cluster, host);
  }
  const kubeVips = new Map(hosts.map((host) => [host, startKubeVip(host, mode.settings)]));

  t.teardown(async () => {
    for (const [{ name }, kubeVip] of kubeVips) {
      if (!t.passing()) console.error(`--- kube-vip on ${name}\n${kubeVip.stderr.slice(-2000)}`);
      await kubeVip.stop('SIGKILL');
    }
    for (const host of hosts) await host.remove();
    await cluster.reset();
    // The next site would wait for these to expire.
    for (const namespace of ['default', 'kube-system']) {
      await cluster.api.delete(`/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`);
    }
  });
  const replica = await cluster.serve(t, { args, env: { NODEVIP_REQUIRE_AGENT: String(hasAgents) } });
  await cluster.webhookGives(floating(1, 2, 3).join());
  const createService = await endpoints(t, cluster);
  for (const name of services) await createService(name, { annotations: mode.annotations ?? {} });

  /** As the kubelet would: a kube-vip that is stuck may ignore SIGTERM. */
  async function stopKubeVip(host) {
    const kubeVip = kubeVips.get(host);
    const gracePeriod = setTimeout(() => kubeVip.stop('SIGKILL'), 10_000);
    await kubeVip.stop();
    clearTimeout(gracePeriod);
  }

  const floatingOn = async (host) =>
    (await host.addresses()).filter((cidr) => cidr.endsWith('/32')).map((cidr) => cidr.slice(0, -3));

  const statusOf = async (name) =>
    sorted((await cluster.service(name)).status.loadBalancer.ingress?.map(({ ip }) => ip) ?? []);

  /** What is bound on any host, what each Service's status lists, and which of these addresses answer a client. */
  async function look(addresses) {
    const [bound, status, answers] = await Promise.all([
      Promise.all(hosts.map(floatingOn)),
      Promise.all(services.map(statusOf)),
      Promise.all(addresses.map(whoAnswers)),
    ]);
    return { bound: sorted(bound.flat()), status, reached: sorted(addresses.filter((_, n) => answers[n])) };
  }

  /** What `look` gives when all is well. */
  function wellWith(addresses) {
    const wanted = sorted(addresses);
    return { bound: wanted, status: services.map(() => wanted), reached: wanted };
  }

  const assertAnnounces = (test, addresses, message) =>
    assertSettles(test, () => look(addresses), wellWith(addresses), message);
  if (!(await assertAnnounces(t, floating(1, 2, 3), 'a client reaches the listed addresses')))
    throw new Error('kube-vip announced nothing to test with');

  return {
    hosts,
    replica,
    look,
    wellWith,
    assertAnnounces,
    stopKubeVip,

    setExternalIp({ name, address }, external) {
      const addresses = [
        { type: 'InternalIP', address },
        { type: 'ExternalIP', address: external },
      ];
      return cluster.api.patch(`/api/v1/nodes/${name}/status`, { status: { addresses } });
    },

    async restartKubeVips() {
      await Promise.all(hosts.map(stopKubeVip));
      for (const host of hosts) kubeVips.set(host, startKubeVip(host, mode.settings));
    },

    /** The hosts on which kube-vip has bound anything. */
    async announcers() {
      const bound = await Promise.all(hosts.map(floatingOn));
      return hosts.filter((_, index) => bound[index].length > 0);
    },
  };
}
