// Whose each address is, beside the real kube-vip: in a default install, and when the agent comes after kube-vip.
// OLD_NODEVIP may name the executable of an earlier release, to upgrade from that.
import t from 'tap';
import { reportOf, startAgentOn } from '../../dev/agent.js';
import { servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { asPerson, paste } from '../support/reports.js';
import { whoAnswers } from '../traffic/client.js';
import { assertBecomes, startRig } from '../traffic/rig.js';
import { installKubeVip, ONE_LEADER, SHARED_LEASE } from './kube-vip.js';

const at = (last) => `203.0.113.${last}`;
const rig = await startRig(t);
const startKubeVip = await installKubeVip(rig);
const admin = asPerson(rig);

t.afterEach(async () => {
  await rig.reset();
  // The next test would wait for these to expire.
  for (const namespace of ['default', 'kube-system', 'nodevip-system'])
    await rig.api.delete(`/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`);
});

/** `own` is on its interface, like 203.0.113.1/24. `losses` gives what has been deleted from there since. */
async function addNode(t, name, external, own) {
  const node = await rig.addNode(t, name, { external });
  await node.listen(80);
  if (own) await node.configure(`address add ${own} dev eth0`);
  const monitor = node.startInside('ip', ['-4', 'monitor', 'address']);
  let last = 0;
  node.losses = async () => {
    // Once the monitor shows a new address, it has shown all that came before.
    await until('the monitor', async () => {
      const isSeen = monitor.stdout.includes(`127.1.0.${last}/`);
      await node.configure(`address add 127.1.0.${++last}/32 dev lo`);
      return isSeen;
    });
    return [...monitor.stdout.matchAll(/^Deleted .* inet (\S+)/gm)].map(([, cidr]) => cidr);
  };
  await node.losses();
  return Object.assign(node, { own });
}

async function create(name, annotations = {}) {
  const reply = await rig.create(name, { metadata: { annotations } });
  await rig.setEndpoints(name, [{ address: '10.244.1.5', nodeName: 'node-1' }]);
  return reply;
}

const answers = (addresses) => Promise.all(addresses.map((address) => whoAnswers(address, 80)));
const hostOf = async (name) => (await rig.service(name)).metadata.annotations['kube-vip.io/vipHost'];
const reported = (...nodes) =>
  until('the reports', async () =>
    (await Promise.all(nodes.map(({ name }) => reportOf(rig, name)))).every((report) => report?.undecided),
  );
const findings = async (...reasons) =>
  (await admin.json(['status'])).findings.filter(({ reason }) => reasons.includes(reason));

/** Until kube-vip has served the Service's present list. */
async function served(name, addresses) {
  await until(`${name} to have ${addresses.join()}`, async () => {
    const { ingress = [] } = (await rig.service(name)).status.loadBalancer;
    return String(ingress.map(({ ip }) => ip).toSorted()) === String(addresses.toSorted());
  });
}

/** As the kubelet would: a kube-vip that is stuck may ignore SIGTERM. */
function stop(kubeVip) {
  const gracePeriod = setTimeout(() => kubeVip.stop('SIGKILL'), 10_000);
  return kubeVip.stop().finally(() => clearTimeout(gracePeriod));
}

for (const mode of [ONE_LEADER, SHARED_LEASE]) {
  await t.test(`with default values no node loses a /24 or /32 of its own: ${mode.name}`, async (t) => {
    const nodes = [
      await addNode(t, 'node-1', [at(1), at(101)], `${at(101)}/24`),
      await addNode(t, 'node-2', [at(2), at(102)], `${at(102)}/32`),
      await addNode(t, 'node-3', [], `${at(103)}/32`),
    ];
    const kubeVips = new Map(nodes.map((node) => [node.name, startKubeVip(node, mode.settings)]));
    await rig.serve(t);
    const early = await create('web', { ...mode.annotations, 'nodevip.io/extra-ips': at(103) });
    t.equal(early.value, undefined, 'nothing is listed before the agents report');
    t.match(early.warnings.join(), 'no agent has reported from Node node-1');

    for (const node of nodes) await startAgentOn(rig, node);
    await served('web', [at(1), at(2)]);
    await rig.setExternalIps('node-2', at(4), at(102));
    await served('web', [at(1), at(4)]);
    for (let round = 0; round < 2; round++) {
      const former = await until('a host', () => hostOf('web'));
      await stop(kubeVips.get(former));
      await until('a failover', async () => ![undefined, former].includes(await hostOf('web')));
    }
    const host = await hostOf('web');
    await assertBecomes(t, () => answers([at(1), at(4)]), [host, host], 'the last one announces');
    const announced = async () => (await reportOf(rig, host)).announced;
    await assertBecomes(t, announced, [at(1), at(4)], 'as its agent says');
    t.equal((await create('mail', mode.annotations)).value, `${at(1)},${at(4)}`);
    t.strictSame(await findings('OwnerUndecided', 'UnsafeValue', 'WasOnInterface'), []);
    await served('mail', [at(1), at(4)]);
    for (const name of ['web', 'mail']) await rig.api.delete(servicePath(name));
    await stop(kubeVips.get(host));

    for (const node of nodes) {
      t.notOk((await node.losses()).includes(node.own), `${node.name} never lost ${node.own}`);
      t.strictSame(await answers([node.own.split('/')[0]]), [node.name]);
    }
  });
}

/** An install as it was before the agent was on by default. */
const serveAsBefore = (t, hasAgents = false) =>
  rig.serve(t, { executable: process.env.OLD_NODEVIP, env: { NODEVIP_REQUIRE_AGENT: String(hasAgents) } });

await t.test(
  'an upgrade with floating addresses in use writes no Service, and drops no address',
  async (t) => {
    const FLOATING = [at(1), at(2)];
    const nodes = [await addNode(t, 'node-1', [at(1)]), await addNode(t, 'node-2', [at(2)])];
    const executable = process.env.OLD_NODEVIP;
    const oldAgents = [];
    if (process.env.OLD_AGENTS)
      for (const node of nodes) oldAgents.push(await startAgentOn(rig, node, { executable }));
    const old = await serveAsBefore(t, oldAgents.length > 0);
    await rig.webhookGives(FLOATING.join());
    startKubeVip(nodes[0], ONE_LEADER.settings);
    await create('web');
    await served('web', FLOATING);
    await assertBecomes(t, () => answers(FLOATING), ['node-1', 'node-1'], 'node-1 announces both');
    if (oldAgents.length > 0)
      await until('the old agent', async () => (await reportOf(rig, 'node-1')).announced.length === 2);
    const [before, lostBefore] = [await rig.service('web'), await nodes[0].losses()];

    const done = new AbortController();
    const heard = new Set();
    const asking = (async () => {
      while (!done.signal.aborted) for (const name of await answers(FLOATING)) heard.add(name);
    })();
    t.teardown(() => done.abort());
    await Promise.all([old, ...oldAgents].map((program) => program.stop()));
    const replica = await rig.serve(t);
    const isManaged = async () => (await replica.metric('nodevip_services{reason="Managed"}')) === 1;
    await until('a sweep with no report', isManaged);
    for (const node of nodes) await startAgentOn(rig, node);
    await reported(...nodes);
    t.hasStrict(await reportOf(rig, 'node-1'), { announced: FLOATING, undecided: [at(1)] });
    await t.resolves(rig.webhookGives(FLOATING.join()), 'a new Service gets both');

    const [finding] = await findings('OwnerUndecided');
    t.match(finding, {
      severity: 'problem',
      object: 'Node node-1',
      message: `cannot tell whether ${at(1)} floats`,
    });
    await paste(rig, finding.commands[0]);
    await assertBecomes(
      t,
      async () => (await reportOf(rig, 'node-1')).undecided,
      [],
      'the command settles it',
    );
    t.equal((await rig.nodevip(['sweep'])).code, 0);
    done.abort();
    await asking;
    t.strictSame(await rig.service('web'), before, 'the Service was not written');
    t.strictSame(await nodes[0].losses(), lostBefore, 'no address left the interface');
    t.strictSame([...heard], ['node-1'], 'every request was answered');
  },
);

await t.test(
  "a host's /32 that kube-vip has taken is known by its route, and no write deletes it",
  async (t) => {
    const node = await addNode(t, 'node-1', [at(101)], `${at(101)}/32`);
    const other = await addNode(t, 'node-2', [at(2)]);
    const old = await serveAsBefore(t);
    const listed = [at(2), at(101)];
    await rig.webhookGives(listed.join());
    await create('web');
    startKubeVip(node, ONE_LEADER.settings);
    await served('web', listed);
    // Some versions delete the address before they add theirs, and the route with it. A network manager restores that.
    await node.configure(`route replace default via 10.0.0.1 src ${at(101)}`);
    const lostBefore = await node.losses();
    await old.stop();

    for (const each of [node, other]) await startAgentOn(rig, each);
    await reported(node, other);
    await rig.serve(t);
    await rig.setExternalIps('node-2', at(3));
    await rig.webhookGives(at(3));
    t.match((await rig.event('web', 'UnsafeValue')).message, `${at(101)} is Node node-1's own`);
    t.equal((await rig.nodevip(['sweep'])).code, 0);
    t.equal(await rig.value('web'), listed.join(), 'the list stays');
    t.match(await findings('UnsafeValue'), [{ severity: 'problem', remedy: 'settings.denyCidrs' }]);
    t.strictSame(await node.losses(), lostBefore);
  },
);

for (const mode of [ONE_LEADER, SHARED_LEASE]) {
  await t.test(`an address that is put on an interface while listed stays there: ${mode.name}`, async (t) => {
    const nodes = [await addNode(t, 'node-1', [at(1), at(11)]), await addNode(t, 'node-2', [at(2)])];
    for (const node of nodes) await startAgentOn(rig, node);
    await rig.serve(t);
    await rig.webhookGives([at(1), at(2), at(11)].join());
    startKubeVip(nodes[0], mode.settings);
    await create('web', mode.annotations);
    await served('web', [at(1), at(2), at(11)]);
    const follower = startKubeVip(nodes[1], mode.settings);
    await until('the follower to wait its turn', () => /acquire leader lease/i.test(follower.stderr));

    const hasMark = (await nodes[0].configure('-4 address show deprecated')).includes(at(1));
    if (mode === SHARED_LEASE && !hasMark)
      return t.pass('as docs/agent.md says', { skip: 'kube-vip below 1.0 deletes it from every node' });

    await nodes[1].configure(`address add ${at(2)}/32 dev eth0`);
    t.equal(await rig.settlesOn('web', `${at(1)},${at(11)}`), `${at(1)},${at(11)}`);
    await served('web', [at(1), at(11)]);
    t.notOk((await nodes[1].losses()).includes(`${at(2)}/32`), 'a /32 on a node that does not announce it');

    const [host] = nodes;
    await host.configure(`address add ${at(11)}/24 dev eth0`);
    await served('web', [at(1)]);
    t.notOk((await host.losses()).includes(`${at(11)}/24`), 'a /24 on one that does');
  });
}
