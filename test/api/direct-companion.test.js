// The second Service that has the private addresses, so that the first one's status is fit for DNS.
import t from 'tap';
import { controllerEnv, nodevip } from '../../dev/install.js';
import { loadBalancer, merge, servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { startCluster } from '../support/cluster.js';
import { conditionOf, directPatch, ingressOf, portsOf, withDirect } from '../support/direct.js';

const cluster = await startCluster(t, { values: { direct: { enabled: true } } });
const { api } = cluster;
const direct = withDirect(cluster);
const [LAN, NAT] = ['192.168.1.11', '203.0.113.100'];
const annotated = (annotations) => ({ metadata: { annotations } });
const kind = (value) => annotated({ 'nodevip.io/addresses': value });
const WEB = { spec: { selector: { app: 'web', tier: 'front' } } };

await cluster.setNodes({ home: { internal: [LAN], external: [NAT], onInterface: false } });
const start = () => direct.start(t);
let controller = await start();

async function companionOf(name) {
  const { status, body } = await api.send('GET', servicePath(`${name}-nodevip`));
  return status === 404 ? undefined : body;
}
const serves = (name, isRight = () => true) =>
  until(`the companion of ${name}`, async () => {
    const companion = await companionOf(name);
    return companion && ingressOf(companion).join() === LAN && isRight(companion) && companion;
  });
const goes = (name) => until(`the companion of ${name} to go`, async () => !(await companionOf(name)));

await t.test('the status has the public address alone, and the companion follows every edit', async (t) => {
  const web = await direct.create('web', [80], WEB);
  const first = await serves('web');
  await direct.shows(t, 'web', [NAT], 'Published');
  t.hasStrict(first.metadata.ownerReferences, [{ kind: 'Service', name: 'web', uid: web.metadata.uid }]);
  t.notMatch(JSON.stringify(await cluster.events('web')), LAN, 'the private one was never listed');

  const spec = {
    selector: { tier: null, app: 'next' },
    ports: portsOf(443, '443/UDP'),
    loadBalancerSourceRanges: ['198.51.100.0/24'],
    externalTrafficPolicy: 'Local',
    sessionAffinity: 'ClientIP',
  };
  await api.post('/apis/discovery.k8s.io/v1/namespaces/default/endpointslices', {
    metadata: { name: 'web', labels: { 'kubernetes.io/service-name': 'web' } },
    addressType: 'IPv4',
    endpoints: [{ addresses: ['10.244.0.2'], nodeName: 'home' }],
  });
  await cluster.patch('web', { spec });
  const edited = await serves('web', ({ spec }) => spec.selector.app === 'next');
  t.hasStrict(edited.spec, { ...spec, selector: {}, allocateLoadBalancerNodePorts: false });
  t.strictSame([edited.spec.selector, edited.metadata.uid], [{ app: 'next' }, first.metadata.uid]);
});

await t.test('it is repaired, whatever is done to it', async (t) => {
  const isLimited = ({ spec }) => spec.loadBalancerSourceRanges && !spec.externalIPs;
  const opened = { loadBalancerSourceRanges: null, externalIPs: [NAT] };
  await cluster.patch('web-nodevip', { spec: opened });
  await t.resolves(serves('web', isLimited), 'an edit');
  await api.delete(servicePath('web-nodevip'));
  await t.resolves(serves('web'), 'a deletion');
  await cluster.patch('web-nodevip', { metadata: { ownerReferences: null } });
  await t.resolves(
    serves('web', ({ metadata }) => metadata.ownerReferences),
    'a lost owner',
  );
});

await t.test('a restart writes nothing, and its addresses stay claimed', async (t) => {
  const versions = async () =>
    [await cluster.service('web'), await companionOf('web')].map(({ metadata }) => metadata.resourceVersion);
  await direct.shows(t, 'web', [NAT], 'Published');
  const before = await versions();
  await controller.stop();
  await direct.create('rival', [443], kind('internal'));
  controller = await start();
  await direct.shows(t, 'rival', [], 'PortConflict');
  t.strictSame(await versions(), before);
});

await t.test('it goes when it is not needed, and with its owner', async (t) => {
  await cluster.patch('web', kind('both'));
  await direct.shows(t, 'web', [NAT, LAN], 'Published');
  await goes('web');
  await cluster.patch('web', kind(null));
  await direct.shows(t, 'web', [NAT], 'Published');
  t.strictSame(ingressOf(await companionOf('web')), [LAN], 'it has the address before the owner drops it');
  await api.delete(servicePath('web'));
  await goes('web');
  await direct.shows(t, 'rival', [LAN], 'Published');
});

await t.test('it follows a change of families, in place', async (t) => {
  await direct.create('dual', [90], WEB);
  const { uid } = (await serves('dual')).metadata;
  for (const [ipFamilyPolicy, length] of [
    ['RequireDualStack', 2],
    ['SingleStack', 1],
  ]) {
    await cluster.patch('dual', { spec: { ipFamilyPolicy } });
    t.equal((await serves('dual', ({ spec }) => spec.ipFamilies.length === length)).metadata.uid, uid);
  }
});

await t.test('a pin on the public address brings the private one', async (t) => {
  await direct.create('pinned', [81], merge(WEB, { spec: { loadBalancerIP: NAT } }));
  await serves('pinned');
  await direct.shows(t, 'pinned', [NAT], 'Published');
  await cluster.patch('pinned', { spec: { type: 'ClusterIP', loadBalancerIP: null } });
  await goes('pinned');
});

await t.test('where it cannot be made, both are listed with the reason', async (t) => {
  const why = async (key) =>
    conditionOf(await direct.shows(t, key, [NAT, LAN], 'PrivateAddressListed')).message;
  await direct.create('bare', [82]);
  t.match(await why('bare'), /no selector/);

  await api.post(servicePath(), { metadata: { name: 'taken-nodevip' }, spec: { ports: portsOf(1) } });
  await direct.create('taken', [83], WEB);
  t.match(await why('taken'), /Another Service has the name taken-nodevip/);

  await api.post('/api/v1/namespaces', { metadata: { name: 'tight' } });
  const [quotas, hard] = ['/api/v1/namespaces/tight/resourcequotas', { 'services.loadbalancers': '1' }];
  await api.post(quotas, { metadata: { name: 'one' }, spec: { hard } });
  await api.patch(`${quotas}/one/status`, { status: { hard, used: { 'services.loadbalancers': '0' } } });
  await direct.create('web', [84], merge(WEB, { metadata: { namespace: 'tight' } }));
  t.match(await why('tight/web'), /exceeded quota/);

  await api.delete(servicePath('taken-nodevip'));
  await cluster.patch('taken', { spec: { ports: portsOf(85) } });
  await direct.shows(t, 'taken', [NAT], 'Published', 'until it can');
});

await t.test('status and explain tell who is public, and pass over companions', async (t) => {
  const env = { KUBECONFIG: cluster.kubeconfig };
  await direct.create('db', [5432], kind('private'));
  await direct.shows(t, 'db', [LAN], 'Published');
  const { services } = JSON.parse((await nodevip(['status', '--output=json'], { env })).stdout);
  const row = (name) => services.find((service) => service.name === name);
  t.hasStrict(row('taken'), { public: [NAT], ports: ['85/TCP'], reason: 'Published' });
  t.strictSame([row('db').public, row('db').publicByNat, row('taken-nodevip')], [[], [], undefined]);
  t.notMatch(JSON.stringify(services), /StatusStale|NatNotServed/);
  await direct.create('office', [8443], { spec: { loadBalancerSourceRanges: [' 198.51.100.0/24'] } });
  await direct.shows(t, 'office', [NAT, LAN], 'PrivateAddressListed');
  const { stdout: said } = await nodevip(['explain', 'office'], { env });
  t.match(said, `8443/TCP on ${NAT} (only from 198.51.100.0/24)`);
  t.strictSame(row('taken').onlyFrom, []);
  const input = JSON.stringify(loadBalancer('next', directPatch([6379], kind('private'))));
  const { stdout } = await nodevip(['explain', '--filename=-', '--output=json'], { env, input });
  t.match(
    JSON.stringify(JSON.parse(stdout)),
    /"reason":"Published".*"wanted":"192.168.1.11".*"publicByNat":\[\]/,
  );
});

await t.test("a front proxy's address has ipMode Proxy", async (t) => {
  const modes = async () =>
    (await cluster.service('bare')).status.loadBalancer.ingress.map(({ ipMode }) => ipMode).join();
  await api.patch('/api/v1/nodes/home', annotated({ 'nodevip.io/ip-mode': ' proxy' }));
  await t.resolves(until('Proxy', async () => (await modes()) === 'Proxy,VIP'));
});

await t.test('past 16 addresses the public ones come first, with a note', async (t) => {
  const numbers = [1, 2, 3, 4, 5, 6, 7, 8, 9];
  const [outside, inside] = ['198.51.100', '10.0.0'].map((net) => numbers.map((n) => `${net}.${n}`));
  for (const [at, address] of outside.entries())
    await cluster.setNodes({
      [`n${at}`]: { external: [address], internal: [inside[at]], labels: { many: 'yes' } },
    });
  await direct.create(
    'many',
    [91],
    annotated({ 'nodevip.io/addresses': 'both', 'nodevip.io/node-selector': 'many' }),
  );
  await direct.shows(t, 'many', [...outside, ...inside], 'Published');
  const { stdout } = await nodevip(['explain', 'many'], { env: { KUBECONFIG: cluster.kubeconfig } });
  t.match(stdout, /OverGatewayLimit/);
});

await t.test('--cleanup removes it', async (t) => {
  t.ok(await companionOf('taken'));
  await controller.stop();
  t.match(await nodevip(['direct', '--cleanup'], { env: await controllerEnv(cluster, 'direct') }), {
    code: 0,
  });
  t.equal(await companionOf('taken'), undefined);
});
