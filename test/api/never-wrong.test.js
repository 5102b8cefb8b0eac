// Races, blips and flapping Nodes: no guarded address is written, and no value goes back.
import pino from 'pino';
import t from 'tap';
import { NODE_LABEL, valueOf, VALUE } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { KubeClient } from '../../src/kube/client.ts';
import { NODES } from '../../src/kube/paths.ts';
import { WatchCache } from '../../src/kube/watch-cache.ts';
import { POOL } from '../../src/model/names.ts';
import { startApiProxy } from '../support/api-proxy.js';
import { startCluster } from '../support/cluster.js';
import { LEASE } from '../support/replicas.js';
import { address, at, PATCHES, startSweeping } from '../support/sweeping.js';

const [A, B, C] = [1, 2, 3].map(address);
const cluster = await startCluster(t);
const annotateNode = (name, annotations) =>
  cluster.api.patch(`/api/v1/nodes/${name}`, { metadata: { annotations } });
const report = (name, fields) =>
  annotateNode(name, { 'nodevip.io/report': JSON.stringify({ v: 1, own: [], ...fields }) });
const history = async () => (await cluster.api.get(LEASE)).metadata.annotations['nodevip.io/node-history'];
// So that one test's history is not handed to the next.
t.beforeEach(() =>
  cluster.api.patch(LEASE, { metadata: { annotations: { 'nodevip.io/node-history': null } } }),
);

await t.test(
  'an InternalIP that the webhook has just refused is not written while the Nodes settle',
  async (t) => {
    const { proxy, counted } = await startSweeping(t, cluster, { env: { NODEVIP_SETTLE: '5s' }, names: [] });
    await cluster.setNodes({ a: at(1, { internal: [A] }) });
    await cluster.webhookGives(undefined);
    await cluster.create('web');
    await counted('NoAddress', 1);
    t.strictSame([await cluster.value('web'), proxy.seen(PATCHES)], [undefined, 0]);
  },
);

await t.test('an InternalIP that vanishes stays guarded, also for the CronJob', async (t) => {
  const { counted } = await startSweeping(t, cluster, { names: [], nodes: { a: at(1, { internal: [A] }) } });
  await cluster.create('web');
  await counted('NoAddress', 1);
  await cluster.setNodes({ a: at(1) });
  await until('the history on the Lease', history);
  t.equal((await cluster.nodevip(['sweep'])).code, 0);
  t.equal((await cluster.dryRun()).value, undefined);
  await cluster.setNodes({ b: at(2) });
  t.equal(await cluster.settlesOn('web', B), B);
});

await t.test('a guarded address that is held is a problem', async (t) => {
  const { counted } = await startSweeping(t, cluster);
  await cluster.setNodes({ a: at(1, { internal: [A] }) });
  t.match(await cluster.event('web', 'UnsafeValue'), {
    type: 'Warning',
    message: /InternalIP of Node a.*direct/,
  });
  await counted('UnsafeValue', 1);
  t.equal(await cluster.value('web'), A);
});

await t.test('a Node that reports no address at all keeps its last ones', async (t) => {
  const { proxy } = await startSweeping(t, cluster, { nodes: { a: at(1), b: at(2) } });
  await cluster.setNodes({ b: {}, c: at(3) });
  t.equal(await cluster.settlesOn('web', `${A},${B},${C}`), `${A},${B},${C}`);
  await cluster.setNodes({ b: at(2), c: null });
  t.equal(await cluster.settlesOn('web', `${A},${B}`), `${A},${B}`);
  t.equal(proxy.seen(PATCHES), 2, 'both for the other Node');
});

await t.test('a value from another cluster is not held', async (t) => {
  await startSweeping(t, cluster);
  const { annotations } = (await cluster.service('web')).metadata;
  await cluster.setNodes({ a: null });
  await cluster.webhookGives(undefined);
  const { value, warnings } = await cluster.create('copy', { metadata: { annotations } });
  t.equal(value, undefined);
  t.match(String(warnings), '[NoAddress]');
  const own = await cluster.create('own', { metadata: { annotations: { [VALUE]: B } } });
  t.match(String(own.warnings), 'came with the request');
});

await t.test("one Service's pool and selector cannot pass for another's selector", async (t) => {
  await startSweeping(t, cluster, { names: [], nodes: { a: at(1, { labels: { zone: 'x' } }), b: at(2) } });
  const SELECTOR = 'nodevip.io/node-selector';
  // The pool is no label value, but the API server asks the webhook before it validates.
  const odd = { metadata: { labels: { [POOL]: ' zone in' }, annotations: { [SELECTOR]: '(x)' } } };
  await t.rejects(cluster.create('odd', odd), { status: 422 });
  t.equal(
    (await cluster.create('web', { metadata: { annotations: { [SELECTOR]: 'zone in (x)' } } })).value,
    A,
  );
});

await t.test('a cache converges although reading an event throws', async (t) => {
  await cluster.reset();
  const end = new AbortController();
  t.teardown(() => end.abort());
  let throws = 0;
  function slim({ metadata }) {
    if (metadata.name === 'always' || throws++ === 0) throw new Error('unreadable');
    return metadata.name;
  }
  const client = new KubeClient({ kubeconfig: cluster.kubeconfig });
  const cache = new WatchCache(client, pino({ enabled: false }), {
    resource: NODES,
    slim,
    timeoutSeconds: 30,
  });
  void cache.run(end.signal);
  await cache.synced(end.signal);
  await cluster.setNodes({ once: {}, always: {}, later: {} });
  await until('two Nodes', () => cache.items.size === 2);
  t.strictSame([...cache.items.keys()].sort(), ['later', 'once']);
});

await t.test('a sweep that meets a 409 does not write its older Nodes', async (t) => {
  await cluster.reset();
  await cluster.setNodes({ a: at(1) });
  await cluster.serve(t, { args: ['--no-sweep'] });
  await cluster.create('web');
  await cluster.setNodes({ a: at(2) });
  const proxy = await startApiProxy(t, cluster);
  proxy.intercept = async ({ method }) => {
    if (method !== 'PATCH') return;
    proxy.intercept = undefined;
    // Back to the stored address, so the webhook leaves the record as it is.
    await cluster.setNodes({ a: at(1) });
    await cluster.webhookGives(A);
    await cluster.patch('web', { metadata: { annotations: { 'nodevip.io/node-selector': NODE_LABEL } } });
  };
  t.equal((await cluster.nodevip(['sweep'], { env: { KUBECONFIG: proxy.kubeconfig } })).code, 0);
  t.strictSame([await cluster.value('web'), proxy.seen(PATCHES)], [A, 1]);
});

await t.test('a flapping Node is held, the CronJob agrees, and others go on', async (t) => {
  const { proxy, counted } = await startSweeping(t, cluster, { env: { NODEVIP_SETTLE: '0s' } });
  for (let last = 11; last <= 15; last++) {
    await cluster.setNodes({ a: at(last) });
    t.equal(await cluster.settlesOn('web', address(last)), address(last));
  }
  for (let last = 16; last <= 25; last++) await cluster.setNodes({ a: at(last) });
  await counted('NodeFlapping', 1);
  t.match((await cluster.event('web', 'NodeFlapping')).message, 'Node a');
  await until('the history on the Lease', history);
  await cluster.setNodes({ a: at(26) });
  t.equal((await cluster.nodevip(['sweep'])).code, 0);
  t.strictSame([await cluster.value('web'), proxy.seen(PATCHES)], [address(15), 5]);

  await cluster.setNodes({ b: at(2) });
  t.equal(await cluster.settlesOn('web', `${B},${address(15)}`), `${B},${address(15)}`, 'another Node');
  await report('a', { checked: [C, address(26)] });
  await annotateNode('a', { 'nodevip.io/external-ips': C });
  t.equal(await cluster.settlesOn('web', `${B},${C}`), `${B},${C}`, 'a person');
  await annotateNode('a', { 'nodevip.io/external-ips': null });
  t.equal(await cluster.settlesOn('web', `${B},${address(26)}`), `${B},${address(26)}`, 'once it is steady');
  await counted('NodeFlapping', 0);
});

await t.test(
  'with agents required, what is listed stays, and a new address waits for its agent',
  async (t) => {
    const first = await startSweeping(t, cluster, { env: { NODEVIP_REQUIRE_AGENT: 'false' } });
    await cluster.setNodes({ a: at(1, { report: null }) });
    await first.replica.stop();
    const proxy = await startApiProxy(t, cluster);
    await cluster.serve(t, { kubeconfig: proxy.kubeconfig });
    await cluster.setNodes({ b: at(2, { report: null }), c: at(3, { report: null }) });
    t.match((await cluster.event('web', 'AwaitingAgent')).message, B);
    t.strictSame([await cluster.value('web'), proxy.seen(PATCHES)], [A, 0]);

    await report('b', { own: [B], checked: [B] });
    await report('c', { checked: [C] });
    t.equal(await cluster.settlesOn('web', `${A},${C}`), `${A},${C}`);
    const extra = await cluster.dryRun({ metadata: { labels: { zlanip: B } } });
    t.strictSame(
      [valueOf(extra.body), /of label zlanip: it is on an interface of Node b/.test(String(extra.warnings))],
      [C, true],
    );
  },
);

await t.test('a leader whose watch has stalled does not write what another replica refused', async (t) => {
  const { proxy, counted } = await startSweeping(t, cluster, { env: { NODE_REQUEST_TIMEOUT: '3600' } });
  await proxy.stallWatchOf('nodes');
  await cluster.setNodes({ a: at(1, { internal: [A] }) });
  // A write to the status passes no webhook, so this is stored as a replica that knew better would leave it.
  await cluster.create('late', { metadata: { labels: { enablezlan: null } } });
  await cluster.api.patch('/api/v1/namespaces/default/services/late/status', {
    metadata: { labels: { enablezlan: 'true' } },
  });
  await counted('NoAddress', 1);
  t.equal(await cluster.value('late'), undefined);
});
