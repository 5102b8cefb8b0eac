// What the sweeper writes and says when kube-vip follows, lags or is down. The test writes what kube-vip and the
// agents would; test/kube-vip has the real ones.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { createApi } from '../../dev/api.js';
import { NAMESPACE } from '../../dev/install.js';
import { REPORT, reportText, servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { startApiProxy } from '../support/api-proxy.js';
import { render } from '../support/chart.js';
import { startCluster } from '../support/cluster.js';
import { leaderAmong } from '../support/replicas.js';

const NUDGE = 'nodevip.io/nudge';
const SLICES = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices';
const BY_KUBERNETES = { 'endpointslice.kubernetes.io/managed-by': 'endpointslice-controller.k8s.io' };
const address = (last) => `203.0.113.${last}`;
const cluster = await startCluster(t);

const announcing = (...external) => ({ external, report: { announced: external } });
const moveNode = (last) =>
  cluster.api.patch('/api/v1/nodes/a/status', {
    metadata: { annotations: { [REPORT]: reportText(announcing(address(last))) } },
    status: { addresses: [{ type: 'ExternalIP', address: address(last) }] },
  });
const announce = (name, value, namespace) =>
  cluster.api.patch(`${servicePath(name, namespace)}/status`, {
    metadata: { annotations: { 'kube-vip.io/vipHost': 'a' } },
    status: { loadBalancer: { ingress: value.split(',').map((ip) => ({ ip })) } },
  });
const report = (node, ...announced) =>
  cluster.api.patch(`/api/v1/nodes/${node}`, {
    metadata: { annotations: { [REPORT]: reportText(announcing(...announced)) } },
  });
const createSlice = (name, service, count, labels, nodeName) =>
  cluster.api.post(SLICES, {
    metadata: {
      name,
      labels: { 'kubernetes.io/service-name': service, ...labels },
      annotations: { mine: 'x' },
    },
    addressType: 'IPv4',
    endpoints: Array.from({ length: count }, (_, index) => ({
      addresses: [`10.244.0.${index + 1}`],
      nodeName,
    })),
    ports: [{ port: 80 }],
  });
const labelOf = async (name) => (await cluster.service(name)).metadata.labels?.[NUDGE];
const nudged = (name, attempt) =>
  until(`nudge ${attempt} of ${name}`, async () => (await labelOf(name))?.split('-')[1] >= attempt);
const gauge = (replica, reason) => replica.metric(`nodevip_services{reason="${reason}"}`);

async function createServed(name, patch = { spec: { selector: { app: name } } }) {
  await announce(name, (await cluster.create(name, patch)).value);
}

/** Gives a function that gives every version of these objects so far, one on each line. */
async function record(t, path) {
  let history = '';
  const watch = await cluster.api.open('GET', `${path}?watch=true&resourceVersion=0`);
  watch.on('data', (chunk) => (history += chunk)).on('error', () => {});
  t.teardown(() => watch.destroy());
  return () => history;
}

async function start(t, args) {
  await cluster.reset();
  await cluster.api.delete(SLICES);
  await cluster.setNodes({ a: announcing(address(1)) });
  const proxy = await startApiProxy(t, cluster);
  const serve = async () => leaderAmong([await cluster.serve(t, { kubeconfig: proxy.kubeconfig, args })]);
  const writes = (name) => proxy.seen(new RegExp(`^PATCH .*/services/${name}(\\?|$)`));
  return { proxy, serve, writes, replica: await serve() };
}

await t.test('only a Service that kube-vip served and has not followed is nudged', async (t) => {
  const { writes } = await start(t);
  await cluster.create('never-served');
  for (const name of ['prompt', 'behind', 'paused']) await createServed(name);
  await createServed('by-hand', {});
  await cluster.patch('paused', { metadata: { annotations: { 'nodevip.io/paused': 'true' } } });
  await announce('paused', address(99));
  await createSlice('empty', 'by-hand', 0);
  await createSlice('full', 'by-hand', 2);

  await moveNode(2);
  await announce('prompt', await cluster.settlesOn('prompt', address(2)));
  await nudged('behind', 2);
  await nudged('by-hand', 2);
  t.strictSame(await Promise.all(['never-served', 'prompt', 'paused'].map(labelOf)), Array(3).fill());
  t.equal(writes('never-served'), 1, 'the value alone');
  t.equal(writes('paused'), 0);
  const { items } = await cluster.api.get(SLICES);
  const touched = items.filter(({ metadata }) => NUDGE in metadata.annotations);
  t.strictSame(
    touched.map(({ metadata }) => metadata.name),
    ['full'],
    'with no selector, one slice too',
  );
});

await t.test("a list that is held with a node's own address in it is never nudged", async (t) => {
  const { writes } = await start(t);
  await createServed('unsafe');
  await cluster.setNodes({ a: { external: [address(1)], onInterface: true } });
  await cluster.event('unsafe', 'UnsafeValue');
  await createServed('safe', { metadata: { annotations: { 'nodevip.io/extra-ips': address(50) } } });
  for (const name of ['unsafe', 'safe']) await announce(name, address(99));
  await nudged('safe', 2);
  t.equal(writes('unsafe'), 0);
});

await t.test('a Service that opts out is nudged to serve its status, and keeps no label', async (t) => {
  const { writes } = await start(t);
  await cluster.create('never-served');
  await createServed('web');
  const history = await record(t, servicePath());
  for (const name of ['never-served', 'web'])
    await cluster.patch(name, { metadata: { labels: { enablezlan: null } } });
  await until('a nudge', () => history().includes(NUDGE));
  await until('the label to go', async () => !(await labelOf('web')));
  t.strictSame(['never-served', 'web'].map(writes), [0, 2]);
});

await t.test("a slice of Kubernetes' own is annotated only once it has missed a label", async (t) => {
  const { proxy } = await start(t);
  await createServed('web');
  await createSlice('unattended', 'web', 1, BY_KUBERNETES);
  await createServed('mail');
  await createSlice('foreign', 'mail', 1);
  const history = await record(t, SLICES);
  const firstTryOn = (name) =>
    until(`a nudge of ${name}`, () => history().match(`"name":"${name}".*"${NUDGE}":"\\w+-(\\d)-`)?.[1]);

  await moveNode(2);
  t.equal(await firstTryOn('unattended'), '2');
  t.equal(await firstTryOn('foreign'), '1', "anyone else's at once, though the Service has a selector");
  t.equal(proxy.seen(/watch=.*endpointslices|endpointslices.*watch=/), 0, 'slices are not watched');
});

await t.test("a Service that lists a node's own /32 is never nudged", async (t) => {
  const { writes } = await start(t);
  const own = address(50);
  await createServed('unsafe', { metadata: { annotations: { 'nodevip.io/extra-ips': own } } });
  await createServed('web');
  const taken = { own: [own], replaceable: [own], announced: [address(1)] };
  await cluster.setNodes({ a: { external: [address(1)], report: taken } });
  await cluster.event('unsafe', 'UnsafeValue');
  for (const name of ['unsafe', 'web']) await announce(name, address(99));
  await nudged('web', 2);
  t.equal(writes('unsafe'), 0);
});

await t.test(
  'a value that goes back before kube-vip followed is nudged, though the status is right',
  async (t) => {
    await start(t);
    await createServed('web');
    await moveNode(2);
    await nudged('web', 1);
    const sumOf = async () => (await labelOf('web')).split('-')[0];
    const first = await sumOf();
    await moveNode(1);
    await t.resolves(until('a nudge for the old value', async () => (await sumOf()) !== first));
  },
);

await t.test('a status that moves to a wrong list gets a reset, which leaves no annotation', async (t) => {
  await start(t);
  const history = await record(t, servicePath());
  await createServed('web');
  await createServed('own', { metadata: { annotations: { 'kube-vip.io/ddns': 'true' } } });
  await moveNode(2);
  for (const name of ['web', 'own']) await nudged(name, 1).then(() => announce(name, address(99)));
  for (const name of ['web', 'own']) await nudged(name, 3).then(() => announce(name, address(2)));
  const { metadata } = await cluster.service('web');
  t.notOk(metadata.annotations['kube-vip.io/ddns']);
  t.equal(history().split('"kube-vip.io/ddns":"false"').length - 1, 1, 'one version had it');
  t.equal((await cluster.service('own')).metadata.annotations['kube-vip.io/ddns'], 'true', "a user's stays");
});

await t.test(
  'what cannot be repaired costs five nudges at most, across restarts, and is reported',
  async (t) => {
    const { replica, serve, writes } = await start(t);
    await cluster.setNodes({ b: {} });
    const withExtra = (last) => ({ metadata: { annotations: { 'nodevip.io/extra-ips': address(last) } } });
    await createServed('down');
    await announce('down', address(99));
    await createServed('lost', withExtra(50));
    await createServed('twice', withExtra(51));
    await createServed('local', { spec: { externalTrafficPolicy: 'Local' } });
    await createSlice('local', 'local', 1, {}, 'b');
    await nudged('down', 2);
    await replica.stop();
    const successor = await serve();
    await report('a', address(1), address(51));
    await report('b', address(51));

    for (const [name, reason, message] of [
      ['down', 'NotAnnounced', `status.loadBalancer lacks ${address(1)} and should not have ${address(99)}`],
      ['lost', 'AddressLost', `no Node announces ${address(50)}`],
      ['twice', 'AddressDuplicated', `${address(51)} is announced by more than one Node: a,b`],
      ['local', 'NoPodOnLeader', 'to Node a, but its ready pods are on b'],
    ]) {
      t.match(await cluster.event(name, reason), { type: 'Warning', message });
      t.equal(await gauge(successor, reason), 1);
    }
    t.strictSame(
      ['down', 'lost', 'twice', 'local'].map(writes),
      [5, 0, 0, 0],
      'no change of value, no nudge: as in a failover',
    );
    const { stdout } = await cluster.nodevip(['status', '-o', 'json'], {
      env: { KUBECONFIG: cluster.kubeconfig },
    });
    t.match(JSON.parse(stdout).services, [{ name: 'down', problems: ['NotAnnounced'] }]);

    await announce('down', address(1));
    await report('a', address(1), address(50));
    await createSlice('local-too', 'local', 1, {}, 'a');
    for (const reason of ['NotAnnounced', 'AddressLost', 'AddressDuplicated', 'NoPodOnLeader'])
      await t.resolves(until(`${reason} to end`, async () => (await gauge(successor, reason)) === 0));
  },
);

await t.test('a tenant whose Services keep being served does not put off the nudge of another', async (t) => {
  await start(t);
  await cluster.api.post('/api/v1/namespaces', { metadata: { name: 'tenant' } });
  const serve = (name, value) => announce(name, value, 'tenant');
  await serve('busy', (await cluster.create('busy', { metadata: { namespace: 'tenant' } })).value);
  await createServed('web');
  await moveNode(2);
  await cluster.settlesOn('web', address(2));

  let round = 0;
  const isNudgedMeanwhile = async () => {
    const annotations = {
      'kube-vip.io/vipHost': 'a',
      'nodevip.io/extra-ips': address(100 + (++round % 100)),
    };
    const changed = await cluster.patch('busy', { metadata: { annotations } }, 'tenant');
    const made = await cluster.create(`new-${round}`, { metadata: { namespace: 'tenant', annotations } });
    // As long as kube-vip takes, so that the sweeper sees it behind first.
    await sleep(150);
    await Promise.all([serve('busy', changed.value), serve(`new-${round}`, made.value)]);
    return labelOf('web');
  };
  await t.resolves(until('a nudge while the tenant goes on', isNudgedMeanwhile));
});

await t.test('--no-nudge writes nothing, and the chart then drops the right', async (t) => {
  const { writes } = await start(t, ['--no-nudge']);
  await createServed('web');
  await announce('web', address(99));
  // Past the time of the first two nudges.
  await sleep(3500);
  t.equal(writes('web'), 0);
  const hasRight = async (values) =>
    (await render(values)).rights.some((right) => right.includes('endpointslices'));
  t.ok(await hasRight({}));
  t.notOk(await hasRight({ nudgeEndpointSlices: false }));
  for (const settings of [{ noNudge: true }, { noSweep: true }, { annotationKey: 'example.com/ips' }])
    t.notOk(await hasRight({ settings }), JSON.stringify(settings));
});

await t.test('the policy leaves us one annotation', async (t) => {
  const token = await cluster.tokenFor(NAMESPACE, 'nodevip');
  const ours = createApi({ server: cluster.server, ca: readFileSync(cluster.caFile), token });
  t.teardown(() => ours.close());
  await createSlice('guarded', 'web', 1);
  const mark = { metadata: { annotations: { [NUDGE]: '1' } } };
  await t.resolves(ours.patch(`${SLICES}/guarded`, mark));
  for (const patch of [
    { endpoints: [{ addresses: ['10.244.9.9'] }] },
    { endpoints: null },
    { ports: [{ port: 81 }] },
    { metadata: { labels: { 'kubernetes.io/service-name': 'other' } } },
    { metadata: { finalizers: ['example.com/hold'] } },
    { metadata: { annotations: { added: 'x' } } },
    { metadata: { annotations: { mine: 'y' } } },
    { metadata: { annotations: null } },
  ])
    await t.rejects(ours.patch(`${SLICES}/guarded`, patch), /403.*may change only/, JSON.stringify(patch));
  await t.resolves(
    cluster.api.patch(`${SLICES}/guarded`, { ports: [{ port: 81 }] }),
    'others are not limited',
  );
});
