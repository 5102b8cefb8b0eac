// Who gets an address when Services of `direct` share a port.
import t from 'tap';
import { simulate } from '../support/direct-world.js';
import { conditionOf, portsOf } from '../support/direct.js';

const [A, X] = ['203.0.113.1', '198.51.100.7'];

function worldOf(names, annotations) {
  const world = simulate({ extraCidrs: X });
  world.setNodes({ a: { external: [A] } });
  for (const name of names) world.create(name, [80], annotations);
  return world;
}
const settled = (world, order) => (world.settle(order), order.map(world.addresses));

t.test('an address is free again when its holder moves or goes', async (t) => {
  const world = worldOf(['old', 'mid', 'young']);
  t.strictSame(settled(world, ['young', 'mid', 'old']), [[], [], [A]]);
  world.edit('old', { spec: { ports: portsOf(81) } });
  t.strictSame(settled(world, ['young', 'mid', 'old']), [[], [A], [A]]);
  world.cluster.setService('default/mid', undefined);
  t.strictSame(settled(world, ['young']), [[A]]);
});

t.test('of two made in the same second, the first by name wins', async (t) => {
  const world = worldOf(['b', 'a', 'c']);
  for (const name of 'abc') world.edit(name, { metadata: { creationTimestamp: '2026-01-01T00:00:00Z' } });
  t.strictSame(settled(world, ['c', 'b', 'a']), [[], [], [A]]);
});

t.test('an extra address goes to the oldest too', async (t) => {
  const world = worldOf(['old', 'young'], { 'nodevip.io/extra-ips': X });
  t.strictSame(settled(world, ['young', 'old']), [[], [X, A]]);
});

t.test('nobody waits for an older Service that will not be published', async (t) => {
  const edits = [
    { metadata: { annotations: { 'nodevip.io/paused': 'true' } } },
    { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } },
    { spec: { type: 'ClusterIP' } },
    { spec: { ports: portsOf(80, 22) } },
    { status: { conditions: [{ type: 'nodevip.io/Published', reason: 'StatusContested' }] } },
  ];
  for (const edit of edits) {
    const world = worldOf(['old', 'young']);
    world.edit('old', edit);
    t.strictSame(settled(world, ['young', 'old']), [[A], []], JSON.stringify(edit));
  }
});

t.test('a namesake in another namespace is another Service', async (t) => {
  const world = worldOf(['other', 'web']);
  world.edit('other', {
    metadata: { name: 'web', namespace: 'shop' },
    spec: { type: 'ClusterIP', externalIPs: [A] },
  });
  t.strictSame(settled(world, ['web']), [[]]);
});

t.test('an address is taken while a write of it is under way', async (t) => {
  const world = worldOf(['old', 'young']);
  const { claims, services } = world.cluster;
  claims.reserve(services.get('default/young'), [A]);
  t.strictSame(settled(world, ['old']), [[]]);
  claims.unreserve('default/young');
  t.strictSame(settled(world, ['old']), [[A]]);
});

t.test('with no Node address, the condition says whether the old ones stay', async (t) => {
  const world = worldOf(['old']);
  world.settle();
  world.setNodes({});
  world.create('new', [81]);
  world.settle();
  t.strictSame(
    ['old', 'new'].map((name) => conditionOf(world.stored.get(name)).message),
    [
      'no Node gives an address, so the published ones stay. There is no Node.',
      'no Node gives an address. There is no Node.',
    ],
  );
});
