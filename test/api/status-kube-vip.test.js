// What `status` says of traffic policies and shared addresses, which kube-vip's modes and versions treat differently.
import t from 'tap';
import { servicePath } from '../../dev/objects.js';
import { startCluster } from '../support/cluster.js';
import { announce, asPerson } from '../support/reports.js';

const [A, B] = ['203.0.113.1', '203.0.113.2'];
const cluster = await startCluster(t);
const { api } = cluster;
await cluster.serve(t, { args: ['--no-nudge'] });

const findings = async () =>
  (await asPerson(cluster).json(['status'])).findings.filter(({ object }) => object.startsWith('Service'));
const summary = (all) => all.map(({ severity, reason, object }) => `${severity} ${reason} ${object}`);
const annotated = (annotations, spec = {}) => ({ metadata: { annotations }, spec });
const announced = (name, patch, options) =>
  cluster.create(name, patch).then(({ value }) => announce(cluster, name, value, options));
const report = (name, parts) =>
  cluster.setNodes({ [name]: { external: [name === 'a' ? A : B], report: parts } });

async function addEndpoint(t, name, nodeName) {
  const path = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices';
  const metadata = { name, labels: { 'kubernetes.io/service-name': name } };
  await api.post(path, {
    metadata,
    addressType: 'IPv4',
    endpoints: [{ addresses: ['10.42.0.5'], nodeName }],
  });
  t.teardown(() => api.delete(`${path}/${name}`));
}

t.beforeEach(async () => {
  await cluster.reset();
  await cluster.setNodes({ a: { external: [A] }, b: { external: [B] }, 'no-agent': { report: null } });
  await cluster.webhookGives(`${A},${B}`);
});

async function holdLease(t, namespace, name, holderIdentity) {
  const path = `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
  const renewTime = new Date().toISOString().replace('Z', '000Z');
  await api.post(path, {
    metadata: { name },
    spec: { holderIdentity, leaseDurationSeconds: 600, renewTime },
  });
  t.teardown(() => api.delete(`${path}/${name}`));
}

const LOCAL = { spec: { externalTrafficPolicy: 'Local' } };

await t.test(
  'the policy Local is warned of once, and is a problem while the leader has no pod',
  async (t) => {
    const { warnings, value } = await cluster.create('web', LOCAL);
    t.match(warnings, [/LocalPolicy/]);
    t.strictSame((await cluster.patch('web', annotated({ edited: 'yes' }))).warnings, []);
    await cluster.create('later');
    t.match((await cluster.patch('later', LOCAL)).warnings, [/LocalPolicy/]);
    await api.delete(servicePath('later'));

    await addEndpoint(t, 'web', 'b');
    await holdLease(t, 'kube-system', 'plndr-svcs-lock', 'a');
    t.match(await findings(), [{ reason: 'NoPodOnLeader' }, { reason: 'NotAnnounced' }]);
    await announce(cluster, 'web', value, { host: 'b' });
    t.strictSame(summary(await findings()), ['problem NoPodOnLeader Service default/web']);
    await report('b', { announced: [A, B] });
    t.strictSame(await findings(), []);
  },
);

await t.test('a shared address that kube-vip 1.3 refuses is named as the cause', async (t) => {
  const refusals = async () =>
    (await findings()).filter(({ reason }) => reason === 'SharingRefused').map(({ message }) => message);
  await announced('first');
  await cluster.create('second');
  await addEndpoint(t, 'second');
  t.strictSame(await refusals(), []);
  for (const [name, why] of [
    ['first', 'that has'],
    ['second', 'has'],
  ]) {
    await cluster.patch(name, LOCAL);
    t.strictSame(await refusals(), [
      `it shares ${A} with default/first, and ${why} externalTrafficPolicy Local`,
    ]);
    await cluster.patch(name, { spec: { externalTrafficPolicy: 'Cluster' } });
  }
  await holdLease(t, 'default', 'kubevip-first', 'a');
  t.match(await refusals(), [/they differ in kube-vip.io\/leaseName$/]);
});

await t.test('two hosts for one address and one lease, where no agent can say', async (t) => {
  const lease = { 'kube-vip.io/leaseName': 'edge' };
  await announced('idle', annotated(lease, { selector: { app: 'none' } }), { host: 'c' });
  await announced('mail', annotated(lease), { host: 'a' });
  await announced('web', annotated(lease), { host: 'b' });
  const duplicates = async () =>
    (await findings()).filter(({ reason }) => reason === 'AddressDuplicated').map(({ message }) => message);
  t.strictSame(await duplicates(), [`shares ${A} with default/mail, and both "b" and "a" announce it`]);
  await report('a', { bgpPeers: ['10.9.9.1'] });
  t.strictSame(await duplicates(), [], 'under BGP that is by design');
});
