// `nodevip direct` under its own ServiceAccount, with requests through the real kube-proxy.
import t from 'tap';
import { startAgentOn } from '../../dev/agent.js';
import { servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { conditionOf, portsOf, withDirect } from '../support/direct.js';
import { ask, whoAnswers } from './client.js';
import { startCoturn } from './internet.js';
import { HAS_IPV6, OTHER_CLIENT, OUTSIDE } from './network.js';
import { assertBecomes, startRig } from './rig.js';
import { keepAsking } from './direct-client.js';

const rig = await startRig(t, {
  values: {
    // Node b changes more often than damping allows.
    settings: { flapLimit: 0 },
    direct: { enabled: true, claimClassless: true },
    agent: { enabled: true, discoverInterval: '1s' },
  },
});
const coturn = await startCoturn();
t.teardown(coturn.stop);
const direct = withDirect(rig);
await direct.start(t);

const [A, A6, B, MOVED, NAT] = [
  '203.0.113.1',
  '2001:db8:1::1',
  '203.0.113.2',
  '203.0.113.22',
  '203.0.113.100',
];
const REDIALLED = '203.0.113.101';
const PAUSED = { metadata: { annotations: { 'nodevip.io/paused': 'true' } } };
const onNode = (name) => ({ metadata: { annotations: { 'nodevip.io/node-selector': `node=${name}` } } });

const answers = (t, address, port, name, options) =>
  assertBecomes(
    t,
    () => whoAnswers(address, port, options),
    name,
    `${options?.protocol ?? 'TCP'} to ${address}, port ${port}: ${name ?? 'nobody'}`,
  );

async function serve(name, ports, pods, patch) {
  await direct.create(name, ports, patch);
  await rig.setEndpoints(name, pods);
}

async function onInterfaces(t, { podA }) {
  await serve('dns', [53, '53/UDP'], [podA], { spec: { ipFamilyPolicy: 'PreferDualStack' } });
  t.comment(HAS_IPV6 ? 'With IPv6' : 'This kernel has no IPv6');
  for (const address of HAS_IPV6 ? [A, B, A6] : [A, B])
    for (const protocol of ['TCP', 'UDP']) await answers(t, address, 53, 'pod-a', { protocol });
  await rig.patch('dns', { spec: { loadBalancerSourceRanges: [`${OTHER_CLIENT}/32`] } });
  await answers(t, A, 53, undefined);
  await answers(t, A, 53, 'pod-a', { from: OTHER_CLIENT });
}

async function behindNat(t, { podA, proxy }) {
  const router = await rig.addNatRouter(t, NAT);
  const home = await rig.addNode(t, 'home', {
    proxy,
    behind: router,
    external: [NAT],
    labels: { node: 'home' },
    // Nobody has looked for its public address yet.
    report: { checked: [] },
  });
  await router.forwardTo(home.address);
  await serve('web', [80, '80/UDP'], [podA], onNode('home'));
  await direct.shows(t, 'web', [NAT], 'Published');
  await rig.patch('web', { metadata: { annotations: { 'nodevip.io/addresses': 'both' } } });
  await direct.shows(t, 'web', [NAT, home.address], 'Published');
  for (const protocol of ['TCP', 'UDP']) await answers(t, NAT, 80, 'pod-a', { protocol });

  // As the README installs it: Kubernetes knows no public address, and nobody says that there is NAT.
  await home.describe({ labels: { node: 'home' }, report: {} });
  await rig.patch('web', { metadata: { annotations: { 'nodevip.io/addresses': null } } });
  await direct.shows(t, 'web', [home.address], 'Published');
  await startAgentOn(rig, home, { args: [`--discover=${coturn.source}`] });
  await direct.shows(
    t,
    'web',
    [NAT, home.address],
    'PrivateAddressListed',
    'the agent finds the public address',
  );
  await router.setOutside(REDIALLED);
  await direct.shows(t, 'web', [REDIALLED, home.address], 'PrivateAddressListed', 'and follows it');
  await answers(t, REDIALLED, 80, 'pod-a');
}

/** The steps of docs/direct.md. */
async function fromExternalIps(t, { podA }) {
  const legacy = { type: 'ClusterIP', loadBalancerClass: null, externalIPs: [A] };
  await serve('web', [80], [podA], { spec: legacy });
  await answers(t, A, 80, 'pod-a');
  const stop = keepAsking(A, 80);
  await rig.patch('web', { spec: { type: 'LoadBalancer', loadBalancerClass: 'nodevip.io/direct' } });
  await direct.shows(t, 'web', [A, B], 'Published');
  await rig.patch('web', { spec: { externalIPs: null } });
  // Once this answers, kube-proxy has acted on all that came before.
  await serve('last', [82], [podA]);
  await answers(t, A, 82, 'pod-a');
  t.strictSame((await stop()).names, ['pod-a'], 'every request was answered');
}

async function localPolicy(t, { podA, podB }) {
  await serve('web', [80], [podA], { spec: { externalTrafficPolicy: 'Local' } });
  await direct.shows(t, 'web', [A], 'Published');
  await assertBecomes(
    t,
    () => ask(A, 80),
    { name: 'pod-a', client: OUTSIDE },
    "the pod sees the client's address",
  );
  await rig.setEndpoints('web', [podA, podB]);
  await answers(t, B, 80, 'pod-b');
  const stop = keepAsking(B, 80);
  await rig.setEndpoints('web', [{ ...podA, ready: false }, podB]);
  await direct.shows(t, 'web', [B], 'Published');
  await answers(t, A, 80, undefined);
  t.strictSame((await stop()).names, ['pod-b']);
}

async function changedAddress(t, { b, podA }) {
  await serve('web', [80], [podA]);
  for (const address of [A, B]) await answers(t, address, 80, 'pod-a');
  const stop = keepAsking(A, 80);
  await b.configure(`address add ${MOVED} dev eth0`);
  await b.describe({ external: [MOVED] });
  await answers(t, MOVED, 80, 'pod-a');
  await answers(t, B, 80, undefined);

  await b.describe({ external: [MOVED], notReadyFor: 0 });
  await direct.shows(t, 'web', [A], 'Published');
  await answers(t, MOVED, 80, undefined);
  await b.describe({ external: [B] });
  await answers(t, B, 80, 'pod-a');
  t.strictSame((await stop()).names, ['pod-a'], 'every request to the other address was answered');
}

async function clash(t, { podA, podB }) {
  await serve('first', [80], [podA], onNode('a'));
  await answers(t, A, 80, 'pod-a');
  const stop = keepAsking(A, 80);
  await serve('second', [80], [podB]);
  await direct.shows(t, 'second', [B], 'PortConflict');
  await answers(t, B, 80, 'pod-b');
  t.strictSame((await stop()).names, ['pod-a'], 'the first kept every request');

  await serve('paused', [81], [podB]);
  await direct.shows(t, 'paused', [A, B], 'Published');
  await rig.patch('paused', { ...PAUSED, spec: { ports: portsOf(80) } });
  await direct.shows(t, 'paused', [], 'PortConflict', 'a pause is no way onto the port');
  await answers(t, A, 80, 'pod-a');

  await rig.api.delete(servicePath('first'));
  await answers(t, A, 80, 'pod-b');
}

async function hostPort(t, { podA }) {
  const stop = keepAsking(A, 22);
  const toSsh = { spec: { ports: portsOf(22) } };
  await serve('ssh', [22], [podA]);
  await direct.create('no-endpoints', [22]);
  await serve('web', [80], [podA]);
  await serve('classless', [81], [podA], { spec: { loadBalancerClass: null } });
  for (const port of [80, 81]) await answers(t, A, port, 'pod-a');
  await t.rejects(rig.patch('web', toSsh), /22\/TCP is reserved/);
  await t.rejects(rig.patch('classless', toSsh), /22\/TCP is reserved/);
  await rig.patch('classless', PAUSED);
  await t.rejects(rig.patch('classless', toSsh), /22\/TCP is reserved/, 'while paused');
  const optedIn = { metadata: { labels: { enablezlan: 'true' } } };
  await t.rejects(rig.patch('classless', { ...toSsh, ...optedIn }), /22\/TCP is reserved/, 'while leaving');

  await rig.patch('web', { spec: { ...toSsh.spec, type: 'ClusterIP' } });
  await rig.patch('web', { spec: { type: 'LoadBalancer', loadBalancerClass: 'nodevip.io/direct' } });
  for (const name of ['ssh', 'no-endpoints', 'web']) await direct.shows(t, name, [], 'HostPortInUse');
  // Once this answers, kube-proxy has acted on all that came before.
  await serve('last', [82], [podA]);
  await answers(t, A, 82, 'pod-a');
  t.strictSame((await stop()).names, ['a'], 'the host answered every request');
}

async function otherHostPorts(t, { podA }) {
  const [stopSsh, stopMail] = [keepAsking(A, 2222), keepAsking(A, 25)];
  await serve('git', [2222], [podA]);
  const git = await direct.shows(t, 'git', [B], 'HostPortInUse');
  t.match(conditionOf(git).message, 'port 2222/TCP is in use on Node a');
  await answers(t, B, 2222, 'pod-a');
  for (const port of [32_400, '51820/UDP']) await serve(`free-${parseInt(port)}`, [port], [podA]);
  await answers(t, A, 32_400, 'pod-a');
  await answers(t, A, 51_820, 'pod-a', { protocol: 'UDP' });
  t.strictSame([(await stopSsh()).names, (await stopMail()).names], [['a'], ['a']]);

  await rig.patch('free-32400', { ...PAUSED, spec: { ports: portsOf(32_400, 25) } });
  await direct.shows(t, 'free-32400', [B], 'HostPortInUse', 'an edit costs that address');
  await answers(t, A, 25, 'a');
}

async function reboot(t, { b, podA, podB }) {
  await serve('older', [81], [podB]);
  await serve('web', [80], [podA]);
  await answers(t, B, 80, 'pod-a');
  await rig.patch('older', { spec: { ports: portsOf(80) } });
  await direct.shows(t, 'older', [], 'PortConflict');
  await b.describe({ external: [B], notReadyFor: 0 });
  await direct.shows(t, 'web', [A], 'Published');
  await b.describe({ external: [MOVED] });
  await direct.shows(t, 'web', [A, MOVED], 'Published');
  await answers(t, MOVED, 80, 'pod-a');
  await b.describe({ external: [B] });
  await direct.shows(t, 'web', [A, B], 'Published');
}

const CASES = {
  'addresses on the interfaces answer TCP and UDP, within the source ranges': onInterfaces,
  'an address behind NAT answers, also one that the agent discovers': behindNat,
  'a move from spec.externalIPs loses no request': fromExternalIps,
  'policy Local follows the pods': localPolicy,
  'a changed address and a NotReady node disturb no other': changedAddress,
  'a clash of ports, and its end': clash,
  "the host's port 22 answers whatever is done to a Service": hostPort,
  'any port that a host listens on stays its own, and any other is free': otherHostPorts,
  'a node that reboots with a new address comes back to its Service': reboot,
};

for (const proxy of ['iptables', 'nftables']) {
  await t.test(proxy, async (t) => {
    const own = HAS_IPV6 ? [A, A6] : [A];
    const a = await rig.addNode(t, 'a', { proxy, external: own, labels: { node: 'a' } });
    const b = await rig.addNode(t, 'b', { proxy, external: [B] });
    for (const address of own) await a.configure(`address add ${address} dev eth0`);
    await b.configure(`address add ${B} dev eth0`);
    const programs = [a.listen(22), a.listen(25), a.listen(2222), b.listen(22)];
    const [podA, podB] = await Promise.all([a.addPod('pod-a'), b.addPod('pod-b'), ...programs]);
    await Promise.all([a, b].map((node) => startAgentOn(rig, node)));

    for (const [title, run] of Object.entries(CASES)) {
      await t.test(title, (t) => run(t, { proxy, b, podA, podB }));
      for (const { metadata } of (await rig.api.get(servicePath())).items)
        if (metadata.name !== 'kubernetes') await rig.api.delete(servicePath(metadata.name));
      await rig.api.delete('/apis/discovery.k8s.io/v1/namespaces/default/endpointslices');
      // Or a stale rule could answer for the next case.
      for (const address of [A, B]) await until('the rules to go', async () => !(await ask(address, 80)));
    }
  });
}
