// What `status` says of Nodes, Services and the optional controllers.
import t from 'tap';
import { NAMESPACE } from '../../dev/install.js';
import { NODE_LABEL, servicePath, VALUE } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { startCluster } from '../support/cluster.js';
import { asPerson, unwrapped } from '../support/reports.js';

const cluster = await startCluster(t);
const admin = asPerson(cluster);
const { api } = cluster;
const LEASES = `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases`;
const replica = await cluster.serve(t);
await until('a leader', async () => (await api.get(`${LEASES}/nodevip`)).spec.holderIdentity);

const status = (...args) => admin.json(['status', ...args]);
const summary = ({ findings }) =>
  findings.map(({ severity, reason, object }) => `${severity} ${reason} ${object}`);
const setIngress = (name, ingress, namespace) =>
  api.patch(`${servicePath(name, namespace)}/status`, { status: { loadBalancer: { ingress } } });

/** Creates a Service, and reports its addresses as kube-vip would. */
async function announced(name, patch) {
  const { value } = await cluster.create(name, patch);
  await setIngress(
    name,
    value
      .split(',')
      .map((ip) => ({ ip }))
      .reverse(),
    patch?.metadata?.namespace,
  );
}

t.beforeEach(async () => {
  await cluster.reset();
  await cluster.setNodes({ a: { external: ['203.0.113.1'] }, b: { external: ['203.0.113.2'] } });
  if (replica.isRunning()) await cluster.webhookGives('203.0.113.1,203.0.113.2');
});

await t.test('tables in the style of kubectl', async (t) => {
  await announced('web');
  const { code, stdout } = await admin.text(['status']);
  t.equal(code, 0);
  t.match(
    stdout,
    'NODE   STATUS   STATE    NETWORK    EXTERNAL-IP\na      Ready    Listed   Floating   203.0.113.1\nb      Ready    Listed   Floating   203.0.113.2\n',
  );
  t.match(
    stdout,
    /NAMESPACE +SERVICE +STATE +PUBLIC +ADDRESSES\ndefault +web +Managed +\d+ +203.0.113.1,203.0.113.2\n/,
  );
});

await t.test(
  'a Node with no ExternalIP, and one whose ExternalIP is an InternalIP, are each named once',
  async (t) => {
    await announced('web');
    await cluster.setNodes({
      bare: {},
      lan: { external: ['192.168.1.4'], internal: ['192.168.1.4'] },
      spare: { labels: { [NODE_LABEL]: null } },
    });
    const report = await status();
    t.strictSame(summary(report), ['problem NoExternalIP Node bare', 'problem InternalIP Node lan']);
    t.equal(report.code, 1);
    t.ok(
      report.findings.every(({ remedy }) => remedy),
      'each has a remedy',
    );
  },
);

await t.test('held, paused, unannounced and out of scope', async (t) => {
  const onItsOwn = (annotations) => ({
    metadata: { annotations: { 'kube-vip.io/leaseName': 'all', ...annotations } },
  });
  await announced('held', onItsOwn());
  await cluster.patch('held', onItsOwn({ 'nodevip.io/node-selector': 'zone=none' }));
  await cluster.create('paused', onItsOwn({ 'nodevip.io/paused': 'true' }));
  await cluster.create('behind', onItsOwn());
  await setIngress('behind', [{ ip: '203.0.113.1' }, { ip: '203.0.113.9' }]);
  await cluster.create('unlabelled', { metadata: { labels: null } });
  await cluster.create('classed', { spec: { loadBalancerClass: 'example.com/lb' } });
  await cluster.create('theirs', { metadata: { labels: null } });
  await setIngress('theirs', [{ ip: '192.0.2.1' }]);
  const report = await status();
  t.strictSame(summary(report), [
    'problem NotAnnounced Service default/behind',
    'problem Held Service default/held',
    'note OtherClass Service default/classed',
    'note Paused Service default/paused',
    'note NotSelected Service default/unlabelled',
  ]);
  t.match(
    report.findings[0].message,
    'status.loadBalancer lacks 203.0.113.2 and should not have 203.0.113.9',
  );
  t.has(await status('-n', 'kube-system'), { code: 0 }, '-n leaves the others out');
  t.equal((await status('-n', 'kube-system', '-A')).code, 1, '-A beats -n');
});

await t.test('a port clash names both sides, even under -n', async (t) => {
  const spec = { ports: [{ port: 443 }] };
  await announced('web', { spec });
  await announced('traefik', { metadata: { namespace: 'kube-system' }, spec });
  const { code, stdout } = await admin.text(['status', '-n', 'default']);
  t.equal(code, 1);
  t.match(
    unwrapped(stdout),
    'Service default/web: port 443/TCP on 203.0.113.1 is also used by kube-system/traefik',
  );
});

await t.test('a shared address without a shared lease', async (t) => {
  const annotate = (name, namespace, annotations) =>
    cluster.patch(name, { metadata: { annotations } }, namespace);
  const annotations = { 'kube-vip.io/leaseName': 'edge' };
  await announced('web', { metadata: { annotations } });
  await announced('traefik', {
    metadata: { namespace: 'kube-system', annotations, labels: { zlanip: '10.0.0.1' } },
  });
  t.strictSame(summary(await status()), [], 'under one leader there is nothing to say');
  const lease = '/apis/coordination.k8s.io/v1/namespaces/default/leases';
  const renewTime = new Date().toISOString().replace('Z', '000Z');
  await api.post(lease, {
    metadata: { name: 'edge' },
    spec: { holderIdentity: 'a', leaseDurationSeconds: 600, renewTime },
  });
  t.teardown(() => api.delete(`${lease}/edge`));
  const report = await status();
  t.strictSame([report.code, summary(report)], [0, ['note LeaseNotShared Service kube-system/traefik']]);
  t.match(report.findings[0].remedy, 'svc_election', 'it says when that matters');

  const reported = { announced: (await cluster.value('traefik', 'kube-system')).split(',') };
  await cluster.setNodes({ a: { external: ['203.0.113.1'], report: reported } });
  await annotate('web', 'default', { 'kube-vip.io/vipHost': 'a' });
  await annotate('traefik', 'kube-system', { 'kube-vip.io/vipHost': 'b' });
  t.strictSame(
    summary(await status()),
    ['problem LeaseNotShared Service kube-system/traefik'],
    'two Nodes announce it',
  );
  await annotate('traefik', 'kube-system', { 'kube-vip.io/leaseName': 'default/edge' });
  t.strictSame(summary(await status()), []);
});

await t.test('the optional controllers', async (t) => {
  const name = 'nodevip-tailscale';
  const deployments = `/apis/apps/v1/namespaces/${NAMESPACE}/deployments`;
  await cluster.create('vpn', {
    metadata: { labels: null },
    spec: { loadBalancerClass: 'nodevip.io/tailscale' },
  });
  t.strictSame(summary(await status()), ['problem ControllerNotInstalled Service default/vpn']);

  await api.post(deployments, { metadata: { name }, spec: (await api.get(`${deployments}/nodevip`)).spec });
  t.teardown(() => api.delete(`${deployments}/${name}`));
  await api.patch(`${deployments}/${name}/status`, {
    status: { observedGeneration: 1, replicas: 2, readyReplicas: 2 },
  });
  t.strictSame(summary(await status()), [
    `problem NoLeader Lease ${NAMESPACE}/${name}`,
    'problem AddressPending Service default/vpn',
  ]);

  const renewTime = new Date().toISOString().replace('Z', '000Z');
  await api.post(LEASES, {
    metadata: { name },
    spec: { holderIdentity: 'pod-1', leaseDurationSeconds: 600, renewTime },
  });
  await setIngress('vpn', [{ ip: '100.64.0.1' }]);
  const { code, stdout } = await admin.text(['status', '-o', 'wide']);
  t.equal(code, 0);
  t.match(stdout, /tailscale replicas +ok +2 of 2 ready\ntailscale leader +ok +pod-1\n/);
  t.match(stdout, /vpn +tailscale +no +100.64.0.1/);
  t.notMatch(stdout, 'allocator', 'one that is off has no row');
});

await t.test('a stale Service, once nothing sweeps', async (t) => {
  await announced('web');
  await replica.stop();
  await cluster.setNodes({ b: { external: ['203.0.113.3'] } });
  const { services, findings } = await status();
  t.has(services, [
    { stored: '203.0.113.1,203.0.113.2', wanted: '203.0.113.1,203.0.113.3', problems: ['Stale'] },
  ]);
  t.equal(findings.at(-1).message, 'the stored value lacks 203.0.113.3 and should not have 203.0.113.2');
  t.equal(
    (await cluster.service('web')).metadata.annotations[VALUE],
    services[0].stored,
    'status wrote nothing',
  );
});
