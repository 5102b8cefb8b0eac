// What `direct` publishes for one Service, and what it says about it.
import t from 'tap';
import { slimSlice } from '../../src/direct/plan/endpoints.ts';
import { isAmong, parsePorts } from '../../src/ports/reserved-ports.ts';
import { simulate } from '../support/direct-world.js';
import { conditionOf, portsOf } from '../support/direct.js';
import { table } from '../support/table.js';

const [A, B, X] = ['203.0.113.1', '203.0.113.2', '198.51.100.7'];
const NODES = { a: { external: [A] }, b: { external: [B] } };
const annotated = (annotations) => ({ metadata: { annotations } });
const OPTED_IN = { metadata: { labels: { enablezlan: 'true' } } };

function published(flags, patch, nodes = NODES) {
  const world = simulate(flags);
  world.setNodes(nodes);
  world.create('web', [80]);
  world.edit('web', patch ?? {});
  world.settle();
  return world;
}

function shown(world) {
  world.settle();
  return [world.addresses('web').join(), world.reason('web')];
}

function reserved(text, ports) {
  try {
    return parsePorts(text) && ports.filter((port) => isAmong(port, parsePorts(text)));
  } catch (error) {
    return error.message;
  }
}

table(t, 'reserved ports', reserved, [
  [
    '22, 80-81\n53/UDP',
    ['22/SCTP', '79/TCP', '80/TCP', '81/UDP', '82/TCP', '53/TCP', '53/UDP'],
    ['22/SCTP', '80/TCP', '81/UDP', '53/UDP'],
  ],
  ['1-65535/tcp', ['1/TCP', '65535/TCP'], ['1/TCP', '65535/TCP']],
  [' None ', ['22/TCP'], []],
  [' ,', [], 'expected ports such as 22,2379-2380,8472/udp, or none'],
  ...['0', '65536', '2-1', 'x22', '22/icmp'].map((text) => [
    text,
    [],
    `"${text}" is not a port or a range, such as 22, 2379-2380 or 8472/udp`,
  ]),
]);

table(
  t,
  'which Services it takes',
  (flags, patch) => shown(published(flags, { ...patch, spec: { loadBalancerClass: null } }))[1],
  [
    [{}, {}, undefined],
    [{ claimClassless: 'true' }, {}, 'Published'],
    [{ claimClassless: 'true', watchNamespaces: 'default' }, {}, 'Published'],
    [{ claimClassless: 'true', watchNamespaces: 'shop' }, {}, undefined],
    [{ claimClassless: 'true' }, OPTED_IN, undefined],
    [{ claimClassless: 'true', noWebhook: 'true' }, OPTED_IN, 'Published'],
  ],
);

t.test('the one write, and taking it back', async (t) => {
  const world = published(
    { claimClassless: 'true' },
    { spec: { loadBalancerClass: null }, status: { conditions: [{ type: 'Other' }] } },
  );
  const web = () => world.stored.get('web');
  const ports = [{ port: 80, protocol: 'TCP' }];
  t.strictSame(
    web().status.loadBalancer.ingress,
    [A, B].map((ip) => ({ ip, ipMode: 'VIP', ports })),
  );
  t.strictSame(
    [web().metadata.annotations, conditionOf(web()).status],
    [{ 'kube-vip.io/ignore': 'true', 'kube-vip.io/loadbalancerIPs': '' }, 'True'],
  );
  t.notOk(
    published().stored.get('web').metadata.annotations['kube-vip.io/ignore'],
    'a class keeps kube-vip away',
  );

  const { ingress } = web().status.loadBalancer;
  for (const damage of [
    { ipMode: 'Proxy' },
    { hostname: 'h' },
    { ports: [] },
    { ports: [{ port: 80, protocol: 'UDP' }] },
  ]) {
    world.edit('web', { status: { loadBalancer: { ingress: [ingress[0], { ...ingress[1], ...damage }] } } });
    world.settle();
    t.strictSame(web().status.loadBalancer.ingress, ingress, JSON.stringify(damage));
  }
  world.edit('web', OPTED_IN);
  world.settle();
  t.strictSame(
    [web().metadata.annotations, web().status],
    [{}, { conditions: [{ type: 'Other' }], loadBalancer: {} }],
  );
});

t.test("the condition's time moves only with its status", async (t) => {
  const [world, then] = [published(), '2020-01-01T00:00:00Z'];
  const condition = () => (world.settle(), conditionOf(world.stored.get('web')));
  world.edit('web', { status: { conditions: [{ ...condition(), lastTransitionTime: then }] } });
  world.setNodes({});
  t.hasStrict(condition(), { status: 'True', reason: 'Held', lastTransitionTime: then });
  world.edit('web', { spec: { ports: portsOf(22) } });
  t.hasStrict(condition(), { status: 'False', reason: 'NoAddress' });
  t.not(condition().lastTransitionTime, then);
});

table(
  t,
  'what an edit does while the Nodes go from a and b to b',
  (patch) => {
    const world = published({ extraCidrs: '198.51.100.0/24' });
    world.setNodes({ b: { external: [B], internal: ['10.0.0.2'] } });
    world.edit('web', { ...patch, spec: { ipFamilies: ['IPv4'] } });
    return shown(world);
  },
  [
    [annotated({ 'nodevip.io/addresses': ' Internal ' }), ['10.0.0.2', 'Published']],
    [annotated({ 'nodevip.io/addresses': 'internl' }), [`${A},${B}`, 'InvalidAddressKind']],
    [annotated({ 'nodevip.io/node-selector': '(' }), [`${A},${B}`, 'InvalidNodeSelector']],
    [annotated({ 'nodevip.io/extra-ips': `${X},`.repeat(257) }), [`${A},${B}`, 'OverLimit']],
    [annotated({ 'nodevip.io/extra-ips': `${X},192.0.2.1` }), [`${X},${B}`, 'ExtraNotAllowed']],
    [annotated({ 'nodevip.io/extra-ips': 'nonsense' }), [B, 'InvalidAddress']],
    [annotated({ 'nodevip.io/paused': 'true' }), [`${A},${B}`, 'Published']],
    [annotated({ 'nodevip.io/paused': 'yes' }), [B, 'InvalidPause']],
    [{ metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } }, [`${A},${B}`, 'Published']],
  ],
);

t.test('only Nodes that can answer', async (t) => {
  const world = published();
  const [down, withIpvs] = [{ notReadyFor: 1 }, { report: { ipvs: true } }];
  const after = (nodes) => (world.setNodes(nodes), shown(world));
  t.strictSame(after({ ...NODES, a: { ...NODES.a, ...down } }), [B, 'Published']);
  t.strictSame(after({ a: { ...NODES.a, ...down }, b: { ...NODES.b, ...down } })[0], B, 'the last one stays');
  t.strictSame(after({ ...NODES, c: withIpvs }), ['', 'ProxyModeIPVS']);
  t.strictSame(after({}), ['', 'NoAddress']);
});

t.test('under externalTrafficPolicy: Local, only Nodes with a ready endpoint', async (t) => {
  const world = published({}, { spec: { externalTrafficPolicy: 'Local' } });
  const metadata = { namespace: 'default', labels: { 'kubernetes.io/service-name': 'web' } };
  let slice;
  const after = (endpoints) => {
    const next = slimSlice({ metadata, endpoints });
    world.cluster.replaceSlice(next, slice);
    slice = next;
    return shown(world);
  };
  t.strictSame(after(null), ['', 'NoAddress']);
  t.strictSame(after([{ nodeName: 'a', conditions: { ready: false } }, { nodeName: 'b' }, {}]), [
    B,
    'Published',
  ]);
  t.strictSame(after([{ nodeName: 'a', conditions: { ready: true } }]), [A, 'Published']);
  t.strictSame(after([]), [A, 'Held']);
});

t.test("a conflict names the other Service only in one's own namespace", async (t) => {
  for (const [namespace, user] of [
    ['default', 'Service first'],
    ['shop', 'a Service in another namespace'],
  ]) {
    const world = simulate();
    world.setNodes(NODES);
    world.create('first', [80]);
    world.edit('first', { metadata: { namespace }, spec: { type: 'ClusterIP', externalIPs: [B, A] } });
    world.create('web', [80]);
    world.settle();
    t.equal(
      conditionOf(world.stored.get('web')).message,
      `port 80/TCP on ${A} is used by ${user}; left out ${A}, ${B}`,
    );
  }
});

t.test('while no Node is ready, an address that none has any more still goes', async (t) => {
  const world = published();
  world.setNodes({ b: { ...NODES.b, notReadyFor: 1 } });
  t.equal(shown(world)[0], B);
});

t.test("the default gateway is the operator's own, and needs no --extra-cidrs", async (t) => {
  t.strictSame(shown(published({ defaultGateway: X })), [`${X},${A},${B}`, 'Published']);
});
