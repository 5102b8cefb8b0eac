// `nodevip direct` among flapping Nodes, other admission plugins, failovers and restores.
import { cpSync, renameSync, rmSync } from 'node:fs';
import t from 'tap';
import { startController } from '../../dev/install.js';
import { NODE_LABEL, servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { isWatchOf, startApiProxy } from '../support/api-proxy.js';
import { startCluster } from '../support/cluster.js';
import { denyUpdates } from '../support/deny.js';
import { conditionOf, ingressOf, portsOf, withDirect } from '../support/direct.js';

const cluster = await startCluster(t, { values: { direct: { enabled: true } } });
const direct = withDirect(cluster);

const [A, B, C, D] = [1, 2, 3, 4].map((last) => `203.0.113.${last}`);

t.beforeEach(async () => {
  await cluster.reset();
  await cluster.setNodes({ a: { external: [A] }, b: { external: [B] } });
});

await t.test('each change says which Node did what', async (t) => {
  const controller = await direct.start(t);
  await direct.create('told', [80]);
  await direct.told('told', `from none to ${A},${B}: Node a now gives ${A}`);
  await cluster.setNodes({ b: { external: [C] } });
  await direct.told('told', `Node b no longer has ${B}; Node b now gives ${C}`);
  await cluster.setNodes({ b: { external: [C], notReadyFor: 0 } });
  await direct.told('told', `Node b no longer serves with ${C} (NodeNotReady)`);
  await cluster.setNodes({ lan: { internal: ['10.0.0.3'] } });
  await direct.told('told', 'Node lan now gives 10.0.0.3');
  await cluster.setNodes({ lan: { internal: ['10.0.0.3'], labels: { [NODE_LABEL]: null } } });
  await direct.told('told', 'Node lan no longer serves with 10.0.0.3 (NodeNotSelected)');
  t.match(controller.stderr, `"cause":"Node b no longer has ${B};`, 'in the log too');
});

await t.test('a flapping Node is held, while other Nodes and people are followed', async (t) => {
  // A name of its own, since the Lease hands the damping on to the next test's controller.
  await cluster.setNodes({ b: null, shaky: { external: [B] } });
  const controller = await direct.start(t, { args: ['--flap-limit=2'] });
  await direct.create('web', [80]);
  await direct.shows(t, 'web', [A, B], 'Published');
  const flap = (isReady) =>
    cluster.setNodes({ shaky: { external: [B], notReadyFor: isReady ? undefined : 0 } });
  await flap(false);
  await direct.shows(t, 'web', [A], 'Published');
  await flap(true);
  await direct.shows(t, 'web', [A, B], 'Published');
  await flap(false);
  t.match(conditionOf(await direct.shows(t, 'web', [A, B], 'NodeFlapping')).message, 'Node shaky');
  for (let round = 0; round < 20; round++) await flap(round % 2 === 0);
  await cluster.setNodes({ a: { external: [C] } });
  await direct.shows(t, 'web', [B, C], 'NodeFlapping');
  await controller.idle();
  t.equal(await controller.writes(), 5, 'none for the 20 further flaps');
  await cluster.api.patch('/api/v1/nodes/shaky', { metadata: { labels: { [NODE_LABEL]: null } } });
  await direct.shows(t, 'web', [C], 'Published');
});

await t.test('a status that cannot be written is a reason, and keeps nobody off its ports', async (t) => {
  await direct.create('a-denied', [80]);
  await direct.create('b-younger', [80]);
  const thaw = await denyUpdates(cluster, 'a-denied', 'The status is frozen', {
    resource: 'services/status',
    path: `${servicePath('a-denied')}/status`,
  });
  const controller = await direct.start(t);
  t.match((await cluster.event('a-denied', 'WriteRefused')).message, 'The status is frozen');
  await direct.shows(t, 'b-younger', [A, B], 'Published');
  t.equal(await controller.metric('nodevip_direct_services{reason="WriteRefused"}'), 1);
  await thaw();
  await direct.shows(t, 'a-denied', [], 'PortConflict');
});

await t.test('a write that succeeds and changes nothing counts as refused', async (t) => {
  const proxy = await startApiProxy(t, cluster, 'nodevip-direct');
  // The real reply to an empty patch, which is what a webhook that undoes ours leaves.
  proxy.intercept = async ({ method, url }, reply) => {
    if (method !== 'PATCH' || !url.includes('/services/undone')) return undefined;
    const stored = await cluster.api.patch(`${servicePath('undone')}/status`, {});
    reply.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(stored));
    return 'taken';
  };
  await direct.start(t, { kubeconfig: proxy.kubeconfig });
  await direct.create('undone', [80]);
  t.match((await cluster.event('undone', 'WriteRefused')).message, 'undid the change');
  proxy.intercept = undefined;
  await direct.shows(t, 'undone', [A, B], 'Published');
});

await t.test("a Service that cannot be written in full still loses a host's port", async (t) => {
  const listening = [{ address: '::', tcp: [25], udp: [] }];
  await cluster.setNodes({ a: { external: [A], report: { listening } } });
  await direct.start(t, { args: ['--claim-classless'] });
  await direct.create('full', [80], { spec: { loadBalancerClass: null } });
  await direct.shows(t, 'full', [A, B], 'Published');
  // No room is left for the annotations that go with every address.
  const annotations = {
    'kube-vip.io/ignore': null,
    'kube-vip.io/loadbalancerIPs': null,
    x: 'x'.repeat(256 * 1024 - 1),
  };
  await cluster.patch('full', { metadata: { annotations }, spec: { ports: portsOf(80, 25) } });
  await cluster.event('full', 'WriteRefused');
  await direct.shows(t, 'full', [B], 'Published');
});

await t.test(
  'under a Cilium that would cut the nodes off, only Services with a class are published',
  async (t) => {
    const { api } = cluster;
    const config = (namespace) => `/api/v1/namespaces/${namespace}/configmaps`;
    const agents = (namespace) => `/apis/apps/v1/namespaces/${namespace}/daemonsets`;
    const running = (tag) => ({
      selector: { matchLabels: { app: 'cilium' } },
      template: {
        metadata: { labels: { app: 'cilium' } },
        spec: {
          containers: [
            { name: 'agent', image: `registry.example:5000/cilium:${tag}@sha256:${'0'.repeat(64)}` },
          ],
        },
      },
    });
    for (const namespace of ['default', 'kube-system']) {
      await api.post(config(namespace), {
        metadata: { name: 'cilium-config' },
        data: { 'kube-proxy-replacement': 'true' },
      });
      await api.post(agents(namespace), { metadata: { name: 'cilium' }, spec: running('v1.19.4') });
    }
    await direct.start(t, { args: ['--claim-classless'] });
    await direct.create('classed', [80]);
    await direct.create('plain', [81], { spec: { loadBalancerClass: null } });
    await direct.shows(t, 'classed', [A, B], 'Published');
    await direct.shows(t, 'plain', [], 'CiliumDropsTraffic');
    const setIpam = (value) =>
      api.patch(`${config('kube-system')}/cilium-config`, { data: { 'default-lb-service-ipam': value } });
    await setIpam('none');
    await direct.shows(t, 'plain', [A, B], 'Published', "a tenant's objects of those names do not count");
    await setIpam('lbipam');
    await direct.shows(t, 'plain', [], 'CiliumDropsTraffic');
    await api.patch(`${agents('kube-system')}/cilium`, { spec: running('v1.19.10') });
    await direct.shows(t, 'plain', [A, B], 'Published');
  },
);

await t.test('a second replica writes nothing until it leads, and then only what changes', async (t) => {
  const first = await direct.start(t);
  const second = await startController(cluster, 'direct');
  t.teardown(() => second.stop());
  await second.ready();
  await direct.create('web', [80]);
  await direct.shows(t, 'web', [A, B], 'Published');
  await first.stop();
  await cluster.setNodes({ b: { external: [C] } });
  await direct.shows(t, 'web', [A, C], 'Published');
  const writes = () => second.metric('nodevip_patches_total{outcome="written"}');
  t.equal(await until('its count', writes), 1);
});

await t.test('a follower whose watches have stalled undoes nothing when it takes over', async (t) => {
  const leader = await direct.start(t);
  await direct.create('web', [80]);
  await direct.create('a-waiting', [81], {
    metadata: { annotations: { 'nodevip.io/node-selector': 'late' } },
  });
  await direct.shows(t, 'web', [A, B], 'Published');
  const proxy = await startApiProxy(t, cluster, 'nodevip-direct');
  const follower = await startController(cluster, 'direct', { kubeconfig: proxy.kubeconfig });
  t.teardown(() => follower.stop());
  await follower.ready();
  await until('its second look at the Lease', () => proxy.seen(/^GET .*leases/) > 2);
  proxy.freeze(isWatchOf('nodes'));
  await cluster.setNodes({ a: { external: [C] } });
  await direct.shows(t, 'web', [B, C], 'Published');
  proxy.freeze(isWatchOf('services'));
  await direct.create('holder', [81]);
  await direct.shows(t, 'holder', [B, C], 'Published');

  await leader.stop();
  await until('it to lead', () => follower.metric('nodevip_leader'));
  await cluster.setNodes({ b: { external: [B], labels: { late: '' } } });
  await direct.shows(t, 'a-waiting', [], 'PortConflict');
  t.strictSame(ingressOf(await cluster.service('web')), [B, C]);
  t.equal(proxy.seen(/^PATCH .*services\/(web|holder)/), 0);
});

await t.test('two installs that disagree about one Service both back off', async (t) => {
  const first = await direct.start(t);
  await direct.create('web', [80]);
  await direct.shows(t, 'web', [A, B], 'Published');
  const kubeconfig = cluster.kubeconfig;
  const second = await direct.start(t, { kubeconfig, args: ['--name=second', '--node-selector=no=such'] });
  const isContested = (controller) => controller.metric('nodevip_direct_services{reason="StatusContested"}');
  await until('both to give way', async () => (await isContested(first)) && isContested(second));
  t.strictSame(ingressOf(await cluster.service('web')), [A, B]);
  t.ok((await first.writes()) + (await second.writes()) <= 10);
});

await t.test('etcd is restored from a backup while the API server is silent', async (t) => {
  await direct.create('old', [80]);
  await cluster.restartAround((data) => cpSync(data, `${data}.backup`, { recursive: true }));
  const proxy = await startApiProxy(t, cluster, 'nodevip-direct');
  await direct.start(t, { kubeconfig: proxy.kubeconfig, env: { NODE_REQUEST_TIMEOUT: '4' } });
  for (let round = 0; round < 100; round++)
    await cluster.setNodes({ b: { external: [C], labels: { round: String(round) } } });
  await cluster.api.delete(servicePath('old'));
  await direct.create('lost', [80]);
  await direct.shows(t, 'lost', [A, C], 'Published');

  proxy.silence();
  await cluster.restartAround((data) => {
    rmSync(data, { recursive: true });
    renameSync(`${data}.backup`, data);
  });
  proxy.intercept = undefined;
  await cluster.setNodes({ a: { external: [D] } });
  const isPublished = async () => conditionOf(await cluster.service('old'))?.reason === 'Published';
  await until('the restored Service', isPublished, { timeoutMs: 120_000 });
  await direct.shows(t, 'old', [B, D], 'Published', 'it gets the port of one that the backup lacks');
});
