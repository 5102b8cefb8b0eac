// What `nodevip direct` does about ports and statuses that others want too.
import t from 'tap';
import { servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { startCluster } from '../support/cluster.js';
import { conditionOf, ingressOf, portsOf, withDirect } from '../support/direct.js';

const cluster = await startCluster(t, { values: { direct: { enabled: true } } });
const { api } = cluster;
const direct = withDirect(cluster);

const [A, B] = ['203.0.113.1', '203.0.113.2'];
const ON_A = { metadata: { annotations: { 'nodevip.io/node-selector': 'zone=x' } } };
const setPorts = (name, ...ports) => cluster.patch(name, { spec: { ports: portsOf(...ports) } });
const publishAs = (manager, name, addresses) =>
  api.patch(`${servicePath(name)}/status?fieldManager=${manager}`, {
    status: { loadBalancer: { ingress: addresses.map((ip) => ({ ip })) } },
  });

t.beforeEach(async () => {
  await cluster.reset();
  await cluster.setNodes({ a: { external: [A], labels: { zone: 'x' } }, b: { external: [B] } });
});

await t.test('on a Node whose ports are unknown, one that nodes often need means no address', async (t) => {
  const controller = await direct.start(t);
  await direct.create('git', [443, 22]);
  t.match(conditionOf(await direct.shows(t, 'git', [], 'ReservedPort')), {
    status: 'False',
    message: /22\/TCP/,
  });
  t.match(await cluster.event('git', 'ReservedPort'), {
    type: 'Warning',
    source: { component: 'nodevip-direct' },
  });
  t.equal(await controller.metric('nodevip_direct_services{reason="ReservedPort"}'), 1);
  await direct.create('web', [443]);
  await direct.shows(t, 'web', [A, B], 'Published', 'it keeps nobody waiting');
  await setPorts('git', 2222);
  await direct.shows(t, 'git', [A, B], 'Published');
  await controller.stop();

  await direct.start(t, { args: ['--reserved-ports=2000-3000/tcp'] });
  await direct.shows(t, 'git', [], 'ReservedPort', 'a port that becomes reserved is given back');
});

await t.test('the loser goes without that address only, and gets it when it is freed', async (t) => {
  await direct.start(t);
  await direct.create('first', [80], ON_A);
  await direct.shows(t, 'first', [A], 'Published');
  await direct.create('second', [80, 443]);
  const second = await direct.shows(t, 'second', [B], 'PortConflict');
  t.match(conditionOf(second), { status: 'True', message: `80/TCP on ${A} is used by Service first` });
  await direct.create('udp', ['80/UDP']);
  await direct.shows(t, 'udp', [A, B], 'Published');
  await direct.create('tenant', [80], { metadata: { namespace: 'kube-public' } });
  const tenant = await direct.shows(t, 'kube-public/tenant', [], 'PortConflict');
  t.notMatch(conditionOf(tenant).message, /first|second/, 'no name from another namespace');
  await api.delete(servicePath('first'));
  await direct.shows(t, 'second', [A, B], 'Published');
  await setPorts('second', 443);
  await direct.shows(t, 'kube-public/tenant', [A, B], 'Published');
});

await t.test('an edit does not count as having been there first, even across a restart', async (t) => {
  const controller = await direct.start(t);
  await direct.create('a-old', [80]);
  await direct.create('b-young', [443], ON_A);
  await direct.shows(t, 'a-old', [A, B], 'Published');
  const { resourceVersion } = (await direct.shows(t, 'b-young', [A], 'Published')).metadata;
  await controller.stop();
  await setPorts('a-old', 80, 443);
  await direct.start(t);
  await direct.shows(t, 'a-old', [B], 'PortConflict');
  t.equal((await cluster.service('b-young')).metadata.resourceVersion, resourceVersion);
});

await t.test('of many newcomers the oldest wins, and no other is ever published', async (t) => {
  const oldest = await direct.create('z-oldest', [80]);
  await until('the next second', () => Date.now() > Date.parse(oldest.metadata.creationTimestamp) + 1000);
  const names = Array.from({ length: 20 }, (_, index) => `n${index + 10}`);
  for (const name of names) await direct.create(name, [80]);
  const controller = await direct.start(t);
  await direct.shows(t, 'z-oldest', [A, B], 'Published');
  await controller.idle();
  t.equal(await controller.writes(), 21, 'one write each');
  await api.delete(servicePath('z-oldest'));
  await direct.shows(t, names[0], [A, B], 'Published');
  await controller.idle();
  const { items } = await api.get(servicePath());
  t.equal(items.filter((service) => ingressOf(service).length > 0).length, 1);
});

await t.test("another controller's addresses and spec.externalIPs count, however young", async (t) => {
  await direct.create('a-ours', [80]);
  await direct.create('theirs', [80], { spec: { loadBalancerClass: 'example.com/other' } });
  await publishAs('other', 'theirs', [A]);
  await direct.create('legacy', [80], {
    spec: { type: 'ClusterIP', loadBalancerClass: null, externalIPs: [B] },
  });
  await direct.start(t);
  await direct.shows(t, 'a-ours', [], 'PortConflict');
  await cluster.patch('legacy', { spec: { externalIPs: null } });
  await direct.shows(t, 'a-ours', [B], 'PortConflict');
  await publishAs('other', 'theirs', []);
  await direct.shows(t, 'a-ours', [A, B], 'Published');
  await publishAs('other', 'theirs', [A]);
  const ours = await direct.shows(t, 'a-ours', [A, B], 'PortConflict', 'one that comes later takes nothing');
  t.match(conditionOf(ours).message, /Service theirs; it came later/);
});

await t.test('the last of 1,200 ports is checked like the first', async (t) => {
  await direct.start(t);
  const many = Array.from({ length: 1200 }, (_, index) => 11_000 + index);
  await direct.create('wide', many, ON_A);
  await direct.shows(t, 'wide', [A], 'Published');
  await direct.create('narrow', [many.at(-1)]);
  await direct.shows(t, 'narrow', [B], 'PortConflict');
  await direct.create('wide-ssh', [...many.map((port) => port + 2000), 22]);
  await direct.shows(t, 'wide-ssh', [], 'ReservedPort');
});

await t.test(
  "ServiceLB's addresses are taken over in place, and kept while no Node is selected",
  async (t) => {
    const finalizers = ['service.kubernetes.io/load-balancer-cleanup', 'example.com/other'];
    await direct.create('traefik', [80], { metadata: { finalizers }, spec: { loadBalancerClass: null } });
    await publishAs('k3s', 'traefik', [B, A]);
    const unselecting = await direct.start(t, { args: ['--claim-classless', '--node-selector=no=such'] });
    await direct.shows(t, 'traefik', [A, B], 'Held');
    await unselecting.stop();
    await direct.start(t, { args: ['--claim-classless'] });
    await direct.shows(t, 'traefik', [A, B], 'Published');
    await cluster.patch('traefik', { metadata: { finalizers: null } });
  },
);

await t.test(
  'a status that is overwritten is repaired, and left to a controller that keeps at it',
  async (t) => {
    const controller = await direct.start(t);
    await direct.create('web', [80]);
    await direct.shows(t, 'web', [A, B], 'Published');
    for (const addresses of [['192.0.2.1'], [], ['192.0.2.1']]) {
      await publishAs('rival', 'web', addresses);
      await direct.shows(t, 'web', [A, B], 'Published');
    }
    await publishAs('rival', 'web', ['192.0.2.1']);
    t.match(conditionOf(await direct.shows(t, 'web', ['192.0.2.1'], 'StatusContested')).message, /rival/);
    t.match((await cluster.event('web', 'StatusContested')).message, /rival/);
    await direct.shows(t, 'web', [A, B], 'Published', 'after the pause it tries again');
    await controller.idle();
    t.equal(await controller.writes(), 5, 'the first, three repairs and one after the pause');
  },
);

await t.test(
  'a namespace past its share of memory keeps its addresses and ports, and harms no other',
  async (t) => {
    await direct.start(t);
    const inPublic = (annotations) => ({ metadata: { namespace: 'kube-public', annotations } });
    const bulk = { 'nodevip.io/note': 'x'.repeat(250_000) };
    await direct.create('grown', [80], inPublic());
    await direct.shows(t, 'kube-public/grown', [A, B], 'Published');
    for (let index = 0; index < 135; index++)
      await direct.create(`bulk-${index}`, [11_000 + index], inPublic(bulk));
    await direct.shows(t, 'kube-public/bulk-134', [], 'OverLimit');
    await cluster.patch('grown', inPublic(bulk), 'kube-public');
    await direct.shows(t, 'kube-public/grown', [A, B], 'OverLimit');
    await direct.create('rival', [80]);
    await direct.create('web', [443]);
    await direct.shows(t, 'rival', [], 'PortConflict');
    await direct.shows(t, 'web', [A, B], 'Published');
    for (let index = 0; index < 40; index++) await api.delete(servicePath(`bulk-${index}`, 'kube-public'));
    await direct.shows(t, 'kube-public/bulk-134', [A, B], 'Published');
  },
);
