// What `direct` writes to Nodes for forwarding, and what else its new right allows. The traffic suite has the router.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { createApi } from '../../dev/api.js';
import { merge, servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { renderChart } from '../../dev/render-manifests.js';
import { startApiProxy } from '../support/api-proxy.js';
import { startCluster } from '../support/cluster.js';
import { conditionOf, portsOf, withDirect } from '../support/direct.js';

const KEY = 'forwards.nodevip.io/nodevip';
const HOME = '203.0.113.1';
const cluster = await startCluster(t, { values: { direct: { enabled: true, forwarding: true } }, hosts: {} });
const direct = withDirect(cluster);
const annotate = (annotations) => ({ metadata: { annotations } });
const behindRouter = (uplink) => ({
  external: [HOME],
  internal: [uplink],
  report: { uplink, forwards: { open: [], refused: [] } },
});
await cluster.setNodes({ a: behindRouter('192.168.1.1'), b: behindRouter('192.168.1.2') });

const forwardsOf = async (name) => (await cluster.api.get(`/api/v1/nodes/${name}`)).metadata.annotations[KEY];
const given = (name, ports) =>
  until(`${name} to have ${ports}`, async () => (await forwardsOf(name)) === ports);

await t.test('of a Node, direct can change only its one annotation', async (t) => {
  const token = await cluster.tokenFor('nodevip-system', 'nodevip-direct');
  const api = createApi({ server: cluster.server, ca: readFileSync(cluster.caFile), token });
  t.teardown(() => api.close());
  const tryPatch = (patch, path = '') =>
    api.send('PATCH', `/api/v1/nodes/a${path}?dryRun=All`, patch, 'application/merge-patch+json');
  await until('the policy', async () =>
    /only the annotation/.test((await tryPatch(annotate({ other: '' }))).body.message),
  );
  t.equal((await tryPatch(annotate({ [KEY]: '80/TCP' }))).status, 200);
  const patches = [
    annotate({ 'nodevip.io/report': '{}' }),
    annotate({ 'nodevip.io/report': null }),
    annotate({ 'nodevip.io/external-ips': '203.0.113.9' }),
    annotate({ 'forwards.nodevip.io/other': '22/TCP' }),
    { metadata: { labels: { added: 'yes' } } },
    { metadata: { finalizers: ['example.com/hold'] } },
    { metadata: { ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name: 'gone', uid: 'gone' }] } },
    { spec: { unschedulable: true } },
  ];
  for (const patch of patches) t.equal((await tryPatch(patch)).status, 403, JSON.stringify(patch));
  t.equal((await tryPatch({ status: { addresses: null } }, '/status')).status, 403);
});

await t.test('without the chart value it has no such right, and the agents do not act', async (t) => {
  t.notMatch(
    JSON.stringify(await renderChart({ direct: { enabled: true } })),
    /nodevip-forwarding|NODEVIP_FORWARDING[^}\n]*true/,
  );
  const values = { direct: { enabled: true, forwarding: true }, agent: { enabled: false } };
  await t.rejects(async () => renderChart(values), /direct.forwarding needs agent.enabled/);
});

await t.test('it writes a Node only when its ports change', async (t) => {
  const proxy = await startApiProxy(t, cluster, 'nodevip-direct');
  const writes = () => proxy.seen(/^PATCH \/api\/v1\/nodes/);
  await cluster.api.patch('/api/v1/nodes/b', annotate({ [KEY]: '22/TCP' }));
  const first = await direct.start(t, { kubeconfig: proxy.kubeconfig });
  await given('b', undefined);
  await direct.create('lan', [81]);
  await direct.create('web', [80, '53/UDP'], annotate({ 'nodevip.io/forward': 'true' }));
  await given('a', '53/UDP,80/TCP');
  await first.stop();
  await direct.start(t, { kubeconfig: proxy.kubeconfig });
  await direct.create('mail', [2525], annotate({ 'nodevip.io/forward': 'true' }));
  await given('a', '2525/TCP,53/UDP,80/TCP');
  t.equal(writes(), 3, 'a leftover and two Services, and nothing for a new leader');

  await cluster.api.patch('/api/v1/nodes/a', annotate({ [KEY]: null }));
  t.ok(await given('a', '2525/TCP,53/UDP,80/TCP'), 'a wiped annotation is put back');
  const off = (uplink) => ({ ...behindRouter(uplink), report: { uplink } });
  await cluster.setNodes({ a: off('192.168.1.1'), b: off('192.168.1.2') });
  await t.resolves(given('a', undefined), 'an agent that waits for leftovers to go');
  await cluster.setNodes({ a: behindRouter('192.168.1.1') });
  await given('a', '2525/TCP,53/UDP,80/TCP');
  await cluster.setNodes({ b: behindRouter('192.168.1.2') });
  await cluster.patch('web', annotate({ 'nodevip.io/forward': 'false' }));
  t.ok(await given('a', '2525/TCP'), 'a Service that stops asking');
  await cluster.patch('mail', annotate({ 'nodevip.io/addresses': 'internal' }));
  t.ok(await given('a', undefined), 'a Service that gives up its public address');
  for (const name of ['web', 'mail']) await cluster.api.delete(servicePath(name));
});

await t.test("no edit has the router forward to a host's port, or to another Service's", async (t) => {
  const listening = [{ address: '0.0.0.0', tcp: [9100], udp: [] }];
  // On both, or the port would rightly be forwarded to the other.
  const withPort = (uplink) => merge(behindRouter(uplink), { report: { listening } });
  await cluster.setNodes({ a: withPort('192.168.1.1'), b: withPort('192.168.1.2') });
  const controller = await direct.start(t);
  await direct.create('db', [5432], annotate({ 'nodevip.io/addresses': 'internal' }));
  await direct.shows(t, 'db', ['192.168.1.1', '192.168.1.2'], 'Published');
  const spec = { selector: { app: 'game' } };
  await direct.create('game', [8000], { ...annotate({ 'nodevip.io/forward': 'true' }), spec });
  await given('a', '8000/TCP');
  const setPorts = (...ports) => cluster.patch('game', { spec: { ports: portsOf(...ports) } });
  const somewhere = (ports) =>
    until(`a Node to have ${ports}`, async () =>
      [await forwardsOf('a'), await forwardsOf('b')].includes(ports),
    );

  for (const [port, reason] of [
    [9100, 'HostPortInUse'],
    [5432, 'PortConflict'],
  ]) {
    await setPorts(8000, port);
    await until(reason, async () => conditionOf(await cluster.service('game')).reason === reason);
    await setPorts(8000);
    await direct.shows(t, 'game', [HOME], 'Published');
    await somewhere('8000/TCP');
  }
  await setPorts(8000, 8001);
  t.ok(await somewhere('8000/TCP,8001/TCP'), 'a free port is added');
  const asked = String(controller.stderr.match(/^.*Asked for forwards.*$/gm));
  t.match(asked, /8000\/TCP/);
  t.notMatch(asked, /(9100|5432)\/TCP/, 'not even for a moment');

  for (const label of ['service.kubernetes.io/service-proxy-name', 'service.kubernetes.io/headless']) {
    const labelled = (value) => ({ metadata: { labels: { [label]: value } } });
    await cluster.patch('game', labelled(''));
    const { message } = conditionOf(await direct.shows(t, 'game', [HOME], 'NotForwarded'));
    t.match(message, `kube-proxy ignores a Service with the label ${label}`);
    for (const name of ['a', 'b']) await given(name, undefined);
    const { stdout } = await cluster.nodevip(['explain', 'game'], {
      env: { KUBECONFIG: cluster.kubeconfig },
    });
    t.match(stdout, new RegExp(`HiddenFromKubeProxy[^]*${label}`));
    await cluster.patch('game', labelled(null));
    await somewhere('8000/TCP,8001/TCP');
    await cluster.patch('game-nodevip', labelled(''));
    const isRepaired = async () => !(label in (await cluster.service('game-nodevip')).metadata.labels);
    t.ok(await until('the repair', isRepaired), 'nor does it stay on the companion');
  }
  for (const name of ['game', 'db']) await cluster.api.delete(servicePath(name));
});

await t.test('status names a forward by hand that may be dead', async (t) => {
  await direct.start(t);
  await cluster.setNodes({ b: { ...behindRouter('192.168.1.2'), notReadyFor: 1 } });
  const { stdout } = await cluster.nodevip(['explain', 'lan', '-o', 'json'], {
    env: { KUBECONFIG: cluster.kubeconfig },
  });
  t.match(stdout, /ForwardAtRisk[^]*Node b/);
});
