// A client on the internet reaches Services through a real home router, once by NAT-PMP and once by UPnP alone.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { reportOf, startAgentOn } from '../../dev/agent.js';
import { kubeconfigFor } from '../../dev/install.js';
import { servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { conditionOf, ingressOf, withDirect } from '../support/direct.js';
import { whoAnswers } from './client.js';
import { createHome, HOME_VALUES } from './home.js';
import { publicAddress, startHomeRouter } from './miniupnpd.js';
import { OUTSIDE } from './network.js';
import { assertBecomes, startRig } from './rig.js';

const rig = await startRig(t, { values: HOME_VALUES });
const direct = withDirect(rig);
let controller = await direct.start(t);
const rules = ['deny 25 0.0.0.0/0 0-65535'];
const homes = [
  await createHome(t, rig, { name: 'pmp', protocol: 'NAT-PMP', ending: 10, rules }),
  await createHome(t, rig, { name: 'upnp', protocol: 'UPnP', ending: 20, rules, proxy: 'iptables' }),
];

/** Side by side, since most of the time goes in waiting for leases. */
function inEachHome(name, run) {
  return t.test(name, { jobs: homes.length }, async (t) => {
    await Promise.all(homes.map((home) => t.test(home.router.protocol, (t) => run(t, home))));
  });
}

const to = (node, ...ports) => ports.map((port) => `${port} ${node.address}:${parseInt(port)}`).sort();
const webAt = (node) => to(node, '80/TCP', '53/UDP');
const forwardsBecome = (t, { router }, expected, message) =>
  assertBecomes(t, router.forwards, expected, message);

async function notForwarded(name, words) {
  const message = async () => {
    const { reason, message } = conditionOf(await rig.service(name));
    assert.ok(reason === 'NotForwarded' && words.test(message), `it says ${reason}: ${message}`);
    return message;
  };
  return until(`${name} to say ${words}`, message);
}

/** A connection from outside every 100 ms. Gives the function that stops them, which tells who answered. */
function keepAsking({ router }) {
  const answers = [];
  const timer = setInterval(() => answers.push(whoAnswers(router.outside, 80, { timeoutMs: 5000 })), 100);
  return async () => {
    clearInterval(timer);
    return [...new Set(await Promise.all(answers))];
  };
}

await inEachHome('a client outside is answered, and keeps its address', async (t, home) => {
  const [first] = home.nodes;
  const answer = { name: first.pod.name, client: OUTSIDE };
  t.strictSame(await home.answeredBy(first), [answer, answer], 'over TCP and UDP');
  await forwardsBecome(t, home, webAt(first), 'nothing else is open');
  t.match((await rig.event(home.name, 'Forwarded')).message, `80/TCP,53/UDP to Node ${first.name}`);
  t.equal((await reportOf(rig, first.name)).forwards.protocol, home.router.protocol);
});

await inEachHome('the forward follows the pod, and moves for no less', async (t, home) => {
  const [first, second] = home.nodes;
  await home.runOn([second]);
  await home.answeredBy(second);
  await home.runOn([first, second]);
  await until('the first to serve too', async () => (await whoAnswers(first.address, 80)) === first.pod.name);
  await controller.idle();
  await forwardsBecome(t, home, webAt(second), 'it stays when the first has a pod again');
});

await inEachHome('what cannot be forwarded says so, and takes no other port', async (t, home) => {
  const { name, router, nodes } = home;
  const [first, second] = nodes;
  const neighbour = await router.addNeighbour(t, 8443);
  await home.publish(`${name}-mail`, [25], { on: [first] });
  await home.publish(`${name}-taken`, [8443], { on: [first] });
  await home.publish(`${name}-private`, [81], { annotations: { 'nodevip.io/addresses': 'private' } });
  await home.publish(`${name}-silent`, [82], { annotations: { 'nodevip.io/forward': null } });

  const byHand = (port) => `forward ${port}/TCP by hand to ${first.address} (Node ${first.name})`;
  t.match(await notForwarded(`${name}-mail`, /not (allowed|authorized)/), byHand(25));
  t.match(await notForwarded(`${name}-taken`, /taken|another forward/), byHand(8443));
  t.ok(await notForwarded(`${name}-private`, /private/));
  const theirs = to(neighbour, '8443/TCP');
  await forwardsBecome(t, home, [...webAt(second), ...theirs].sort(), "the neighbour's forward is untouched");
  t.equal(await whoAnswers(router.outside, 8443), neighbour.name);

  await neighbour.release();
  await until(
    'the port to pass to us',
    async () => (await whoAnswers(router.outside, 8443)) === first.pod.name,
  );
  const isAmiss = async () => conditionOf(await rig.service(`${name}-taken`)).reason === 'NotForwarded';
  await assertBecomes(t, isAmiss, false, 'once it is free, it is taken');

  await rig.patch(`${name}-taken`, { metadata: { annotations: { 'nodevip.io/addresses': 'private' } } });
  await forwardsBecome(t, home, webAt(second), 'and closed when the Service turns private');
  for (const each of ['mail', 'taken', 'private', 'silent'])
    await rig.api.delete(servicePath(`${name}-${each}`));
});

await t.test(
  "no request is lost to an agent's restart, nor to an outage of direct and the API server",
  async (t) => {
    const expiries = () =>
      homes.map(({ router }) => router.log().match(/because it has expired/g)?.length ?? 0);
    const [before, stops] = [expiries(), homes.map(keepAsking)];
    const holders = homes.map(({ nodes }) => nodes[1]);
    const longerThanALease = () => sleep(11_000);

    await Promise.all(holders.map(({ agent }) => agent.stop()));
    await longerThanALease();
    for (const node of holders) await node.startAgent();
    await until('the agents to renew', async () =>
      holders.every(({ agent }) => agent.stderr.includes('Forwarded')),
    );

    await controller.stop('SIGKILL');
    await rig.apiserver.stop('SIGKILL');
    await longerThanALease();
    await rig.startApiServer();
    controller = await direct.start(t.parent);
    await controller.idle();

    const answered = await Promise.all(stops.map((stop) => stop()));
    t.strictSame(
      answered,
      holders.map(({ pod }) => [pod.name]),
    );
    t.strictSame(expiries(), before, 'no lease ran out');
  },
);

await inEachHome('a router that restarts with another address gets its forwards back', async (t, home) => {
  const { name, router, nodes } = home;
  await router.stop();
  await router.setOutside(publicAddress(11 + 10 * homes.indexOf(home)));
  await router.start();
  await home.answeredBy(nodes[1]);
  const published = async () => ingressOf(await rig.service(name)).filter((text) => text.startsWith('44.'));
  await assertBecomes(t, published, [router.outside], 'the status has the new address');
  await forwardsBecome(t, home, webAt(nodes[1]), 'to the same Node');
});

await inEachHome("a dead node's ports go to the other", async (t, home) => {
  const [first, second] = home.nodes;
  await home.kill(second);
  await home.answeredBy(first);
  await forwardsBecome(t, home, webAt(first), 'with no other port left open');
});

await inEachHome('a deleted Service closes its port, and a silent router is named', async (t, home) => {
  const { name, router, nodes } = home;
  await home.publish(`${name}-brief`, [83]);
  await until('its port to open', () => whoAnswers(router.outside, 83));
  await rig.api.delete(servicePath(`${name}-brief`));
  await until('the agent to close it', () => /83\/TCP.*Closed the forward/.test(nodes[0].agent.stderr));
  await forwardsBecome(t, home, webAt(nodes[0]), 'the others stay');

  await router.stop();
  t.match(await notForwarded(name, /UPnP: no answer; NAT-PMP: no answer/), `by hand to ${nodes[0].address}`);
  await router.start();
  await home.answeredBy(nodes[0]);
});

await t.test('--cleanup closes every port', async (t) => {
  await controller.stop();
  const env = { KUBECONFIG: await kubeconfigFor(rig, 'nodevip-direct') };
  t.match(await rig.nodevip(['direct', '--cleanup'], { env }), { code: 0, stdout: /^Node pmp-a: removed/m });
  for (const home of homes) await forwardsBecome(t, home, [], home.name);
});

await t.test('with forwarding and `router` off, the router hears nothing', async (t) => {
  const [{ router, nodes }] = homes;
  await nodes[0].agent.stop();
  await rig.api.patch(`/api/v1/nodes/${nodes[0].name}`, {
    metadata: { annotations: { 'forwards.nodevip.io/nodevip': '80/TCP' } },
  });
  const packets = await router.countPackets();
  await nodes[0].startAgent({ env: { NODEVIP_FORWARDING: '', NODEVIP_DISCOVER: '' } });
  await assertBecomes(
    t,
    async () => (await reportOf(rig, nodes[0].name)).discovered,
    [],
    'the agent has reported',
  );
  t.equal(await packets(), 0);
  await nodes[0].agent.stop();
  await nodes[0].startAgent();
  t.ok(await until('a packet', packets), 'whereas with them on, it does');
});

await t.test('behind CGNAT nothing is published, and the Service says why', async (t) => {
  controller = await direct.start(t);
  const router = await startHomeRouter(t, rig, { outside: '100.64.0.9', protocol: 'UPnP' });
  const node = await rig.addNode(t, 'mobile', { behind: router, labels: { home: 'mobile' } });
  await startAgentOn(rig, node);
  const annotations = { 'nodevip.io/node-selector': 'home=mobile', 'nodevip.io/forward': 'true' };
  await direct.create('mobile', [80], { metadata: { annotations } });
  t.ok(await notForwarded('mobile', /no connection can come in/));
  t.strictSame(ingressOf(await rig.service('mobile')), [node.address]);
});
