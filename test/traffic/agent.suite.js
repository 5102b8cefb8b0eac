// The agent's report, on machines with real interfaces.
import t from 'tap';
import { monitorOf, REPORT, reportOf, startAgentOn } from '../../dev/agent.js';
import { nodevip } from '../../dev/install.js';
import { NODE_LABEL, servicePath, VALUE } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { GATEWAY, GATEWAY_V6, HAS_IPV6 } from './network.js';
import { assertBecomes, startRig } from './rig.js';

const rig = await startRig(t);
const AS_KUBE_VIP = 'valid_lft forever preferred_lft 0';

const pathOf = ({ name }) => `/api/v1/nodes/${name}`;
const field = (node, name) => async () => (await reportOf(rig, node.name))?.[name];
const writesOf = (agent) => agent.stderr.match(/"Reported"/g)?.length ?? 0;
const addTo = (node, address, rest = '', device = 'eth0') =>
  node.configure(`address add ${address} dev ${device} ${rest}`.trim());
/** As the report sorts them. */
const ownWith = (node, ...addresses) => [node.address, ...addresses, node.address6].filter(Boolean);

async function reporting(t, name, { args, ...description } = {}) {
  const node = await rig.addNode(t, name, description);
  const agent = await startAgentOn(rig, node, { args });
  await until('the first report', () => writesOf(agent) > 0);
  return [node, agent];
}

await t.test("it tells the host's addresses from kube-vip's", async (t) => {
  const [node, agent] = await reporting(t, 'plain', { external: ['203.0.113.1'] });
  const empty = {
    v: 1,
    announced: [],
    undecided: [],
    gateways: [GATEWAY, ...(HAS_IPV6 ? [GATEWAY_V6] : [])],
    apiServers: [GATEWAY],
    discovered: [],
    failures: [],
    ipvs: false,
    listening: [],
    uplink: node.address,
  };
  t.strictSame(await reportOf(rig, 'plain'), { ...empty, own: ownWith(node), checked: ['203.0.113.1'] });
  t.equal((await node.runInside('ss', ['-Hltun'])).stdout, '', 'it opens no port');

  const byHand = {
    [VALUE]: '203.0.113.2,203.0.113.3,203.0.113.7,2001:db8:1::2',
    'kube-vip.io/vipHost': 'plain',
  };
  await rig.create('by-hand', { metadata: { labels: null, annotations: byHand } });
  t.teardown(() => rig.api.delete(servicePath('by-hand')));
  await node.configure('link add br0 type bridge');
  await addTo(node, '203.0.113.1/32');
  await addTo(node, '203.0.113.2/32', AS_KUBE_VIP);
  await addTo(node, '203.0.113.3/32', `scope host ${AS_KUBE_VIP}`, 'lo');
  await addTo(node, '203.0.113.4/32', 'valid_lft 600 preferred_lft 0');
  await addTo(node, '203.0.113.5/25', AS_KUBE_VIP);
  await addTo(node, '203.0.113.6/24', '', 'br0');
  const own = ownWith(node, '203.0.113.1', '203.0.113.4', '203.0.113.5', '203.0.113.6');
  await assertBecomes(
    t,
    field(node, 'own'),
    own,
    'a /32, an expiring lease, a mark that no Service asked for, and a bridge that is down',
  );
  t.strictSame(await field(node, 'announced')(), ['203.0.113.2', '203.0.113.3']);

  await node.configure('address delete 203.0.113.2/32 dev eth0');
  if (HAS_IPV6) await addTo(node, '2001:db8:1::2/128', AS_KUBE_VIP);
  const announced = ['203.0.113.3', ...(HAS_IPV6 ? ['2001:db8:1::2'] : [])];
  await assertBecomes(t, field(node, 'announced'), announced, 'it follows kube-vip');

  await node.describe({ internal: ['203.0.113.3'], external: ['203.0.113.9'] });
  await assertBecomes(t, field(node, 'checked'), ['203.0.113.9'], 'it follows its Node');
  t.strictSame(await field(node, 'announced')(), announced, "kube-vip's stays so as an InternalIP");

  t.equal(await agent.stop(), 0, 'SIGTERM ends it');
  await node.configure('address flush dev eth0 deprecated');
  await node.configure('address flush dev lo deprecated');
  await addTo(node, '203.0.113.7/25');
  await startAgentOn(rig, node, { args: ['--vip-subnet=25,128'] });
  await assertBecomes(t, field(node, 'announced'), ['203.0.113.7'], 'no mark, with --vip-subnet');
});

await t.test("a lifetime as on 32 bits is kube-vip's too", async (t) => {
  const annotations = { [VALUE]: '203.0.113.2', 'kube-vip.io/vipHost': 'arm' };
  await rig.create('by-hand', { metadata: { labels: null, annotations } });
  t.teardown(() => rig.api.delete(servicePath('by-hand')));
  const node = await rig.addNode(t, 'arm');
  await addTo(node, '203.0.113.2/32', `valid_lft ${2 ** 31 - 1} preferred_lft 0`);
  await startAgentOn(rig, node);
  await assertBecomes(t, field(node, 'announced'), ['203.0.113.2'], 'announced');
});

await t.test("the default gateway and the API server's address are left out", async (t) => {
  const [API, ROUTER, FREE] = ['10.0.0.200', '10.0.0.201', '10.0.0.202'];
  const balancer = await rig.addNode(t, 'balancer', { notReadyFor: 60 });
  await addTo(balancer, `${API}/24`);
  const node = await rig.addNode(t, 'needy');
  await node.configure(`route replace default via ${ROUTER}`);
  // As the kubelet and a VIP in front of the control plane.
  const server = balancer.startInside(process.execPath, [
    '-e',
    'net.createServer(() => {}).listen(6443, () => console.log("up"))',
  ]);
  await until('the balancer', () => server.stdout);
  const kubelet = node.startInside(process.execPath, [
    '-e',
    `net.connect(6443, "${API}", () => console.log("up"))`,
  ]);
  await until('the connection', () => kubelet.stdout);
  await startAgentOn(rig, node);
  await rig.serve(t);
  const extras = { metadata: { annotations: { 'nodevip.io/extra-ips': [API, ROUTER, FREE].join() } } };
  await rig.webhookGives(FREE, extras);
  const said = (await rig.dryRun(extras)).warnings.join();
  t.match(said, new RegExp(`${API}[^;]*Node needy reaches the API server there`));
  t.match(said, new RegExp(`${ROUTER}[^;]*it is the default gateway of Node needy`));
});

await t.test("no address on an interface enters kube-vip's lists", async (t) => {
  const [FLOATING, OWN, SPARE, MOVED_TO, UNSELECTED] = [10, 20, 30, 40, 50].map((n) => `203.0.113.${n}`);
  const [, firstAgent] = await reporting(t, 'first', { external: [FLOATING] });
  await rig.serve(t);
  await rig.webhookGives(FLOATING);
  await rig.create('web');
  const stored = await rig.service('web');
  const extra = (address) => ({ metadata: { annotations: { 'nodevip.io/extra-ips': address } } });
  /** Waits until the webhook gives this reason for leaving the address out. */
  async function assertLeftOut(address, why, patch, message) {
    const read = async () => {
      const { value, warnings } = await rig.dryRun(patch);
      return [value, warnings.some((warning) => warning.includes(address) && warning.includes(why))];
    };
    await assertBecomes(t, read, [FLOATING, true], message);
  }
  const [WAITS, FOUND] = ['no agent has reported', 'on an interface'];

  const late = await rig.addNode(t, 'late', { external: [OWN] });
  for (const address of [OWN, SPARE]) await addTo(late, address);
  await assertLeftOut(OWN, WAITS, {}, 'a new Node whose agent is late');
  await assertLeftOut(OWN, WAITS, extra(OWN), 'nor as an extra IP meanwhile');
  await assertLeftOut(SPARE, WAITS, extra(SPARE), 'nor one that no Node names');
  const lateAgent = await startAgentOn(rig, late);
  await assertLeftOut(OWN, FOUND, {}, 'once its agent has looked');
  await assertLeftOut(SPARE, FOUND, extra(SPARE), 'an extra IP that no Node names');
  await assertLeftOut(SPARE, FOUND, { metadata: { labels: { zlanip: SPARE } } }, 'a gateway');

  await lateAgent.stop('SIGKILL');
  await addTo(late, MOVED_TO);
  await rig.setExternalIps('late', MOVED_TO);
  await assertLeftOut(MOVED_TO, 'has not yet looked', {}, 'a new address while the agent is down');
  await assertLeftOut(SPARE, FOUND, extra(SPARE), 'whose last report still guards');

  const labels = { [NODE_LABEL]: null };
  await addTo(await rig.addNode(t, 'unselected', { external: [UNSELECTED], labels }), UNSELECTED);
  await assertLeftOut(UNSELECTED, WAITS, extra(UNSELECTED), 'the address of a Node that is not selected');

  await firstAgent.stop();
  await rig.api.patch('/api/v1/nodes/first', { metadata: { annotations: { [REPORT]: null } } });
  await rig.webhookGives(undefined);
  t.strictSame(await rig.service('web'), stored, 'the Service was never written, and keeps what it lists');

  await rig.setExternalIps('late', '203.0.113.60');
  await startAgentOn(rig, late);
  const both = `${FLOATING},203.0.113.60`;
  t.equal(await rig.settlesOn('web', both), both, 'an address on no interface is listed');
});

await t.test('pods, heartbeats and a restart cause no write', async (t) => {
  const [node, agent] = await reporting(t, 'busy');
  await rig.api.patch(pathOf(node), { spec: { podCIDRs: ['10.245.0.0/24'] } });
  const pod = await node.addPod('pod');
  for (const [index, bridge] of ['cni0', 'docker0', 'br-0123456789ab', 'unknown'].entries()) {
    await node.configure(`link add ${bridge} up type bridge`);
    await addTo(node, `10.${248 - index}.0.1/24`, '', bridge);
  }
  await pod.remove();
  await rig.api.patch(`${pathOf(node)}/status`, {
    status: { conditions: [{ type: 'Ready', status: 'False' }] },
  });
  await addTo(node, '203.0.113.1/32');
  await assertBecomes(t, field(node, 'own'), ownWith(node, '203.0.113.1'), 'a real change follows them');
  await agent.stop();
  t.equal(writesOf(agent), 2, 'and is the only write after the first');

  const next = await startAgentOn(rig, node, { args: ['--ops-listen=:8080'] });
  await until('it to be ready', async () => (await fetch(`http://${node.address}:8080/readyz`)).ok);
  t.equal(writesOf(next), 0, 'the next agent finds its report');

  await rig.api.patch(pathOf(node), {
    metadata: { annotations: { 'nodevip.io/external-ips': ' 10.247.0.1,\r\n' } },
  });
  await assertBecomes(t, field(node, 'checked'), ['10.247.0.1'], "it looks for a person's address");
  t.ok((await field(node, 'own')()).includes('10.247.0.1'), "and finds it even on a container's bridge");
});

await t.test('it reports IPVS, but not the addresses that IPVS binds', async (t) => {
  const [node] = await reporting(t, 'ipvs', { external: ['203.0.113.1'] });
  await node.configure('link add kube-ipvs0 type bridge');
  await addTo(node, '203.0.113.1/32', '', 'kube-ipvs0');
  await addTo(node, '203.0.113.2/32');
  await assertBecomes(t, field(node, 'own'), ownWith(node, '203.0.113.2'), 'own');
  t.equal(await field(node, 'ipvs')(), true);
});

await t.test('the report comes back, whatever happens to it', async (t) => {
  const [node, agent] = await reporting(t, 'hardy');
  for (const text of [null, 'not JSON']) {
    await rig.api.patch(pathOf(node), { metadata: { annotations: { [REPORT]: text } } });
    const read = () => field(node, 'own')().catch(() => 'unreadable');
    await assertBecomes(t, read, ownWith(node), `after it is set to ${text}`);
  }
  await rig.api.delete(pathOf(node));
  await until('it to say so', () => agent.stderr.includes('There is no Node hardy'));
  await node.describe();
  await assertBecomes(t, field(node, 'own'), ownWith(node), 'on a Node that has registered anew');

  process.kill((await monitorOf(agent)).pid, 'SIGKILL');
  await addTo(node, '203.0.113.1/32');
  await assertBecomes(t, field(node, 'own'), ownWith(node, '203.0.113.1'), 'after its monitor has died');

  await rig.apiserver.stop('SIGKILL');
  await node.configure('address delete 203.0.113.1/32 dev eth0');
  await until('it to say so', () => agent.stderr.includes('Cannot report. Cannot reach the API server'));
  await rig.startApiServer();
  await assertBecomes(t, field(node, 'own'), ownWith(node), 'after an outage of the API server');
});

await t.test('it backs off from a rival, and still reports a change at once', async (t) => {
  const [node, agent] = await reporting(t, 'contested');
  const theirs = '{"v":1,"own":[]}';
  await until('it to give way', async () => {
    await rig.api.patch(pathOf(node), { metadata: { annotations: { [REPORT]: theirs } } });
    return agent.stderr.includes(`keeps overwriting ${REPORT}`);
  });
  t.equal(writesOf(agent), 4, 'the first report, and three repairs');
  await addTo(node, '203.0.113.1/24');
  await assertBecomes(t, field(node, 'own'), ownWith(node, '203.0.113.1'), 'a change');
});

await t.test('without iproute2 it stops, and says so', async (t) => {
  const env = { KUBECONFIG: rig.kubeconfig, PATH: '/nowhere' };
  t.match(await nodevip(['agent', '--node-name=x'], { env }), {
    code: 1,
    stderr: /with iproute2 on the PATH/,
  });
});
