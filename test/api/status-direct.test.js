// `explain` and `status` agree with the running `direct`, and name what keeps its Services from traffic.
import t from 'tap';
import { stringify } from 'yaml';
import { NAMESPACE } from '../../dev/install.js';
import { loadBalancer } from '../../dev/objects.js';
import { formatReport, REPORT } from '../../src/model/report.ts';
import { startCluster } from '../support/cluster.js';
import { directPatch, withDirect } from '../support/direct.js';
import { announce, asPerson, personWith, runServiceLb, setK3sArgs, unwrapped } from '../support/reports.js';

const [A, B, LAN, EXTRA] = ['203.0.113.1', '203.0.113.2', '192.168.1.4', '198.51.100.7'];
const cluster = await startCluster(t, {
  values: { direct: { enabled: true, addresses: 'both' } },
  hosts: {},
});
const { api } = cluster;
const [admin, direct] = [asPerson(cluster), withDirect(cluster)];
const controller = await direct.start(t);
const ALL = [A, B, LAN];

const annotated = (annotations, spec = {}) => ({ metadata: { annotations }, spec });
const summary = (all) => all.map(({ severity, reason, object }) => `${severity} ${reason} ${object}`);
const findings = async (...args) => (await admin.json(['status', ...args])).findings;
const explained = async (args, options) => (await admin.json(['explain', ...args], options)).services[0];
const setNoWebhook = (value) =>
  api.patch(`/api/v1/namespaces/${NAMESPACE}/configmaps/nodevip`, { data: { NODEVIP_NO_WEBHOOK: value } });

await api.post('/api/v1/namespaces', { metadata: { name: 'shop' } });
await api.patch(`/apis/apps/v1/namespaces/${NAMESPACE}/deployments/nodevip-direct/status`, {
  status: { observedGeneration: 1, replicas: 2, readyReplicas: 2 },
});
await setNoWebhook('true');
await cluster.setAgentsReady(2, 2);

t.beforeEach(async () => {
  await cluster.reset();
  await cluster.setNodes({ a: { external: [A], internal: [A] }, b: { external: [B], internal: [LAN] } });
});

await t.test("with the agent off, it says that the hosts' ports are not checked", async (t) => {
  t.strictSame(summary(await findings('--require-agent=false')), ['note HostsUnseen Nodes']);
});

await t.test("healthy: no note, and each address's source under the controller's own settings", async (t) => {
  await direct.create('web', [80]);
  await direct.shows(t, 'web', ALL, 'Published');
  const { code, stdout } = await admin.text(['status']);
  t.equal(code, 0);
  t.equal(
    unwrapped(stdout).trim(),
    `Install ${NAMESPACE}/nodevip Passed: agent, direct replicas, direct leader ` +
      'Found: ServiceLB was not found; kube-vip was not found; the proxy uses no IPVS ' +
      `NODE STATUS STATE NETWORK EXTERNAL-IP a Ready Listed OnInterface ${A} b Ready Listed BehindNAT ${B} ` +
      `NAMESPACE SERVICE STATE PUBLIC ADDRESSES default web Published 80 ${ALL.join()} ` +
      'No problem found in the cluster. Routers and firewalls were not seen. To try them, run: nodevip probe',
  );
  t.has(await explained(['web']), {
    reason: 'Published',
    controller: 'direct',
    wanted: ALL.join(),
    addresses: [{ address: A }, { address: B }, { address: LAN, source: 'Node b', origin: 'InternalIP' }],
  });
  t.match(await admin.json(['explain', 'web', '--addresses=external']), {
    notices: [/^With --addresses, this is what direct would do/],
    services: [{ wanted: /^203.0.113.1,203.0.113.2$/ }],
  });
});

await t.test('beside the webhook, an address on an interface is no problem', async (t) => {
  await setNoWebhook('false');
  t.teardown(() => setNoWebhook('true'));
  const { nodes, findings: all } = await admin.json(['status']);
  t.has(nodes, [{ reason: null, directOnly: true }, { directOnly: false }]);
  t.strictSame(summary(all.filter(({ object }) => object.startsWith('Node'))), []);
});

await t.test('each refusal has its reason, and none is called stale', async (t) => {
  await direct.create('first', [443], { metadata: { namespace: 'shop' } });
  await direct.shows(t, 'shop/first', ALL, 'Published');
  const cases = {
    clash: [[443], {}, [], 'PortConflict'],
    extra: [[81], annotated({ 'nodevip.io/extra-ips': EXTRA }), ALL, 'ExtraNotAllowed'],
    local: [[83], { spec: { externalTrafficPolicy: 'Local' } }, [], 'NoAddress'],
    pin: [[82], { spec: { loadBalancerIP: '192.168.1.60' } }, [LAN], 'PinNotMet'],
    ssh: [[22], {}, [], 'ReservedPort'],
  };
  for (const [name, [ports, patch, addresses, reason]] of Object.entries(cases)) {
    await direct.create(name, ports, patch);
    await direct.shows(t, name, addresses, reason);
  }
  const report = await admin.json(['status', '-n', 'default']);
  t.strictSame(
    report.services.map(({ name, problems }) => [name, problems]),
    Object.entries(cases).map(([name, [, , , reason]]) => [name, [reason]]),
  );
  t.match(report.findings[0], {
    message: `port 443/TCP is used by shop/first, so it goes without ${ALL.toSorted().join()}`,
  });
  t.match(report.findings.at(-1), { reason: 'NoAddress', remedy: /^Run a pod there/ });
  t.has(await explained(['local']), { leftOut: [{ reason: 'NoLocalEndpoint' }] });
  t.strictSame((await explained(['clash'])).addresses, []);

  const rules = [{ apiGroups: [''], resources: ['services'], verbs: ['get', 'list'] }];
  const { stdout } = await (await personWith(cluster, rules, 'default')).text(['explain', 'clash']);
  t.match(
    unwrapped(stdout),
    /State: PortConflict.*used by a Service in another namespace/,
    "a tenant gets the controller's word",
  );
});

await t.test('before it is applied', async (t) => {
  await direct.create('web', [80]);
  await direct.shows(t, 'web', ALL, 'Published');
  const file = (name, ports) =>
    explained(['-f', '-'], { input: stringify(loadBalancer(name, directPatch(ports))) });
  t.has(await file('new', [81]), { operation: 'create', reason: 'Published', wanted: ALL.join() });
  t.has(await file('new', [80]), { reason: 'PortConflict', wanted: null });
  t.has(await file('new', [6443]), { reason: 'ReservedPort' });
  t.has(await file('web', [80, 81]), { operation: 'update', reason: 'Published', wanted: ALL.join() });
});

await t.test('a Node that is down, and one whose kube-proxy is in IPVS mode', async (t) => {
  await direct.create('web', [80]);
  await cluster.setNodes({ b: { external: [B], internal: [LAN], notReadyFor: 60 } });
  await direct.shows(t, 'web', [A], 'Published');
  t.strictSame(summary(await findings()), ['problem NodeNotReady Node b']);
  const report = formatReport({ own: [A], ipvs: true });
  await api.patch('/api/v1/nodes/a', { metadata: { annotations: { [REPORT]: report } } });
  await direct.shows(t, 'web', [], 'ProxyModeIPVS');
  t.match((await findings())[0], { reason: 'ProxyModeIPVS', message: 'Node a' });
});

await t.test('with the controller stopped, the cause comes before the stale status', async (t) => {
  await controller.stop();
  await Promise.all([
    direct.create('k3s', [80]),
    direct.create('web', [81]),
    runServiceLb(t, cluster, 'k3s'),
  ]);
  await announce(cluster, 'k3s', LAN);
  t.match(await findings(), [
    { reason: 'ServiceLBOn' },
    { reason: 'NoLeader', object: /nodevip-direct$/ },
    { reason: 'StatusStale', message: /^probably because k3s's ServiceLB/ },
    { reason: 'StatusStale', object: /web$/, message: /^probably because k3s's ServiceLB/ },
  ]);
  await setK3sArgs(cluster, 'a', '--disable', 'servicelb', '--disable-cloud-controller');
  t.match(await findings(), [
    { reason: 'ServiceLBLeftOver' },
    { reason: 'NoLeader' },
    { reason: 'StatusStale', message: /^status.loadBalancer lacks/ },
    { reason: 'StatusStale', message: `status.loadBalancer lacks ${ALL.join()}` },
  ]);
  await api.delete(`/apis/apps/v1/namespaces/${NAMESPACE}/deployments/nodevip-direct`);
  t.strictSame(
    (await findings()).map(({ reason }) => reason),
    [
      'ServiceLBLeftOver',
      'ControllerNotInstalled',
      'PrivateAddressListed',
      'ControllerNotInstalled',
      'PrivateAddressListed',
    ],
  );
});
