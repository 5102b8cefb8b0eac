// What `direct` does about the ports that the hosts use themselves.
import t from 'tap';
import { simulate } from '../support/direct-world.js';
import { portsOf } from '../support/direct.js';
import { table } from '../support/table.js';

const [A, B, A6, LAN] = ['203.0.113.1', '203.0.113.2', '2001:db8::1', '192.168.3.10'];
const on = (address, tcp, udp = []) => [{ address, tcp, udp }];
const host = (address, listening, more) => ({
  external: [address],
  report: { own: [address], listening },
  ...more,
});
const API_SERVER = { metadata: { name: 'kubernetes' }, spec: { type: 'ClusterIP', loadBalancerClass: null } };

function worldOf(nodes, flags) {
  const world = simulate(flags);
  world.setNodes(nodes);
  world.create('kubernetes', [443]);
  world.edit('kubernetes', {
    ...API_SERVER,
    spec: { ...API_SERVER.spec, ports: [{ port: 443, targetPort: 7443 }] },
  });
  return world;
}

function shown(world, name = 'web') {
  world.settle();
  return [world.addresses(name).join(), world.reason(name)];
}

table(
  t,
  'a new Service, where b listens on nothing',
  (port, listening, flags) => {
    const world = worldOf({ a: host(A, listening), b: host(B, []) }, flags);
    world.create('web', [port]);
    return shown(world);
  },
  [
    [2222, on('0.0.0.0', [2222]), {}, [B, 'HostPortInUse']],
    [50_000, on('::', [50_000]), {}, [B, 'HostPortInUse']],
    [25, on(A, [25]), {}, [B, 'HostPortInUse']],
    ['53/UDP', on(A, [], [53]), {}, [B, 'HostPortInUse']],
    [53, on(A, [], [53]), {}, [`${A},${B}`, 'Published']],
    [25, on(LAN, [25]), {}, [`${A},${B}`, 'Published']],
    [25, on(A6, [25]), {}, [`${A},${B}`, 'Published']],
    ...[22, 32_400, '51820/UDP'].map((port) => [port, [], {}, [`${A},${B}`, 'Published']]),
    ...[22, 32_400, 16_443, 50_000].map((port) => [port, undefined, {}, [B, 'ReservedPort']]),
    [7443, [], {}, ['', 'HostPortInUse']],
    [6443, on('::', [6443]), { reservedPorts: '2222' }, [B, 'HostPortInUse']],
    [6443, undefined, { reservedPorts: 'none' }, [B, 'ReservedPort']],
    [2222, [], { reservedPorts: '2222' }, ['', 'ReservedPort']],
    [53, on('::', [53]), { allowHostPorts: '53' }, [`${A},${B}`, 'Published']],
    [22, undefined, { allowHostPorts: '22/tcp' }, [`${A},${B}`, 'Published']],
  ],
);

t.test('the reason names the Node and the port', async (t) => {
  const world = worldOf({ a: host(A, on('::', [25])) });
  world.create('web', [80, 25]);
  world.settle();
  t.equal(world.message('web'), `port 25/TCP is in use on Node a; left out ${A}`);
});

t.test('behind NAT, the port must be free where packets arrive', async (t) => {
  const report = { own: [LAN], checked: [A], listening: on(LAN, [25]) };
  const world = worldOf({ a: { external: [A], internal: [LAN], report } });
  world.create('web', [25], { 'nodevip.io/addresses': 'external' });
  t.same(shown(world), ['', 'HostPortInUse']);
});

t.test("another Service's NodePort is the host's, and one's own is not", async (t) => {
  const world = worldOf({ a: host(A, []) });
  for (const [name, port, nodePort] of [
    ['first', 30_080, 30_080],
    ['other', 81, 31_000],
    ['web', 31_000],
  ]) {
    world.create(name, [port]);
    world.edit(name, { spec: { ports: [{ port, nodePort }] } });
  }
  t.same(
    [shown(world, 'first'), shown(world)],
    [
      [A, 'Published'],
      ['', 'HostPortInUse'],
    ],
  );
});

table(
  t,
  'a program that starts later, while the Node changes its address',
  (port, isPaused) => {
    const world = worldOf({ a: host(A, []) });
    world.create('web', [port]);
    world.settle();
    if (isPaused) world.edit('web', { metadata: { annotations: { 'nodevip.io/paused': 'true' } } });
    world.setNodes({ a: host(isPaused ? A : B, on('::', [port])) });
    return shown(world);
  },
  [
    [25, false, [B, 'HostPortInUse']],
    [25, true, [A, 'HostPortInUse']],
    [22, false, ['', 'HostPortInUse']],
    [22, true, ['', 'HostPortInUse']],
  ],
);

t.test('an edit that adds a port does not count as having been first', async (t) => {
  const world = worldOf({ a: host(A, on('::', [25])), b: host(B, []) });
  world.create('web', [80]);
  world.settle();
  world.edit('web', { spec: { ports: portsOf(80, 25) } });
  t.same(shown(world), [B, 'HostPortInUse']);
  t.same(shown(world), [B, 'HostPortInUse']);
});

t.test('nor does a change of type and back, which clears the record of its ports', async (t) => {
  const world = worldOf({ a: host(A, on('::', [25])) });
  world.create('web', [80]);
  world.settle();
  world.edit('web', { spec: { ports: portsOf(25) }, status: { loadBalancer: null } });
  t.same(shown(world), ['', 'HostPortInUse']);
});

const annotate = (world, key, value) =>
  world.edit('web', { metadata: { annotations: { [`nodevip.io/${key}`]: value } } });
const ABSENCES = {
  paused: (world) => annotate(world, 'paused', 'true'),
  'held by a misspelt selector': (world) => annotate(world, 'node-selector', '=='),
  'off a NotReady Node': (world, nodes) => world.setNodes({ ...nodes, a: { ...nodes.a, notReadyFor: 1 } }),
  'off a Node with no address': (world, nodes) =>
    world.setNodes({ ...nodes, a: { ...nodes.a, external: [] } }),
  'off a Node that registered again': (world, nodes) => {
    ABSENCES['off a NotReady Node'](world, nodes);
    world.settle();
    world.setNodes({ ...nodes, a: { external: [A] } });
  },
};

table(
  t,
  'a port that was added while the Service was away stays with whoever had it',
  (absence, holder) => {
    const nodes = { a: host(A, on('::', holder === 'host' ? [2222] : [])), b: host(B, []) };
    const world = worldOf(nodes, { requireAgent: 'true' });
    world.create('web', [80]);
    world.create('other', [holder === 'host' ? 81 : 2222]);
    world.edit('other', { spec: { ...API_SERVER.spec, externalIPs: [A] } });
    world.settle();
    ABSENCES[absence](world, nodes);
    world.settle();
    world.edit('web', { spec: { ports: portsOf(80, 2222) } });
    world.settle();
    for (const key of ['paused', 'node-selector']) annotate(world, key, null);
    world.setNodes(nodes);
    return shown(world);
  },
  Object.keys(ABSENCES).flatMap((absence) => [
    [absence, 'host', [B, 'HostPortInUse']],
    [absence, 'externalIPs', [B, 'PortConflict']],
  ]),
);

t.test("one of a Node's addresses gives no right to another", async (t) => {
  const a = { external: [A, B], report: { own: [A, B], listening: on(B, [25]) } };
  const world = worldOf({ a, c: host('203.0.113.3', []) });
  world.create('web', [25]);
  t.same(shown(world), [`${A},203.0.113.3`, 'HostPortInUse']);
  world.setNodes({ a: { ...a, notReadyFor: 1 }, c: host('203.0.113.3', []) });
  t.same(shown(world), ['203.0.113.3', 'Published']);
  world.setNodes({ a, c: host('203.0.113.3', []) });
  t.same(shown(world), [`${A},203.0.113.3`, 'HostPortInUse'], 'nor after a reboot');
});

t.test('a Service that was first comes back after a reboot', async (t) => {
  const world = worldOf({ a: host(A, []), b: host(B, []) });
  world.create('web', [25]);
  world.settle();
  world.setNodes({ a: host(A, on('::', [25]), { notReadyFor: 1 }), b: host(B, []) });
  t.same(shown(world), [B, 'Published']);
  world.setNodes({ a: host(A, on('::', [25])), b: host(B, []) });
  t.same(shown(world), [`${A},${B}`, 'HostPortInUse']);
});

t.test('a guess takes no address away', async (t) => {
  const world = worldOf({ a: { external: [A] } });
  world.create('web', [9443]);
  const ingress = [{ ip: A, ports: [{ port: 9443, protocol: 'TCP' }] }];
  world.edit('web', { status: { loadBalancer: { ingress } } });
  t.same(shown(world), [A, 'Published']);
});

t.test('where agents are installed, nothing new comes before their reports', async (t) => {
  const worker = { labels: { 'svccontroller.k3s.cattle.io/enablelb': null } };
  const world = worldOf({ a: { external: [A] }, worker }, { requireAgent: 'true' });
  world.create('web', [80]);
  t.same(shown(world), ['', 'AwaitingAgent']);
  world.setNodes({ a: host(A, []), worker });
  t.same(
    [shown(world), world.message('web')],
    [['', 'AwaitingAgent'], `the agent of Node worker has not reported; left out ${A}`],
  );
  world.setNodes({ a: host(A, []), worker: { ...worker, notReadyFor: 1 } });
  t.same(shown(world), [A, 'Published']);
  world.setNodes({ a: { external: [A] }, b: { external: [B] } });
  t.same(shown(world), [A, 'AwaitingAgent'], 'what is published stays');
});

table(
  t,
  'a Node that last reported IPVS, and has been down for so many seconds',
  (notReadyFor) => {
    const world = worldOf({ a: host(A, []), old: { notReadyFor, report: { ipvs: true } } });
    world.create('web', [80]);
    return shown(world)[1];
  },
  [
    [600, 'ProxyModeIPVS'],
    [10 * 86_400, 'Published'],
  ],
);
