// `direct` takes Services without a class, which the real kube-vip is watching too.
import t from 'tap';
import { servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { startCluster } from '../support/cluster.js';
import { conditionOf, withDirect } from '../support/direct.js';
import { withNoSelector } from './endpoints.js';
import { createHost, createLan, floating, ROUTER, whoAnswers } from './hosts.js';
import { installKubeVip, ONE_LEADER } from './kube-vip.js';

await createLan();
const cluster = await startCluster(t, {
  address: ROUTER,
  flags: ['--feature-gates=WatchList=false'],
  values: { direct: { enabled: true, claimClassless: true } },
});
const [startKubeVip, direct] = [await installKubeVip(cluster), withDirect(cluster)];
const [A, B] = floating(1, 2);

await t.test('kube-vip never has the addresses that direct publishes', async (t) => {
  const hosts = await Promise.all([1, 2].map((n) => createHost(`node-${n}`, `10.0.0.1${n}`)));
  for (const [index, host] of hosts.entries()) {
    await host.configure(`address add ${[A, B][index]}/32 dev eth0`);
    await cluster.setNodes({ [host.name]: { internal: [host.address], external: [[A, B][index]] } });
  }
  const look = () => Promise.all(hosts.map((host) => host.configure('-4 address show eth0')));
  const before = await look();
  const kubeVip = startKubeVip(hosts[0], ONE_LEADER.settings);
  t.teardown(async () => {
    await kubeVip.stop('SIGKILL');
    for (const host of hosts) await host.remove();
  });
  const createService = withNoSelector(t, cluster);

  /** kube-vip handles events in order, so once it has served this one, it is done with all before it. */
  async function catchUp(number) {
    const [address] = floating(number);
    await createService(`last-${number}`, { annotations: { 'kube-vip.io/loadbalancerIPs': address } });
    await until('kube-vip to catch up', () => whoAnswers(address), { timeoutMs: 150_000 });
    await cluster.api.delete(servicePath(`last-${number}`));
    await until('kube-vip to let go', async () => !(await hosts[0].addresses()).includes(`${address}/32`));
  }
  await catchUp(101);

  // Before direct runs, so that kube-vip sees each without our annotations, and begins to wait for an address.
  const names = ['first', 'second', 'third'];
  for (const name of names) await createService(name, { labels: { enablezlan: null } });
  await direct.start(t);
  for (const name of names) await direct.shows(t, name, [A, B], 'Published');
  await catchUp(102);
  t.strictSame(await look(), before, 'no address has moved, or got its mark');
  for (const name of names) t.equal(conditionOf(await cluster.service(name)).reason, 'Published');

  for (const name of names) await cluster.api.delete(servicePath(name));
  await catchUp(103);
  t.strictSame(await look(), before, 'nor do they go with the Services');
});
