// For each kind of network: the README's install, then the commands that `status` prints, until traffic arrives.
// Then the path is broken, and `probe` must name the cause.
import { once } from 'node:events';
import { createServer } from 'node:net';
import t from 'tap';
import { reportOf, startAgentOn } from '../../dev/agent.js';
import { aimWebhook, MANIFESTS } from '../../dev/install.js';
import { NODE_LABEL, servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { portsOf, withDirect } from '../support/direct.js';
import { announce, setK3sArgs, unwrapped } from '../support/reports.js';
import { whoAnswers } from './client.js';
import { publicAddress, startHomeRouter } from './miniupnpd.js';
import { OUTSIDE } from './network.js';
import { commandsUnder, installCommand, newcomerOn } from './newcomer.js';
import { assertBecomes, startRig } from './rig.js';

const [A, NAT, FLOATING] = ['203.0.113.1', publicAddress(100), '203.0.113.50'];
const rig = await startRig(t);
await rig.kubectl(['delete', '--filename', `${MANIFESTS}/nodevip.yaml`]);
const direct = withDirect(rig);
const person = await newcomerOn(rig);

const answers = (t, address, name, port = 80) =>
  assertBecomes(t, () => whoAnswers(address, port), name, `${address}:${port} leads to ${name ?? 'nobody'}`);
const probes = (t, expected, message, args, machine) =>
  assertBecomes(t, () => person.probe(args, machine), expected, message);
const create = (name, ports, { annotations, ...spec } = {}) =>
  rig.create(name, {
    metadata: { labels: null, annotations },
    spec: { selector: { app: name }, ports: portsOf(...ports), ...spec },
  });

/** One Node with no label, and one LoadBalancer with no class and no label. */
async function addWeb(t, name, description) {
  const node = await rig.addNode(t, name, {
    proxy: 'nftables',
    labels: { [NODE_LABEL]: null },
    ...description,
  });
  const pod = await node.addPod('web');
  await create('web', [80]);
  await rig.setEndpoints('web', [pod]);
  t.teardown(async () => {
    await person.type('helm uninstall nodevip -n nodevip-system --ignore-not-found');
    await person.type('kubectl delete services,endpointslices --field-selector metadata.name!=kubernetes');
  });
  return { node, pod };
}

/** No kubelet runs here, so the test starts what Helm has asked for. */
async function install(t, node) {
  const before = await rig.service('web');
  await person.type(installCommand());
  await aimWebhook(rig, rig.webhookPort);
  const webhook = await rig.serve(t);
  let agent = await startAgentOn(rig, node);
  await until('a report', () => reportOf(rig, node.name));
  await until('a leader', () => webhook.metric('nodevip_leader'));
  t.strictSame(await rig.service('web'), before, 'the install changes no Service');

  async function restartAgent() {
    await agent.stop();
    agent = await startAgentOn(rig, node);
  }
  return { webhook, restartAgent };
}

async function followToDirect(t, text, { webhook, restartAgent }) {
  for (const command of commandsUnder('Next:', text)) await person.type(command);
  await Promise.all([webhook.stop(), restartAgent()]);
  return direct.start(t);
}

await t.test('a rented server with k3s, whose public address Kubernetes does not know', async (t) => {
  // In this mode a NodePort answers on every address of the node.
  const { node, pod } = await addWeb(t, 'rented', { proxy: 'iptables' });
  await node.configure(`address add ${A}/32 dev eth0`);
  await setK3sArgs(rig, 'rented');
  await rig.api.patch(`${servicePath('web')}/status?fieldManager=k3s`, {
    status: { loadBalancer: { ingress: [{ ip: node.address }] } },
  });
  const running = await install(t, node);

  const text = await person.status();
  t.match(text, /^rented +Ready .* OnInterface/m);
  t.match(unwrapped(text), 'ServiceLB runs on rented; kube-vip was not found; the proxy uses no IPVS');
  t.match(
    unwrapped(text),
    `default/web ${node.address} ${A} BECOMES PUBLIC on 80/TCP; LOSES ${node.address}`,
  );
  t.match(text, /^1\. Turn ServiceLB off/m);
  await setK3sArgs(rig, 'rented', '--disable', 'traefik,servicelb');
  const controller = await followToDirect(t, text, running);
  await direct.shows(t, 'web', [A], 'Published', 'the preview was right');
  await answers(t, A, 'web');
  t.match(await person.type('nodevip status'), /\nRouters and firewalls were not seen.* nodevip probe\n$/);
  t.match(await person.probeText([]), { code: 0, stdout: /answered\n\n1 passed, 0 missed\.\n$/ });

  await t.test('what breaks', async (t) => {
    const firewall = (rule) =>
      node.runInside('nft', [
        `add table inet wall; flush table inet wall; add chain inet wall in { type filter hook prerouting priority raw; }; ${rule}`,
      ]);
    await firewall('add rule inet wall in tcp dport 80 drop');
    await probes(t, [1, `web ${A}:80 silent miss FirewallBlocks`], 'a firewall');
    await probes(t, [0, `web ${A}:80 notChecked OnNode`], 'which the node would not meet', [], node);
    await firewall('');

    await rig.setEndpoints('web', [{ ...pod, ready: false }]);
    await probes(t, [1, `web ${A}:80 refused miss NoEndpoints`], 'no ready pod');
    t.match(await person.status(), /web +NoEndpoints[^]*1 problem found/);
    await rig.setEndpoints('web', [pod]);
    await rig.api.jsonPatch('/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/web-ipv4', [
      { op: 'replace', path: '/ports/0/port', value: 9 },
    ]);
    await probes(t, [1, `web ${A}:80 refused miss PodRefuses`], 'a wrong targetPort');
    await rig.setEndpoints('web', [pod]);

    await rig.patch('web', { spec: { loadBalancerSourceRanges: ['192.0.2.0/24'] } });
    await probes(t, [0, `web ${A}:80 silent notChecked SourceRanges`], 'a client that is not meant');
    await rig.patch('web', { spec: { loadBalancerSourceRanges: null } });

    await create('second', [80]);
    await direct.shows(t, 'second', [], 'PortConflict');
    await probes(t, [1, 'second miss PortConflict'], 'no address', ['second']);
  });

  await t.test('a private Service must not answer on the public address', async (t) => {
    const ports = [{ name: 'db', port: 5432, nodePort: 30_432 }, ...portsOf('53/UDP')];
    await create('db', [], { annotations: { 'nodevip.io/addresses': 'internal' }, ports });
    await rig.setEndpoints('db', [pod]);
    const lines = [
      `db ${node.address}:53 notChecked NotTCP`,
      `db ${node.address}:5432 answered pass`,
      `db ${A}:53 notChecked NotTCP`,
      `db ${A}:5432 refused pass`,
    ];
    await probes(t, [1, ...lines, `db ${A}:30432 answered miss Exposed`], 'its NodePort does', ['db']);
    t.match(await person.status(), /^default +db +Published +by NodePort/m);
    await rig.api.jsonPatch(servicePath('db'), [{ op: 'add', path: '/spec/ports/0/nodePort', value: 0 }]);
    await probes(t, [0, ...lines], 'until that is closed', ['db']);
  });

  await t.test('an uninstall without the cleanup', async (t) => {
    await controller.stop();
    await person.type('helm uninstall nodevip -n nodevip-system');
    await answers(t, A, 'web');
    const after = await person.status();
    t.match(after, /Start with LeftPublished/);
    const [first] = after.match(/(?<=^ {4})(helm|kubectl|nodevip) .*/m);
    await person.type(first);
    await answers(t, A, undefined);
    t.notMatch(await person.status(), 'LeftPublished');
  });
});

await t.test('a home, where the cluster knows no public address', async (t) => {
  const router = await startHomeRouter(t, rig, { outside: NAT, protocol: 'NAT-PMP' });
  const { node, pod } = await addWeb(t, 'home', { behind: router });
  const other = await rig.addNode(t, 'nas', { behind: router });
  await rig.api.delete('/api/v1/nodes/nas');
  await router.forwardTo(node.address);
  const running = await install(t, node);

  let text = await person.status();
  t.match(text, /^home +Ready .* PrivateOnly/m);
  const ask = commandsUnder('First', text).find((command) => command.startsWith('helm'));
  // This rig aims the webhook by hand, which Helm would report as a conflict.
  await rig.api.delete('/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/nodevip');
  await person.type(ask);
  await aimWebhook(rig, rig.webhookPort);
  await running.restartAgent();
  await until('discovery', async () => (await reportOf(rig, 'home')).discovered.length > 0);

  text = await person.status();
  t.match(text, new RegExp(`^home +Ready .* BehindNAT +${NAT}`, 'm'));
  t.match(unwrapped(text), new RegExp(`default/web <none> \\S*${NAT}\\S* BECOMES PUBLIC`));
  await followToDirect(t, text, running);
  await until('its companion', () => rig.service('web-nodevip'));
  await rig.setEndpoints('web-nodevip', [pod]);
  await answers(t, NAT, 'web');

  const inside = `web ${node.address}:80`;
  const fromOutside = (code, result) => [
    code,
    `web ${NAT}:80 ${result}`,
    `${inside} silent notChecked NoRoute`,
  ];
  await probes(t, fromOutside(0, 'answered pass'), 'traffic arrives');
  await router.forwardTo(other.address);
  await probes(t, fromOutside(1, 'refused miss RouterNotForwarding'), 'a forward to the wrong machine');
  t.match(unwrapped((await person.probeText([])).stdout), `must be forwarded to ${node.address}`);
  await router.forwardTo('192.168.1.99');
  await probes(t, fromOutside(1, 'silent miss RouterNotForwarding'), 'a router that drops it');
  await router.forwardTo(node.address);
  const atHome = [0, `web ${NAT}:80 refused notChecked SameLAN`, `${inside} answered pass`];
  await probes(t, atHome, 'a router with no hairpin is no miss', [], other);

  await rig.patch('web', { metadata: { annotations: { 'nodevip.io/addresses': 'external' } } });
  await probes(t, [1, `web ${NAT}:80 refused miss NatNotServed`], 'the public address alone');
  t.match(await person.status(), /web +NatNotServed/);
});

await t.test('a LAN with no public address', async (t) => {
  const { node } = await addWeb(t, 'lan');
  const running = await install(t, node);
  const text = await person.status();
  t.match(unwrapped(text), `default/web <none> ${node.address} gains addresses`);
  await followToDirect(t, text, running);
  await answers(t, node.address, 'web');
  t.match(await person.status(), /^default +web +Published +no /m);
});

await t.test('floating addresses', async (t) => {
  const { node } = await addWeb(t, 'edge');
  await install(t, node);
  const again = commandsUnder('First', await person.status()).find((command) =>
    command.endsWith('--floating'),
  );
  const [give] = commandsUnder('First', await person.type(`${again} || true`));
  await person.type(give.replace('NODE', 'edge').replace('ADDRESS', FLOATING));
  await until('the agent to look', async () => (await reportOf(rig, 'edge')).checked.includes(FLOATING));

  const text = await person.status('--floating');
  t.match(text, /^edge +Ready .* Floating/m);
  t.match(unwrapped(text), `default/web <none> ${FLOATING} BECOMES PUBLIC`);
  for (const command of commandsUnder('Next:', text)) await person.type(command);
  t.equal(await rig.settlesOn('web', FLOATING), FLOATING);
  await probes(t, [1, `web ${FLOATING}:80 silent miss NotAnnounced`], 'an address that nobody announces');

  // The last step starts kube-vip, which CI cannot build. These are its two acts; test/kube-vip has the real one.
  t.match(text, /^3\. Start kube-vip/m);
  await node.configure(`address add ${FLOATING}/32 dev eth0 valid_lft forever preferred_lft 0`);
  await announce(rig, 'web', FLOATING, { host: 'edge' });
  await answers(t, FLOATING, 'web');
  await probes(t, [0, `web ${FLOATING}:80 answered pass`], 'traffic arrives');
});

await t.test('probe sends no data and keeps to its limit, and no other command connects', async (t) => {
  const seen = { connections: 0, bytes: 0 };
  const ports = [7001, 7002, 7003];
  for (const port of ports) {
    const server = createServer((socket) => {
      socket.on('data', ({ length }) => (seen.bytes += length)).on('close', () => seen.connections++);
    });
    await once(server.listen(port, OUTSIDE), 'listening');
    t.teardown(() => server.close());
  }
  await create('theirs', ports);
  await announce(rig, 'theirs', OUTSIDE);
  await person.status();
  await person.type('nodevip explain theirs');
  t.strictSame(await person.probe(), [0], "another controller's Service is tried only by name");
  const { stdout } = await person.probeText(['theirs', '--max-connections=2']);
  t.match(stdout, /left out 1 port[^]*2 passed, 0 missed, 1 not checked/);
  await assertBecomes(t, () => seen, { connections: 2, bytes: 0 }, 'two connections, and no data');

  await announce(rig, 'theirs', '127.0.0.1');
  t.strictSame(await person.probe(['theirs', '--max-connections=1']), [
    0,
    'theirs 127.0.0.1:7001 notChecked UnusableAddress',
  ]);
});
