import t from 'tap';
import { until } from '../../dev/processes.js';
import { startApiProxy } from '../support/api-proxy.js';
import { startCluster } from '../support/cluster.js';
import { isLeading, keepCreating, leaderAmong, LEASE, startReplicaSet } from '../support/replicas.js';

const [A, B, X] = ['203.0.113.1', '203.0.113.2', '198.51.100.7'];
const NODE_LISTS = /^GET \/api\/v1\/nodes\?limit/;
const cluster = await startCluster(t);
const lease = async () => (await cluster.api.get(LEASE)).spec;

/** A leader and a follower, each behind a proxy of its own, and a Service. */
async function startPair(t, env) {
  await cluster.reset();
  await cluster.setNodes({ a: { external: [A] } });
  const set = await startReplicaSet(t, cluster);
  const add = async () => {
    const proxy = await startApiProxy(t, cluster);
    return Object.assign(await set.add({ kubeconfig: proxy.kubeconfig, env }), { proxy });
  };
  const leader = await leaderAmong([await add()]);
  const follower = await add();
  await cluster.webhookGives(A);
  await cluster.create('web');
  const routeTo = async (replica) => {
    set.endpoints = [replica];
    await set.dropConnections();
    await cluster.reaches(replica);
  };
  return { set, leader, follower, routeTo };
}

await t.test('on SIGTERM the leader hands the Lease over at once, while it still drains', async (t) => {
  const { leader, follower } = await startPair(t, { NODEVIP_SHUTDOWN_DELAY: '10m' });
  const before = await lease();
  void leader.stop();
  await leaderAmong([follower]);
  const after = await lease();
  t.ok(
    Date.parse(after.acquireTime) < Date.parse(before.renewTime) + before.leaseDurationSeconds * 1000,
    'before it could have expired',
  );
  t.strictSame([leader.isRunning(), await leader.isReady()], [true, false]);
  await cluster.setNodes({ a: { external: [B] } });
  t.equal(await cluster.settlesOn('web', B), B);
});

await t.test('after SIGKILL another takes over, but only once the Lease has expired', async (t) => {
  const { leader, follower } = await startPair(t);
  await leader.stop('SIGKILL');
  await cluster.setNodes({ a: { external: [B] } });
  const before = await lease();
  t.equal(await cluster.settlesOn('web', B), B);
  t.ok(Date.parse((await lease()).acquireTime) - Date.parse(before.renewTime) >= 15_000);
  t.ok(await isLeading(follower));
});

await t.test('a leader that loses the Lease stops writing, and campaigns again', async (t) => {
  const { leader, follower, routeTo } = await startPair(t);
  await follower.stop();
  await routeTo(leader);
  await cluster.api.patch(LEASE, { spec: { holderIdentity: 'someone', leaseDurationSeconds: 3600 } });
  await until('it to step down', async () => !(await isLeading(leader)));
  await cluster.setNodes({ a: { external: [B] } });
  await cluster.webhookGives(B);
  const polls = () => leader.proxy.seen(/^GET .*leases/);
  const seen = polls();
  await until('two more looks at the Lease', () => polls() >= seen + 2);
  t.equal(await cluster.value('web'), A);
  await cluster.api.delete(LEASE);
  t.equal(await cluster.settlesOn('web', B), B, 'it brings back a deleted Lease');
});

await t.test('a leader that is cut off stops before another starts', async (t) => {
  const { leader, follower } = await startPair(t);
  leader.proxy.intercept = () => 'taken';
  await leaderAmong([follower]);
  t.equal(await isLeading(leader), false);
  t.equal(await leader.isReady(), true);
});

await t.test('a follower whose watch has stalled moves no value back', async (t) => {
  const { follower, routeTo } = await startPair(t, { NODE_REQUEST_TIMEOUT: '3600' });
  await routeTo(follower);
  await follower.proxy.stallWatchOf('nodes');
  await cluster.setNodes({ a: { external: [B] } });
  await cluster.settlesOn('web', B);
  t.equal((await cluster.dryRun()).value, A, 'it really is behind');
  const annotate = async (annotations) => (await cluster.patch('web', { metadata: { annotations } })).value;
  t.equal(await annotate({ 'kube-vip.io/vipHost': 'a' }), B);
  t.equal(await annotate({ 'nodevip.io/extra-ips': X }), `${X},${B}`);
  await cluster.create('late');
  t.equal(await cluster.settlesOn('late', B), B, 'the leader corrects what it creates');
});

await t.test('a leader whose watch has stalled lists the Nodes before it overwrites', async (t) => {
  const { leader, follower, routeTo } = await startPair(t, { NODE_REQUEST_TIMEOUT: '3600' });
  await routeTo(follower);
  await leader.proxy.stallWatchOf('nodes');
  await cluster.setNodes({ a: { external: [B] } });
  await cluster.webhookGives(B);
  const created = await Promise.all(Array.from({ length: 20 }, (_, index) => cluster.create(`new-${index}`)));
  t.equal(await cluster.settlesOn('web', B), B, 'and so finds the change');
  await until(
    'an idle sweeper',
    async () => (await leader.metric('nodevip_services{reason="Managed"}')) === 21,
  );
  for (const { body } of created) t.strictSame(await cluster.service(body.metadata.name), body);
  t.equal(leader.proxy.seen(NODE_LISTS), 2, 'the first list, and one for all twenty');
});

await t.test('nor does it apply a new selector to its old Nodes', async (t) => {
  const { leader, follower, routeTo } = await startPair(t, { NODE_REQUEST_TIMEOUT: '3600' });
  const [inZone, narrowed] = [
    { labels: { zone: 'x' } },
    { metadata: { annotations: { 'nodevip.io/node-selector': 'zone=x' } } },
  ];
  await cluster.setNodes({ a: { external: [A], ...inZone }, b: { external: [B] } });
  await cluster.settlesOn('web', `${A},${B}`);
  await routeTo(follower);
  await leader.proxy.stallWatchOf('nodes');
  await cluster.setNodes({ b: { external: [B], ...inZone } });
  await cluster.webhookGives(`${A},${B}`, narrowed);
  const lists = leader.proxy.seen(NODE_LISTS);
  const { body } = await cluster.patch('web', narrowed);
  await until('a list', () => leader.proxy.seen(NODE_LISTS) > lists);
  await cluster.create('canary', narrowed);
  await until(
    'an idle sweeper',
    async () => (await leader.metric('nodevip_services{reason="Managed"}')) === 2,
  );
  t.strictSame(await cluster.service('web'), body);
});

await t.test('a rolling upgrade under load lets no Service in without its value', async (t) => {
  const env = { NODEVIP_SHUTDOWN_DELAY: '3s' };
  const { set, leader, follower } = await startPair(t, env);
  const load = keepCreating(cluster);
  for (const old of [leader, follower]) {
    await set.add({ env });
    // The signal and the removal of the endpoint race, and the signal wins.
    const exited = old.stop();
    await until('it to turn unready', async () => !(await old.isReady()));
    set.remove(old);
    t.equal(await exited, 0);
    await load.more(20);
  }
  t.strictSame([...(await load.stop()).keys()], [A]);
});
