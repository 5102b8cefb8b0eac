// The pure decision of `direct`, run until nothing is left to write.
import fc from 'fast-check';
import t from 'tap';
import { simulate } from '../support/direct-world.js';
import { portsOf } from '../support/direct.js';

const NAMES = ['a', 'b', 'c'];
const addressOf = (name) => `203.0.113.${NAMES.indexOf(name) + 1}`;
const NODES = Object.fromEntries(
  NAMES.map((name) => [name, { external: [addressOf(name)], labels: { name } }]),
);
const somePorts = fc.subarray(['80/TCP', '80/UDP', '81/TCP', '82/TCP'], { minLength: 1 });
const someServices = fc
  .array(fc.record({ ports: somePorts, nodes: fc.subarray(NAMES, { minLength: 1 }) }), {
    minLength: 2,
    maxLength: 6,
  })
  .map((services) => services.map((service, index) => ({ ...service, name: `s${9 - index}` })));
const inAnyOrder = someServices.chain((services) =>
  fc.tuple(
    fc.constant(services),
    fc.shuffledSubarray(
      services.map(({ name }) => name),
      { minLength: services.length },
    ),
  ),
);
const socketsOf = (addresses, ports) =>
  addresses.flatMap((address) => ports.map((port) => `${address} ${port}`));
const holds = (t, property) => t.doesNotThrow(() => fc.assert(property, { seed: 11, numRuns: 300 }));

function worldOf(services) {
  const world = simulate();
  world.setNodes(NODES);
  for (const { name, ports, nodes } of services)
    world.create(name, ports, { 'nodevip.io/node-selector': `name in (${nodes})` });
  return world;
}

t.test('in whatever order newcomers are looked at, age decides, and no two ever share', async (t) => {
  holds(
    t,
    fc.property(inAnyOrder, ([services, order]) => {
      const world = worldOf(services);
      world.settle(order, () => {
        const all = services.flatMap(({ name, ports }) => socketsOf(world.addresses(name), ports));
        if (new Set(all).size < all.length) throw new Error('Two Services share a port');
      });
      const taken = new Set();
      return services.every(({ name, ports, nodes }) => {
        const free = nodes
          .map(addressOf)
          .filter((address) => !socketsOf([address], ports).some((each) => taken.has(each)));
        for (const socket of socketsOf(free, ports)) taken.add(socket);
        return (
          String(world.addresses(name)) === String(free) &&
          (world.reason(name) === 'PortConflict') === free.length < nodes.length
        );
      });
    }),
  );
});

t.test("no edit of one Service's ports takes an address from another", async (t) => {
  holds(
    t,
    fc.property(inAnyOrder, somePorts, ([services, order], ports) => {
      const world = worldOf(services);
      world.settle();
      const [edited, ...others] = order;
      const before = others.map(world.addresses);
      world.edit(edited, { spec: { ports: portsOf(...ports) } });
      world.settle(order.toReversed());
      return others.every((name, index) =>
        before[index].every((address) => world.addresses(name).includes(address)),
      );
    }),
  );
});

t.test('spec.externalIPs gives a Service of ours no right to an address', async (t) => {
  const world = worldOf([
    { name: 'old', ports: [80], nodes: ['a'] },
    { name: 'young', ports: [80], nodes: ['b'] },
  ]);
  world.settle();
  world.edit('old', { spec: { externalIPs: [addressOf('b')] } });
  world.settle();
  t.same([world.addresses('young'), world.reason('young')], [[addressOf('b')], 'PortConflict']);
});

t.test('of two that are both published, as after a restore, the older stays', async (t) => {
  const world = worldOf(['old', 'young'].map((name) => ({ name, ports: [80], nodes: ['a'] })));
  world.settle();
  world.edit('young', { status: world.stored.get('old').status });
  world.settle(['young', 'old']);
  t.same(['old', 'young'].map(world.addresses), [[addressOf('a')], []]);
});

t.test('past the limit whole Nodes are kept, and a new Node displaces none', async (t) => {
  const numbers = (from, length) => Array.from({ length }, (_, index) => from + index);
  const nodesFrom = (first) =>
    Object.fromEntries(
      numbers(first, 100).map((n) => [`n${n}`, { external: [`203.0.113.${n}`], internal: [`10.0.0.${n}`] }]),
    );
  const pairs = (from, length) =>
    ['203.0.113', '10.0.0'].flatMap((net) => numbers(from, length).map((n) => `${net}.${n}`));
  const world = simulate({ addresses: 'both' });
  world.setNodes(nodesFrom(10));
  world.create('web', [80]);
  world.create('wide', numbers(11_000, 3000));
  world.settle();
  t.same([world.addresses('web'), world.reason('web')], [pairs(10, 32), 'TooManyAddresses']);
  t.same(world.addresses('wide'), pairs(10, 2), 'fewer for a Service with many ports');
  world.setNodes(nodesFrom(1));
  t.equal(world.step('web'), false);
});

t.test('while no Node gives an address, an extra that is removed still goes', async (t) => {
  const world = simulate({ extraCidrs: '198.51.100.0/24' });
  world.setNodes(NODES);
  world.create('web', [80], { 'nodevip.io/extra-ips': '198.51.100.1', 'nodevip.io/node-selector': 'name=a' });
  world.settle();
  world.setNodes({});
  world.edit('web', { metadata: { annotations: { 'nodevip.io/extra-ips': '198.51.100.2' } } });
  world.settle();
  t.same([world.addresses('web'), world.reason('web')], [['198.51.100.2', addressOf('a')], 'Held']);
});

t.test('a new Service gets NotReady Nodes if there are no others', async (t) => {
  const world = simulate();
  world.setNodes({ a: { ...NODES.a, notReadyFor: 5 } });
  world.create('web', [80]);
  t.equal(world.step('web'), true);
  t.same(world.addresses('web'), [addressOf('a')]);
  t.equal(world.step('web'), false, 'in one write');
});

t.test('an extra whose range is no longer allowed is not held either', async (t) => {
  const world = simulate();
  world.setNodes({});
  world.create('web', [80], { 'nodevip.io/extra-ips': '198.51.100.1' });
  world.edit('web', {
    status: { loadBalancer: { ingress: [{ ip: '198.51.100.1' }, { ip: addressOf('a') }] } },
  });
  world.settle();
  t.same(world.addresses('web'), [addressOf('a')]);
});

t.test("on leaving, restored addresses go and a successor's stay", async (t) => {
  const world = worldOf(
    ['restored', 'succeeded'].map((name, at) => ({ name, ports: [80 + at], nodes: ['a'] })),
  );
  world.settle();
  const managedFields = [
    { manager: 'other', fieldsV1: { 'f:status': { 'f:loadBalancer': { 'f:ingress': {} } } } },
  ];
  const leaving = { metadata: { managedFields }, spec: { loadBalancerClass: null } };
  world.edit('restored', leaving);
  world.edit('succeeded', { ...leaving, status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } });
  world.settle();
  t.same(['restored', 'succeeded'].map(world.addresses), [[], ['192.0.2.1']]);
});

for (const [state, metadata] of Object.entries({
  paused: { annotations: { 'nodevip.io/paused': 'true' } },
  deleting: { deletionTimestamp: '2026-01-01T00:00:00Z' },
})) {
  t.test(`a ${state} Service gives up only what its new ports would take from others`, async (t) => {
    const world = simulate();
    world.setNodes(NODES);
    world.create('still', [81]);
    world.create('web', [80], { 'nodevip.io/node-selector': 'name=a' });
    world.settle();
    world.edit('still', { metadata, spec: { ports: portsOf(81, 82) } });
    world.setNodes({ ...NODES, c: { ...NODES.c, notReadyFor: 1 } });
    world.settle();
    t.strictSame(
      world.addresses('still'),
      NAMES.map(addressOf),
      'a free port and a lost Node change no address',
    );

    world.edit('still', { spec: { ports: portsOf(81, 80) } });
    world.settle();
    t.strictSame(world.addresses('still'), ['b', 'c'].map(addressOf));
    t.strictSame([world.reason('still'), world.reason('web')], ['PortConflict', 'Published']);
    t.strictSame(world.addresses('web'), [addressOf('a')]);

    world.edit('still', { spec: { ports: portsOf(22) } });
    world.settle();
    t.strictSame([world.addresses('still'), world.reason('still')], [[], 'ReservedPort']);
  });
}
