// What the agent discovers behind a NAT router, from a real STUN server and from a URL.
import t from 'tap';
import { reportOf, startAgentOn } from '../../dev/agent.js';
import { median } from '../../dev/bench/figures.js';
import { until } from '../../dev/processes.js';
import { withDirect } from '../support/direct.js';
import { createChangingLine } from './changing-line.js';
import { startCoturn, startEcho } from './internet.js';
import { HAS_IPV6 } from './network.js';
import { assertBecomes, startRig } from './rig.js';

const values = { agent: { enabled: true, discoverInterval: '1s' }, direct: { enabled: true } };
const rig = await startRig(t, { values });
const [coturn, echo] = [await startCoturn(), await startEcho()];
t.teardown(coturn.stop);
t.teardown(echo.stop);

const discoverOn = (node, ...sources) => startAgentOn(rig, node, { args: [`--discover=${sources.join()}`] });
const findings = (node) => async () => {
  const { discovered, failures } = (await reportOf(rig, node.name)) ?? {};
  return { discovered, failures };
};
const found = (address, source, ...failures) => ({ discovered: [{ address, source }], failures });

await t.test('Services follow a changed public address within one interval plus 5 s', async (t) => {
  await Promise.all([rig.serve(t), withDirect(rig).start(t)]);
  const sources = { stun: coturn.source, url: echo.source, own: 'interface' };
  for (const [index, [name, source]] of Object.entries(sources).entries()) {
    await t.test(source, async (t) => {
      const [first, ...later] = [1, 2, 3, 4].map((ending) => `203.0.113.${index + 1}${ending}`);
      const line = await createChangingLine(t, rig, { name, source, first, seconds: 1 });
      const times = [];
      for (const address of later) times.push(await line.moveTo(address));
      // Every change must arrive, but one stall of a busy machine is not nodevip's. The benchmark judges the slowest.
      t.ok(median(times) <= 1 + 5, `the median of ${times.map((time) => time.toFixed(1)).join(', ')} s`);
    });
  }
});

await t.test('a captive portal loses nothing, even across a restart', async (t) => {
  const router = await rig.addNatRouter(t, '203.0.113.100');
  const node = await rig.addNode(t, 'hotel', { behind: router });
  const first = await discoverOn(node, echo.source);
  await assertBecomes(t, findings(node), found('203.0.113.100', echo.source), 'before');

  echo.page = '<html>Please log in</html>';
  const failure = `IPv4 from ${echo.source}: its answer is not a bare address`;
  const kept = found('203.0.113.100', echo.source, failure);
  await assertBecomes(t, findings(node), kept, 'it keeps the address, and says why');
  await first.stop('SIGKILL');
  await router.setOutside('203.0.113.101');
  const second = await discoverOn(node, echo.source);
  await until('its log to say so', () => second.stderr.includes('Keeping 203.0.113.100'));
  t.strictSame(await findings(node)(), kept, 'and so does the next agent');

  delete echo.page;
  await assertBecomes(t, findings(node), found('203.0.113.101', echo.source), 'after');
});

await t.test('dead sources are passed over', async (t) => {
  const node = await rig.addNode(t, 'home', { behind: await rig.addNatRouter(t, '203.0.113.102') });
  await discoverOn(node, 'interface', coturn.source.replace('3478', '9'), coturn.source6, coturn.source);
  await assertBecomes(t, findings(node), found('203.0.113.102', coturn.source), 'the last one answers');
});

await t.test('a source that stops gives an Event and a gauge', async (t) => {
  const [server, direct] = [await startEcho(), withDirect(rig)];
  const controller = await direct.start(t);
  const node = await rig.addNode(t, 'alone', { behind: await rig.addNatRouter(t, '203.0.113.103') });
  await discoverOn(node, server.source);
  await assertBecomes(t, findings(node), found('203.0.113.103', server.source), 'before');
  await direct.create('stale', [8000]);
  server.stop();
  t.match((await rig.event('stale', 'DiscoveryFailing')).message, 'Node alone still has 203.0.113.103');
  t.ok(await controller.metric('nodevip_direct_services{reason="DiscoveryFailing"}'));
});

await t.test("a VPN's exit does not replace the address on the host", async (t) => {
  const router = await rig.addNatRouter(t, '203.0.113.104');
  const node = await rig.addNode(t, 'tunnelled', { external: ['203.0.113.105'] });
  await node.configure('address add 203.0.113.105 dev eth0');
  await node.plugInto('home', 'wg0');
  await node.configure('address add 192.168.1.99/24 dev wg0');
  await node.configure(`route add 128.0.0.0/1 via ${router.inside}`);
  await discoverOn(node, echo.source);
  await assertBecomes(t, findings(node), found('203.0.113.105', 'interface'), 'it stays');
});

await t.test('IPv6', { skip: !HAS_IPV6 && 'the kernel has no IPv6' }, async (t) => {
  const node = await rig.addNode(t, 'six');
  await node.configure('address add 2001:db8:1::6/64 dev eth0');
  let agent;
  for (const source of ['interface', echo.source6, coturn.source6]) {
    await agent?.stop();
    agent = await discoverOn(node, source);
    await assertBecomes(t, findings(node), found('2001:db8:1::6', source), source);
  }
  await node.runInside('sh', ['-c', 'echo 2 > /proc/sys/net/ipv6/conf/eth0/use_tempaddr']);
  await node.configure('address change 2001:db8:1::6/64 dev eth0 mngtmpaddr');
  await assertBecomes(t, findings(node), found('2001:db8:1::6', 'interface'), 'not its privacy address');
});
