// Which Services `nodevip direct` takes, which addresses it gives them, and what it writes.
import t from 'tap';
import { controllerEnv, nodevip } from '../../dev/install.js';
import { NODE_LABEL, servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { formatReport, REPORT } from '../../src/model/report.ts';
import { startCluster } from '../support/cluster.js';
import { conditionOf, ingressOf, portsOf, withDirect } from '../support/direct.js';

const cluster = await startCluster(t, { values: { direct: { enabled: true } } });
const { api } = cluster;
const direct = withDirect(cluster);

const [A, B, A6] = ['203.0.113.1', '203.0.113.2', '2001:db8::1'];
const NODES = {
  a: { external: [A, A6], internal: ['10.0.0.1'], labels: { zone: 'x' } },
  b: { external: [B], internal: ['10.0.0.2'] },
};
const IGNORE = 'kube-vip.io/ignore';
const CLASSLESS = { spec: { loadBalancerClass: null } };
const annotated = (annotations) => ({ metadata: { annotations } });
const annotate = (name, annotations) => cluster.patch(name, annotated(annotations));
const SLICES = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices';

function report(name, fields) {
  const text = formatReport({ own: [], announced: [], checked: [], discovered: [], failures: [], ...fields });
  return api.patch(`/api/v1/nodes/${name}`, annotated({ [REPORT]: text }));
}

/** By Node: whether its endpoint is ready. */
async function setSlice(name, service, readiness, host = 1) {
  const endpoints = Object.entries(readiness).map(([nodeName, ready], index) => ({
    addresses: [`10.244.${index}.${host}`],
    nodeName,
    conditions: { ready },
  }));
  const slice = {
    metadata: { name, labels: { 'kubernetes.io/service-name': service } },
    addressType: 'IPv4',
    endpoints,
  };
  if ((await api.send('POST', SLICES, slice)).status === 409) await api.put(`${SLICES}/${name}`, slice);
}

t.beforeEach(async () => {
  await cluster.reset();
  await cluster.setNodes(NODES);
});

await t.test(
  'one write gives the addresses, the ports and the condition, and one follows each change',
  async (t) => {
    await direct.create('web', [80, '53/UDP']);
    const foreign = { type: 'example.com/Seen', status: 'True', reason: 'Yes', message: '' };
    foreign.lastTransitionTime = '2026-01-01T00:00:00Z';
    await api.patch(`${servicePath('web')}/status`, { status: { conditions: [foreign] } });
    const controller = await direct.start(t);
    const web = await direct.shows(t, 'web', [A, B], 'Published');
    const ports = [
      { port: 80, protocol: 'TCP' },
      { port: 53, protocol: 'UDP' },
    ];
    t.strictSame(
      web.status.loadBalancer.ingress,
      [A, B].map((ip) => ({ ip, ipMode: 'VIP', ports })),
    );
    t.strictSame(web.status.conditions[0], foreign);
    t.equal(conditionOf(web).status, 'True');
    t.same([web.metadata.finalizers, web.metadata.annotations], [undefined, undefined]);

    await cluster.setNodes({ b: { ...NODES.b, external: ['203.0.113.9'] } });
    const moved = await direct.shows(t, 'web', [A, '203.0.113.9'], 'Published');
    t.strictSame(conditionOf(moved), conditionOf(web));
    await controller.idle();
    t.equal(await controller.writes(), 2);
    t.equal(await controller.metric('nodevip_direct_services{reason="Published"}'), 1);

    await controller.stop();
    const next = await direct.start(t);
    await next.idle();
    t.equal(await next.writes(), 0, 'a restart writes nothing');
  },
);

await t.test('the kind of address, families, selectors and extras', async (t) => {
  await cluster.setNodes({
    c: { internal: ['10.0.0.3'] },
    off: { external: ['203.0.113.4'], labels: { [NODE_LABEL]: null } },
  });
  await direct.start(t, { args: ['--extra-cidrs=198.51.100.0/24'] });
  await direct.create('web', [80]);
  await direct.shows(t, 'web', [A, B, '10.0.0.3'], 'PrivateAddressListed');
  await annotate('web', { 'nodevip.io/addresses': 'external' });
  await direct.shows(t, 'web', [A, B], 'Published');
  await annotate('web', { 'nodevip.io/addresses': ' Internal\r\n' });
  const internal = ['10.0.0.1', '10.0.0.2', '10.0.0.3'];
  await direct.shows(t, 'web', internal, 'Published');
  await t.rejects(annotate('web', { 'nodevip.io/addresses': 'intrenal' }), /InvalidAddressKind/);

  await annotate('web', { 'nodevip.io/addresses': 'both', 'nodevip.io/node-selector': 'zone=x' });
  await direct.shows(t, 'web', [A, '10.0.0.1'], 'Published');
  await annotate('web', { 'nodevip.io/node-selector': 'zone in (' });
  await direct.shows(t, 'web', [A, '10.0.0.1'], 'InvalidNodeSelector');
  await annotate('web', { 'nodevip.io/addresses': null, 'nodevip.io/node-selector': 'zone=x' });
  await cluster.patch('web', { spec: { ipFamilyPolicy: 'RequireDualStack' } });
  await direct.shows(t, 'web', [A, A6], 'Published');

  await cluster.patch('web', { metadata: { labels: { zlanip: '192.0.2.53' } } });
  await annotate('web', { 'nodevip.io/extra-ips': '198.51.100.7, 192.0.2.8' });
  const web = await direct.shows(t, 'web', ['198.51.100.7', A, A6], 'ExtraNotAllowed');
  t.match(conditionOf(web).message, /"192.0.2.53".*--extra-cidrs.*"192.0.2.8"/);
});

await t.test('a NotReady Node is dropped, but never the last; with no Node the addresses stay', async (t) => {
  await direct.start(t);
  await direct.create('web', [80]);
  await direct.shows(t, 'web', [A, B], 'Published');
  await cluster.setNodes({ a: { ...NODES.a, notReadyFor: 0 } });
  await direct.shows(t, 'web', [B], 'Published');
  await cluster.setNodes({ b: { ...NODES.b, notReadyFor: 0 } });
  await direct.create('new', [82]);
  await direct.shows(t, 'new', [A, B], 'Published', 'a new Service gets them all');
  await direct.shows(t, 'web', [B], 'Published');
  await cluster.setNodes({ a: NODES.a });
  await direct.shows(t, 'web', [A], 'Published');
  await cluster.setNodes({ b: null, a: null });
  await direct.shows(t, 'web', [A], 'Held');
  await direct.create('late', [81]);
  t.equal(conditionOf(await direct.shows(t, 'late', [], 'NoAddress')).status, 'False');
  await cluster.setNodes({ b: NODES.b });
  await direct.shows(t, 'web', [B], 'Published');
  await direct.shows(t, 'late', [B], 'Published');
});

await t.test(
  'policy Local follows ready endpoints, and churn that moves no address writes nothing',
  async (t) => {
    const controller = await direct.start(t);
    await direct.create('web', [80], { spec: { externalTrafficPolicy: 'Local' } });
    t.match(conditionOf(await direct.shows(t, 'web', [], 'NoAddress')).message, /NoLocalEndpoint/);
    await setSlice('web-1', 'web', { a: true, b: false });
    await direct.shows(t, 'web', [A], 'Published');
    await controller.idle();

    const before = await controller.writes();
    await setSlice('web-2', 'web', { a: true });
    await setSlice('web-1', 'web', { a: false, b: false }, 2);
    await setSlice('other-1', 'other', { b: true });
    await cluster.setNodes({ a: { ...NODES.a, cordoned: true }, b: NODES.b });
    await setSlice('web-3', 'web', { b: undefined });
    await direct.shows(t, 'web', [A, B], 'Published', 'unknown readiness counts as ready');
    await controller.idle();
    t.equal(await controller.writes(), before + 1);

    await api.delete(`${SLICES}/web-2`);
    await direct.shows(t, 'web', [B], 'Published');
    await setSlice('web-3', 'web', {});
    await direct.shows(t, 'web', [B], 'Held');
    await cluster.patch('web', { spec: { externalTrafficPolicy: 'Cluster' } });
    await direct.shows(t, 'web', [A, B], 'Published');
  },
);

await t.test(
  "an agent's report adds the InternalIP behind NAT, and withdraws everything under IPVS",
  async (t) => {
    // Before direct starts, or it would remember the address as on the interface.
    await cluster.setNodes({ b: { ...NODES.b, report: null } });
    await cluster.setNodes({ b: null });
    await cluster.setNodes({ b: { ...NODES.b, report: null } });
    await direct.start(t);
    await direct.create('web', [80]);
    await direct.shows(t, 'web', [], 'AwaitingAgent');
    await report('a', { own: ['10.0.0.1', A, A6], checked: [A, A6] });
    await report('b', { own: ['10.0.0.2'], checked: [B] });
    await direct.shows(t, 'web', [A, B, '10.0.0.2'], 'PrivateAddressListed');
    await cluster.setNodes({ off: { labels: { [NODE_LABEL]: null } } });
    await direct.create('paused', [81]);
    await direct.shows(t, 'paused', [A, B, '10.0.0.2'], 'PrivateAddressListed');
    await annotate('paused', { 'nodevip.io/paused': 'true' });
    await report('off', { ipvs: true });
    await direct.shows(t, 'paused', [], 'ProxyModeIPVS');
    t.match(conditionOf(await direct.shows(t, 'web', [], 'ProxyModeIPVS')).message, /Node off/);
    await report('off', { ipvs: false });
    await direct.shows(t, 'web', [A, B, '10.0.0.2'], 'PrivateAddressListed');
  },
);

await t.test(
  'a paused Service is left as it is, and one that changes its type loses the condition',
  async (t) => {
    const controller = await direct.start(t);
    await direct.create('web', [80]);
    await direct.create('witness', [81]);
    await direct.shows(t, 'web', [A, B], 'Published');
    await annotate('web', { 'nodevip.io/paused': 'True' });
    await until('the pause', () => controller.metric('nodevip_direct_services{reason="Paused"}'));
    await cluster.setNodes({ b: { ...NODES.b, notReadyFor: 0 } });
    await direct.shows(t, 'witness', [A], 'Published');
    await controller.idle();
    t.strictSame(ingressOf(await cluster.service('web')), [A, B]);
    await annotate('web', { 'nodevip.io/paused': null });
    await direct.shows(t, 'web', [A], 'Published');
    await cluster.patch('web', { spec: { type: 'ClusterIP' } });
    await direct.shows(t, 'web', [], undefined);
  },
);

await t.test('Services without a class are taken only on request, and hidden from kube-vip', async (t) => {
  await direct.create('plain', [80], CLASSLESS);
  await direct.create('own-ignore', [81], { ...CLASSLESS, ...annotated({ [IGNORE]: 'true' }) });
  await direct.create('foreign', [82], { spec: { loadBalancerClass: 'example.com/other' } });
  await cluster.create('opted-in', { spec: { ports: portsOf(83) } });
  const unasked = await direct.start(t);
  await unasked.idle();
  t.equal(await unasked.writes(), 0);
  await unasked.stop();

  const controller = await direct.start(t, { args: ['--claim-classless'] });
  t.equal((await direct.shows(t, 'plain', [A, B], 'Published')).metadata.annotations[IGNORE], 'true');
  await controller.idle();
  t.equal(await controller.writes(), 2, 'in the write that gives the addresses, and to no other Service');
  await annotate('plain', { [IGNORE]: null });
  await until('the annotation', async () => (await cluster.service('plain')).metadata.annotations[IGNORE]);

  for (const name of ['plain', 'own-ignore'])
    await cluster.patch(name, { metadata: { labels: { enablezlan: 'true' } } });
  t.equal((await direct.shows(t, 'plain', [], undefined)).metadata.annotations, undefined);
  t.strictSame((await direct.shows(t, 'own-ignore', [], undefined)).metadata.annotations, {
    [IGNORE]: 'true',
  });
  await controller.stop();

  await direct.start(t, { env: { NODEVIP_CLAIM_CLASSLESS: 'true', NODEVIP_NO_WEBHOOK: 'true' } });
  await direct.shows(t, 'opted-in', [A, B], 'Published', 'without a webhook the label means nothing');
});

await t.test(
  'narrower namespaces and --cleanup remove what this install wrote, and nothing else',
  async (t) => {
    const inPublic = { metadata: { namespace: 'kube-public' } };
    await direct.create('web', [80], CLASSLESS);
    await direct.create('web', [81], inPublic);
    const wide = await direct.start(t, { args: ['--claim-classless'] });
    await direct.shows(t, 'kube-public/web', [A, B], 'Published');
    await wide.stop();

    const { status } = await cluster.service('web', 'kube-public');
    status.conditions[1].message = status.conditions[1].message.replace('nodevip-direct', 'second-direct');
    await direct.create('theirs', [82], inPublic);
    await api.patch(`${servicePath('theirs', 'kube-public')}/status?fieldManager=second-direct`, { status });
    const narrow = await direct.start(t, { args: ['--claim-classless', '--watch-namespaces=default'] });
    await direct.shows(t, 'kube-public/web', [], undefined);
    await direct.shows(t, 'web', [A, B], 'Published');

    const env = await controllerEnv(cluster, 'direct');
    t.match(await nodevip(['direct', '--cleanup'], { env }), { code: 1, stderr: /Stop it first/ });
    await narrow.stop();
    const { code, stdout } = await nodevip(['direct', '--cleanup'], { env });
    t.same([code, stdout], [0, 'default/web: removed\nCleaned up after 1 Service.\n']);
    t.equal((await direct.shows(t, 'web', [], undefined)).metadata.annotations, undefined);
    await direct.shows(t, 'kube-public/theirs', [A, B], 'Published');
  },
);

await t.test('a bad flag stops the start with its name', async (t) => {
  const flags = ['--addresses=public', '--extra-cidrs=10.0.0.0/33', '--reserved-ports=22,ssh'];
  const { code, stderr } = await nodevip(['direct', ...flags]);
  t.equal(code, 2);
  for (const flag of flags) t.match(stderr, `Invalid ${flag.split('=')[0]} `);
});
