// A claim is on a Node, and nothing that a tenant can write decides it.
import t from 'tap';
import { companionFor, routingDigest } from '../../src/direct/exposure/companion.ts';
import { simulate } from '../support/direct-world.js';
import { portsOf } from '../support/direct.js';

const [A, B, C, A6, LAN] = ['203.0.113.1', '203.0.113.2', '203.0.113.3', '2001:db8::1', '192.168.3.10'];
const NODES = { a: { external: [A], labels: { name: 'a' } }, b: { external: [B] } };
const annotated = (annotations) => ({ metadata: { annotations } });
const PAUSE = annotated({ 'nodevip.io/paused': 'true' });
const withPorts = (...ports) => ({ spec: { ports: portsOf(...ports) } });
const renamed = (manager) => {
  const fields = {
    'f:loadBalancer': { 'f:ingress': {} },
    'f:conditions': { 'k:{"type":"nodevip.io/Published"}': {} },
  };
  return { metadata: { managedFields: [{ manager, fieldsV1: { 'f:status': fields } }] } };
};

/** `rival` is the older, and is published on a port of its own. `web` has 443. */
function worldOf(nodes = NODES, flags = {}, annotations = {}) {
  const world = simulate(flags);
  world.setNodes(nodes);
  world.create('rival', [7000]);
  world.create('web', [443], annotations);
  world.settle();
  return world;
}
const shown = (world) => (world.settle(), ['web', 'rival'].map((name) => world.addresses(name).join()));

for (const [title, away] of Object.entries({
  'is NotReady': { ...NODES.a, notReadyFor: 1 },
  'has no address': { labels: { name: 'a' } },
})) {
  t.test(`a Node that ${title} comes back to its holder, whatever its address`, async (t) => {
    const world = worldOf();
    world.edit('rival', withPorts(443));
    t.same(shown(world), [`${A},${B}`, '']);
    world.setNodes({ ...NODES, a: away });
    t.same(shown(world), [B, '']);
    world.setNodes({ ...NODES, a: { external: [C] } });
    t.same(shown(world), [`${B},${C}`, '']);
  });
}

t.test('a Node that is back before its agent has reported still belongs to its holder', async (t) => {
  const reporting = { a: { external: [A], report: {} }, b: { external: [B], report: {} } };
  const world = worldOf(reporting, { requireAgent: 'true' });
  world.edit('rival', withPorts(443));
  world.setNodes({ ...reporting, a: { external: [C] } });
  t.same(shown(world), [B, '']);
  world.setNodes({ ...reporting, a: { external: [C], report: {} } });
  t.same(shown(world), [`${B},${C}`, '']);
});

t.test('a paused Service keeps a Node whose address changes', async (t) => {
  const world = worldOf();
  world.edit('rival', withPorts(443));
  world.edit('web', PAUSE);
  world.setNodes({ a: { external: [C] } });
  t.same(shown(world), [`${A},${B}`, '']);
});

t.test('an edit does not take a Node while its holder is away from it', async (t) => {
  const world = worldOf();
  world.edit('rival', annotated({ 'nodevip.io/node-selector': 'name=a' }));
  world.setNodes({ ...NODES, a: { ...NODES.a, notReadyFor: 1 } });
  t.same(shown(world), [B, A]);
  world.edit('rival', withPorts(443));
  t.same(shown(world), [B, '']);
});

t.test('the only Node that a Service has won stays its own while it is down', async (t) => {
  const world = worldOf(NODES, {}, { 'nodevip.io/node-selector': 'name=a' });
  world.edit('rival', withPorts(443));
  t.same(shown(world), [A, B]);
  world.edit('web', annotated({ 'nodevip.io/node-selector': null }));
  world.settle();
  world.setNodes({ ...NODES, a: { ...NODES.a, notReadyFor: 1 } });
  t.same(shown(world), [A, B]);
  world.setNodes(NODES);
  t.same(shown(world), [A, B]);
});

t.test('a Node that it no longer selects is free', async (t) => {
  const world = worldOf();
  world.edit('rival', withPorts(443));
  world.edit('web', annotated({ 'nodevip.io/node-selector': 'name=a' }));
  t.same(shown(world), [A, B]);
});

t.test('a paused Service that moves off a port has left it', async (t) => {
  const world = worldOf();
  world.edit('rival', PAUSE);
  world.edit('rival', withPorts(7001));
  world.edit('web', withPorts(7000));
  t.equal(world.step('web') && world.addresses('web').join(), '', 'but not before its status says so');
  t.same(shown(world), [`${A},${B}`, `${A},${B}`]);
  world.edit('rival', withPorts(7000));
  t.same(shown(world), [`${A},${B}`, '']);
});

for (const manager of ['someone', 'other-direct']) {
  t.test(`managedFields that name ${manager} change nothing`, async (t) => {
    const world = worldOf();
    for (const edit of [renamed(manager), PAUSE, withPorts(443)]) world.edit('rival', edit);
    t.same(shown(world), [`${A},${B}`, '']);

    const leaving = { ...renamed(manager), spec: { loadBalancerClass: null, ports: portsOf(444) } };
    world.edit('web', leaving);
    t.same([shown(world)[0], world.stored.get('web').status.conditions], ['', []]);
  });
}

t.test('a public address goes with the one that it arrives at', async (t) => {
  const nat = { a: { external: [A], internal: [LAN], report: { own: [LAN], checked: [A] } } };
  for (const [first, second, expected] of [
    ['internal', 'auto', [LAN, '']],
    ['internal', 'external', [LAN, '']],
    ['external', 'internal', [A, '']],
  ]) {
    const world = worldOf(nat, {}, { 'nodevip.io/addresses': first });
    world.edit('rival', { ...annotated({ 'nodevip.io/addresses': second }), ...withPorts(443) });
    t.same(shown(world), expected, [first, second].join(', then '));
  }
});

t.test("a Node's other addresses may serve other Services on the same port", async (t) => {
  const nodes = {
    a: { external: [A, A6], internal: [LAN], report: { own: [A, A6, LAN], checked: [A, A6] } },
  };
  const world = worldOf(nodes);
  world.edit('rival', { ...annotated({ 'nodevip.io/addresses': 'internal' }), ...withPorts(443) });
  world.edit('web', { spec: { ipFamilies: ['IPv4'] } });
  t.same(shown(world), [A, LAN]);
  world.edit('rival', { ...annotated({ 'nodevip.io/addresses': null }), spec: { ipFamilies: ['IPv6'] } });
  t.same(shown(world), [A, A6]);
});

t.test("a deleted Node's address takes no new port, and is held only for a while", async (t) => {
  for (const patch of [{}, PAUSE]) {
    const world = worldOf({ a: NODES.a });
    world.setNodes({});
    for (const name of ['web', 'rival']) world.edit(name, patch);
    world.edit('rival', withPorts(7000, 7001));
    t.same([shown(world), world.reason('web')], [[A, ''], patch === PAUSE ? 'Published' : 'Held']);
    world.memory = { isBlocked: () => false, isHoldOver: true };
    t.same(shown(world), ['', '']);
  }
});

t.test('the hold is for outages, not for edits', async (t) => {
  const world = worldOf();
  world.edit('web', annotated({ 'nodevip.io/node-selector': 'name=none' }));
  t.same([shown(world)[0], world.reason('web')], ['', 'NoAddress']);
});

t.test('statuses that have no claim keep their holders, and get one', async (t) => {
  const world = worldOf();
  world.edit('rival', withPorts(443));
  world.settle();
  for (const name of ['web', 'rival']) {
    const conditions = world.stored.get(name).status.conditions.slice(0, 1);
    world.edit(name, { status: { conditions } });
  }
  t.same(shown(world), [`${A},${B}`, '']);
  t.match(
    world.stored.get('web').status.conditions[1].message,
    '"nodes":["a/ExternalIP/IPv4","b/ExternalIP/IPv4"]',
  );
});

t.test('a companion that lags carries no new port past whoever has it', async (t) => {
  const listening = [{ address: '0.0.0.0', tcp: [25], udp: [] }];
  const a = { ...NODES.a, internal: [LAN], report: { listening, own: [LAN], checked: [A] } };
  const b = { ...NODES.b, internal: ['192.168.3.11'] };
  /** The companion keeps its first ports and addresses throughout, as if its writes were slow. */
  function editing(nodes, patch) {
    const world = worldOf(
      nodes,
      {},
      { 'nodevip.io/node-selector': 'name=a', 'nodevip.io/addresses': 'internal' },
    );
    world.edit('rival', { metadata: { uid: 'rival' }, spec: { selector: { app: 'rival' } } });
    const companion = companionFor(world.stored.get('rival'), { name: 'nodevip' });
    const ingress = Object.values(nodes).map(({ internal: [ip] }) => ({ ip }));
    world.edit('rival-nodevip', Object.assign(companion, { status: { loadBalancer: { ingress } } }));
    world.settle();
    world.edit('rival', patch);
    return shown(world);
  }
  for (const port of [25, 443]) {
    t.strictSame(editing({ a }, withPorts(port)), [LAN, ''], `${port}, on its only Node`);
    t.strictSame(editing({ a, b }, withPorts(port)), [LAN, B], `${port}, on one of two`);
    const retyped = { ...withPorts(port), status: { loadBalancer: null } };
    t.strictSame(editing({ a }, retyped), [LAN, ''], `${port}, after a change of type and back`);
  }
});

/** `rival` has 7000 on a Node behind NAT, and a companion whose writes never arrive. */
function withStuckCompanion() {
  const a = { external: [A], internal: [LAN], report: { own: [LAN], checked: [A] } };
  const b = { external: [B] };
  const world = simulate();
  world.setNodes({ a, b });
  world.create('rival', [7000]);
  world.edit('rival', { metadata: { uid: 'rival' }, spec: { selector: { app: 'rival' } } });
  world.create('web', [443], { 'nodevip.io/addresses': 'both' });
  const companion = companionFor(world.stored.get('rival'), { name: 'nodevip' });
  world.edit(
    'rival-nodevip',
    Object.assign(companion, { status: { loadBalancer: { ingress: [{ ip: LAN }] } } }),
  );
  world.settle();
  return { world, a, b };
}

t.test('nor does it gain a Node that reboots meanwhile', async (t) => {
  const { world, a, b } = withStuckCompanion();
  world.setNodes({ a: { ...a, notReadyFor: 1 }, b });
  world.settle(['web']);
  world.edit('rival', withPorts(443));
  world.settle(['rival']);
  world.setNodes({ a, b });
  world.settle(['web', 'rival']);
  t.strictSame([world.addresses('web').toSorted(), world.addresses('rival')], [[LAN, A, B], []]);
});

t.test('a companion whose owner is gone occupies its ports, except to a successor', async (t) => {
  const { world } = withStuckCompanion();
  world.edit('rival', { metadata: { uid: 'successor' }, status: null });
  world.settle(['rival']);
  t.equal(world.reason('rival'), 'Published');

  world.cluster.setService('default/rival', undefined);
  world.create('next', [7000], { 'nodevip.io/addresses': 'both' });
  world.settle(['next']);
  t.notOk(world.addresses('next').includes(LAN));
  world.edit('rival-nodevip', { status: null });
  world.settle(['next']);
  t.ok(world.addresses('next').includes(LAN));
});

t.test("a companion's digest is too long for a tenant to find other ports with the same", async (t) => {
  t.match(routingDigest({ spec: { selector: { app: 'web' } } }), /^[\da-f]{48,}$/);
});
