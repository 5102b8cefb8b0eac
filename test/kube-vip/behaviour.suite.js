// What the real kube-vip does with the lists that nodevip writes.
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { floating, whoAnswers } from './hosts.js';
import { ONE_LEADER, SHARED_LEASE } from './kube-vip.js';
import { assertSettles, createSite, startLab } from './site.js';

const lab = await startLab(t);
const { cluster } = lab;

const announcing = (t, services, options) => createSite(t, lab, { services, ...options });

for (const mode of [ONE_LEADER, SHARED_LEASE]) {
  const services = ['web', 'mail', 'dns'];

  await t.test(`${mode.name}: heartbeats interrupt nothing`, async (t) => {
    const site = await announcing(t, services, { mode });
    const [announcer] = await site.announcers();
    const versions = () =>
      Promise.all(services.map(async (name) => (await cluster.service(name)).metadata.resourceVersion));
    const before = await versions();
    const monitor = announcer.startInside('ip', ['-4', 'monitor', 'address']);

    const answers = new Set();
    // For longer than the 5 s by which churn can delay a write.
    for (let beat = 0; beat < 70; beat++) {
      const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date(beat * 1000) }];
      await cluster.api.patch(`/api/v1/nodes/node-${(beat % 3) + 1}/status`, { status: { conditions } });
      for (const address of floating(1, 2, 3)) answers.add(await whoAnswers(address));
      await sleep(100);
    }
    await monitor.stop();

    t.strictSame([...answers], [announcer.name], 'one node answered every request');
    t.notMatch(monitor.stdout, /^Deleted/m, 'no address left its interface');
    t.strictSame(await versions(), before, 'no Service was written');
  });

  await t.test(`${mode.name}: the addresses move when the announcing kube-vip stops`, async (t) => {
    const site = await announcing(t, services, { mode });
    const [announcer] = await site.announcers();
    await site.stopKubeVip(announcer);
    await site.assertAnnounces(t, floating(1, 2, 3), 'they are announced again');

    const [successor] = await site.announcers();
    t.not(successor.name, announcer.name);
    const vipHost = async () => (await cluster.service('web')).metadata.annotations['kube-vip.io/vipHost'];
    await assertSettles(t, vipHost, successor.name, "kube-vip's full update passes the webhook");
    t.equal(await cluster.value('web'), floating(1, 2, 3).join(), 'and keeps the value');
  });
}

await t.test('after opting out, kube-vip falls back on the addresses in the status', async (t) => {
  const site = await announcing(t, ['web'], { mode: ONE_LEADER });
  const { value } = await cluster.patch('web', { metadata: { labels: { enablezlan: null } } });
  t.equal(value, undefined);
  // Past the moment at which v1.2 drops them.
  await sleep(1000);
  await site.assertAnnounces(t, floating(1, 2, 3), 'traffic goes on');
  const labels = async () => (await cluster.service('web')).metadata.labels;
  await assertSettles(t, labels, undefined, 'no label is left');
  // A new kube-vip knows nothing but what is stored.
  await site.restartKubeVips();
  await site.assertAnnounces(t, floating(1, 2, 3), 'they are still announced');
});

// Under svc_election every node watches the Service. With one leader, only the leader's own address is at stake.
await t.test('with --allow-internal-ips a node loses its own address', async (t) => {
  const site = await announcing(t, ['web'], { mode: SHARED_LEASE, args: ['--allow-internal-ips'] });
  const [announcer] = await site.announcers();
  const victim = site.hosts.find((host) => host !== announcer);

  await site.setExternalIp(victim, victim.address);
  await assertSettles(t, victim.addresses, [], 'kube-vip deletes it from the interface');
  t.equal(await victim.configure('-4 route'), '', 'and the routes go with it');

  await site.setExternalIp(victim, '203.0.113.50');
  await assertSettles(
    t,
    async () => (await cluster.value('web')).includes(victim.address),
    false,
    'it leaves the list',
  );
  await assertSettles(t, () => whoAnswers(victim.address), undefined, 'the node stays off the network');
});

await t.test('by default the same change is left out, and the node keeps its address', async (t) => {
  const site = await announcing(t, ['web'], { mode: SHARED_LEASE });
  const [victim] = site.hosts;
  await site.setExternalIp(victim, victim.address);
  await site.assertAnnounces(t, floating(2, 3), 'kube-vip takes up the new list');

  t.match((await cluster.event('web', 'InternalIP')).message, victim.address, 'an Event names the address');
  for (const host of site.hosts) t.equal(await whoAnswers(host.address), host.name, `${host.name} answers`);
});

await t.test('the guard cannot see an ExternalIP that is on an interface but is no InternalIP', async (t) => {
  const site = await announcing(t, ['web'], { mode: SHARED_LEASE });
  const [announcer] = await site.announcers();
  const victim = site.hosts.find((host) => host !== announcer);
  await victim.configure('address add 203.0.113.50/24 dev eth0');

  await site.setExternalIp(victim, '203.0.113.50');
  const hasIt = async () => (await victim.addresses()).includes('203.0.113.50/24');
  await assertSettles(t, hasIt, false, 'kube-vip deletes it from the interface');
});
