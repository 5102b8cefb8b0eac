// direct removes the finalizer that k3s's ServiceLB left, under its shipped rights, and nobody else's.
import t from 'tap';
import { servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { startCluster } from '../support/cluster.js';
import { withDirect } from '../support/direct.js';
import { asPerson, paste, setK3sArgs } from '../support/reports.js';

const [A, B] = ['203.0.113.1', '203.0.113.2'];
const CLEANUP = 'service.kubernetes.io/load-balancer-cleanup';
const cluster = await startCluster(t, { values: { direct: { enabled: true, claimClassless: true } } });
const { api } = cluster;
const direct = withDirect(cluster);

/** As Kubernetes' service controller writes, inside k3s or a cloud's controller. */
const addFinalizer = (name, manager, ingress) =>
  cluster.write(
    'PATCH',
    `${servicePath(name)}/status?fieldManager=${manager}`,
    { metadata: { finalizers: [CLEANUP] }, status: { loadBalancer: { ingress } } },
    'application/strategic-merge-patch+json',
  );
async function servedBy(manager, name, port, { metadata, spec } = {}) {
  await direct.create(name, [port], { metadata, spec: { loadBalancerClass: null, ...spec } });
  await addFinalizer(name, manager, [{ ip: A }]);
}
const finalizersOf = async (name) => (await cluster.service(name)).metadata.finalizers ?? [];
const loses = (name) =>
  until(`${name} to lose it`, async () => !(await finalizersOf(name)).includes(CLEANUP));

/** Once a later Service is published, the controller has seen all that came before. */
let marks = 0;
async function caughtUp(t) {
  const name = `mark-${++marks}`;
  await direct.create(name, [9000 + marks]);
  await direct.shows(t, name, [A, B], 'Published');
}

await cluster.setNodes({ a: { external: [A] }, b: { external: [B] } });
await servedBy('k3s', 'web', 80, { metadata: { finalizers: ['example.com/backup'] } });
await servedBy('k3s', 'half', 443);
await api.delete(servicePath('half'));
await direct.create('replacement', [443]);
await servedBy('hcloud-cloud-controller-manager', 'cloud', 81);
await servedBy('k3s', 'paused', 82, { metadata: { annotations: { 'nodevip.io/paused': 'true' } } });
await servedBy('k3s', 'theirs', 83, { spec: { loadBalancerClass: 'example.com/lb' } });
await direct.start(t);

await t.test('while there is any doubt, it stays', async (t) => {
  const stays = async (why) => {
    await caughtUp(t);
    t.ok((await finalizersOf('web')).includes(CLEANUP), why);
  };
  await stays('no Node is a k3s server');
  await setK3sArgs(cluster, 'b', '--disable', 'traefik');
  await setK3sArgs(cluster, 'a', '--disable', 'traefik, servicelb');
  await stays('one server still runs it');
  await api.post('/api/v1/nodes', { metadata: { name: 'rented' }, spec: { providerID: 'hcloud://1' } });
  await setK3sArgs(cluster, 'b', '--disable', 'servicelb');
  await api.patch('/api/v1/nodes/a', { spec: { providerID: 'k3s://a' } });
  await stays("a cloud's controller may have adopted it");
});

await t.test('once it is certain, no Service needs an edit', async (t) => {
  await api.delete('/api/v1/nodes/rented');
  await loses('web');
  t.strictSame(await finalizersOf('web'), ['example.com/backup']);
  t.match((await cluster.event('web', 'FinalizerRemoved')).message, CLEANUP);
  await direct.shows(
    t,
    'replacement',
    [A, B],
    'Published',
    'a half-deleted Service goes, and frees its port',
  );
  t.equal((await api.send('GET', servicePath('half'))).status, 404);
  for (const name of ['cloud', 'paused', 'theirs']) t.strictSame(await finalizersOf(name), [CLEANUP], name);
});

await t.test('one that comes back has a live owner', async (t) => {
  await addFinalizer('web', 'k3s');
  await servedBy('k3s', 'later', 84);
  await loses('later');
  t.ok((await finalizersOf('web')).includes(CLEANUP));
});

await t.test("for a Service that is not direct's, status has the command", async (t) => {
  await api.delete(servicePath('theirs'));
  const { findings } = await asPerson(cluster).json(['status']);
  const [stuck] = findings.filter(({ reason }) => reason === 'DeletionStuck');
  await paste(cluster, stuck.commands[0]);
  t.equal((await api.send('GET', servicePath('theirs'))).status, 404);
});
