// `status` names the cause first, and the same warnings come at apply.
import t from 'tap';
import { servicePath, VALUE } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { formatReport } from '../../src/model/report.ts';
import { startCluster } from '../support/cluster.js';
import { denyUpdates } from '../support/deny.js';
import { leaderAmong } from '../support/replicas.js';
import { announce, asPerson, setK3sArgs, unwrapped } from '../support/reports.js';

const [A, B, C, LAN] = ['203.0.113.1', '203.0.113.2', '203.0.113.3', '192.168.1.4'];
const BOTH = `${A},${B}`;
const cluster = await startCluster(t);
const { api } = cluster;
const admin = asPerson(cluster);
const replica = await leaderAmong([await cluster.serve(t, { env: { NODEVIP_NO_NUDGE: 'true' } })]);

const findings = async (...args) => (await admin.json(['status', ...args])).findings;
const summary = (all) => all.map(({ severity, reason, object }) => `${severity} ${reason} ${object}`);
const annotated = (annotations, spec = {}) => ({ metadata: { annotations }, spec });
const announced = (name, patch, options) =>
  cluster.create(name, patch).then(({ value }) => announce(cluster, name, value, options));
const annotateNode = (name, annotations) => api.patch(`/api/v1/nodes/${name}`, { metadata: { annotations } });
const EMPTY = { own: [], announced: [], checked: [A, B, C], discovered: [], failures: [], ipvs: false };
const report = (name, parts) =>
  annotateNode(name, { 'nodevip.io/report': formatReport({ ...EMPTY, ...parts }) });

async function addEndpoint(t, name, ready) {
  const path = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices';
  const metadata = { name, labels: { 'kubernetes.io/service-name': name } };
  await api.post(path, {
    metadata,
    addressType: 'IPv4',
    endpoints: [{ addresses: ['10.42.0.5'], conditions: { ready } }],
  });
  t.teardown(() => api.delete(`${path}/${name}`));
}

t.beforeEach(async () => {
  await cluster.reset();
  await cluster.setNodes({ a: { external: [A], internal: [LAN] }, b: { external: [B] } });
  if (replica.isRunning()) await cluster.webhookGives(BOTH);
});

await t.test('mistakes are warned of at apply, and come before their effects in status', async (t) => {
  const cases = {
    selector: [
      annotated({ 'nodevip.io/nodeSelector': 'zone=b' }),
      /did you mean the annotation nodevip.io\/node-selector.*UnknownKey/,
    ],
    class: [{ spec: { loadBalancerClass: 'nodevip.io/tailscal' } }, /nodevip.io\/tailscale.*UnknownClass/],
    lease: [
      annotated({ 'kube-vip.io/leaseName': 'all' }, { externalTrafficPolicy: 'Local' }),
      /LeaseWithLocalPolicy/,
    ],
    egress: [annotated({ 'kube-vip.io/egress': 'true' }), /2 addresses.*EgressAmbiguous/],
    pin: [annotated({ 'metallb.io/loadBalancerIPs': C }), /PinIgnored/],
    dhcp: [{ spec: { loadBalancerIP: '0.0.0.0' } }, /DhcpReplaced/],
    dual: [{ spec: { ipFamilyPolicy: 'RequireDualStack' } }, /no IPv6 address.*FamilyMissing/],
  };
  for (const [name, [patch, warning]] of Object.entries(cases))
    t.match((await cluster.create(name, patch)).warnings, [warning], name);
  t.strictSame(
    [...new Set((await findings()).map(({ reason }) => reason))],
    [
      'UnknownClass',
      'DhcpReplaced',
      'FamilyMissing',
      'EgressAmbiguous',
      'LeaseWithLocalPolicy',
      'PinIgnored',
      'UnknownKey',
      'NotAnnounced',
    ],
  );
});

await t.test('a Service that passes no webhook is held to the same spelling', async (t) => {
  const warningsOf = async (key) =>
    (await cluster.dryRun({ metadata: { labels: null, annotations: { [key]: 'x' } } })).warnings;
  for (const key of ['nodevip.io/pause', 'Node-VIP.k8s/paused'])
    t.match(await warningsOf(key), [`${key} has no effect`]);
  for (const key of ['nodevip.io/paused', 'nodevip.io/applied-by', 'example.com/pause'])
    t.strictSame(await warningsOf(key), [], key);
});

await t.test('a Service that is not announced has its likely cause first', async (t) => {
  await Promise.all([addEndpoint(t, 'ready', true), addEndpoint(t, 'unready', false)]);
  for (const name of ['ready', 'unready']) await cluster.create(name);
  await cluster.create('ignored', annotated({ 'kube-vip.io/ignore': 'true' }));
  await announced('scaled', { spec: { selector: { app: 'none' } } });
  t.match(await findings(), [
    { reason: 'IgnoredByKubeVip' },
    { object: /scaled$/, reason: 'NoEndpoints', severity: 'problem' },
    { object: /ignored$/, message: /^probably because it has kube-vip.io\/ignore/ },
    {
      object: /\/ready$/,
      reason: 'NotAnnounced',
      message: /^status.loadBalancer is empty$/,
      remedy: /kube-vip runs/,
    },
    { object: /unready$/, message: /^probably because it has no ready endpoint/ },
  ]);
  await setK3sArgs(cluster, 'a', '--disable', 'traefik');
  const withK3s = await findings();
  t.match(withK3s[0], { reason: 'ServiceLBOn', message: 'runs on a' }, 'though it has no DaemonSet');
  t.match(
    withK3s.find(({ object }) => object.endsWith('/ready')),
    { message: /^probably because k3s's ServiceLB is still on/, remedy: /--disable=servicelb/ },
  );
});

await t.test(
  "InternalIPs in a status are ServiceLB's, unless the kubelet took an announced address",
  async (t) => {
    await report('b', { announced: [A, B] });
    await announced('web', {}, { host: 'b' });
    await cluster.create('traefik', { metadata: { labels: null } });
    await cluster.create('theirs', {
      metadata: { labels: null },
      spec: { loadBalancerClass: 'example.com/lb' },
    });
    for (const name of ['traefik', 'theirs']) await announce(cluster, name, LAN);
    t.strictSame(summary(await findings()), ['problem InternalIPInStatus Service default/traefik']);
    await api.delete(servicePath('traefik'));
    await cluster.setNodes({ b: { external: [B], internal: [A] } });
    t.match((await findings())[0], {
      reason: 'AnnouncedAsInternalIP',
      object: 'Node b',
      message: A,
      remedy: /--node-ip/,
    });
  },
);

await t.test('a Node that is not Ready is a problem, and the table shows that and a cordon', async (t) => {
  await cluster.setNodes({ a: { external: [A], cordoned: true } });
  const lastTransitionTime = new Date(Date.now() - 6 * 86_400_000).toISOString();
  await api.patch('/api/v1/nodes/b/status', {
    status: { conditions: [{ type: 'Ready', status: 'Unknown', lastTransitionTime }] },
  });
  const { code, stdout } = await admin.text(['status']);
  t.equal(code, 1);
  t.match(
    unwrapped(stdout),
    `a Ready,SchedulingDisabled Listed BehindNAT ${A} b NotReady Listed BehindNAT ${B}`,
  );
  t.match(unwrapped(stdout), 'Node b: it was last Ready 6d ago');
});

await t.test('a clash with spec.externalIPs is shown on both, and opting in warns of one', async (t) => {
  const ports = [{ port: 443 }];
  await announced('web', { spec: { ports } });
  await cluster.create('old', {
    metadata: { labels: null },
    spec: { type: 'ClusterIP', ports, externalIPs: [B] },
  });
  await cluster.create('apart', {
    metadata: { labels: null },
    spec: { type: 'ClusterIP', ports, externalIPs: [C] },
  });
  await cluster.create('waiting', { metadata: { labels: null }, spec: { ports } });
  t.match(await findings(), [
    { reason: 'PortConflict', object: /old$/, message: `port 443/TCP on ${B} is also used by default/web` },
    { reason: 'PortConflict', object: /web$/, message: 'also used by default/old' },
    { reason: 'NotSelected', object: /waiting$/, message: /Change its port first: port 443\/TCP/ },
  ]);
});

await t.test('one Node for one Service, and one with only its own addresses, are healthy', async (t) => {
  await cluster.setNodes({ home: { external: [C], labels: { 'nodevip.io/dedicated': 'true', at: 'home' } } });
  const game = annotated({ 'nodevip.io/node-selector': 'at=home' });
  await cluster.webhookGives(C, game);
  await announced('game', game);
  await announced(
    'fixed',
    annotated({ 'nodevip.io/node-selector': 'at=none', 'nodevip.io/extra-ips': '198.51.100.7' }),
  );
  t.match(await admin.text(['status']), {
    code: 0,
    stdout: /home +Ready +Dedicated[^]*Managed +\d+ +203.0.113.3\n\nNo problem found/,
  });
});

await t.test("what the agents report, and each address's origin", async (t) => {
  await cluster.setNodes({ c: {}, d: { external: ['203.0.113.4'], report: null } });
  await report('a', { discovered: [{ address: C, source: 'stun:stun.example:3478' }], alsoSeen: [A] });
  await report('b', { failures: ['IPv4 from https://ip.example: no answer within 3 s'] });
  await annotateNode('c', { 'nodevip.io/external-ips': '203.0.113.9' });
  await report('c', { checked: ['203.0.113.9'] });
  const said = await findings();
  t.strictSame(summary(said.filter(({ object }) => object.startsWith('Node'))), [
    'problem DiscoveryFailing Node b',
    'problem NoReport Node d',
    'note DiscoveredDiffers Node a',
    'note DiscoveredSeveral Node a',
  ]);
  t.equal(said.at(-2).message, `stun:stun.example:3478 says ${C}, and the status ${A}`);
  t.equal(said.at(-1).message, `it keeps ${C}, and readings also give ${A}`);
  await cluster.create('web');
  const text = unwrapped((await admin.text(['explain', 'web'])).stdout);
  t.match(
    text,
    `${C} Node a (stun:stun.example:3478) ${B} Node b 203.0.113.9 Node c (nodevip.io/external-ips)`,
  );
});

await t.test('an address that no Node announces, and one that two do', async (t) => {
  await announced('web', {}, { host: 'a' });
  await addEndpoint(t, 'web', true);
  await Promise.all([report('a', { announced: [A] }), report('b', {})]);
  t.match(await findings(), [{ reason: 'AddressLost', message: B }]);
  await report('b', { announced: [A, B] });
  t.match(await findings(), [{ reason: 'AddressDuplicated', message: A }]);
});

await t.test('a flapping Node is named once, and what is held is not called stale', async (t) => {
  await cluster.create('web');
  for (let n = 10; n < 18; n++) await cluster.setNodes({ b: { external: [`203.0.113.${n}`] } });
  const said = await until('the hold', async () => {
    const reasons = summary(await findings()).filter((line) => !line.includes('NotAnnounced'));
    return reasons.length === 1 && reasons[0].includes('Flapping') && reasons;
  });
  t.strictSame(said, ['problem NodeFlapping Node b']);
});

await t.test('a held value that is unsafe comes first', async (t) => {
  await cluster.setNodes({ b: null });
  await cluster.webhookGives(A);
  await announced('web');
  await cluster.setNodes({ a: { external: [A], internal: [A] } });
  t.match((await findings())[0], {
    reason: 'UnsafeValue',
    severity: 'problem',
    remedy: /nodevip.io\/direct/,
  });
});

await t.test('a write that a policy refuses is not promised to mend', async (t) => {
  await announced('frozen');
  await denyUpdates(cluster, 'frozen', 'change freeze');
  await cluster.setNodes({ b: { external: [C] } });
  await cluster.event('frozen', 'WriteRefused');
  const { stdout } = await admin.text(['explain', 'frozen']);
  t.match(unwrapped(stdout), /WriteRefused: .*waiting will not help: .*change freeze/);
  t.notMatch(stdout, 'seconds');
});

await t.test('a rival that the webhook undoes is noted', async (t) => {
  await announced('web');
  await cluster.patch('web', annotated({ [VALUE]: C }));
  await cluster.event('web', 'RivalWriter');
  t.strictSame(summary(await findings()), ['note RivalWriter Service default/web']);
});

await t.test('a changed selector: what was removed, and why', async (t) => {
  await announced('web');
  await replica.stop();
  await api.patch('/api/v1/namespaces/nodevip-system/configmaps/nodevip', {
    data: { SERVICE_LABEL: 'edge=yes' },
  });
  await cluster.nodevip(['sweep']);
  const removal = (await findings()).find(({ object }) => object.endsWith('/web'));
  t.match(removal, {
    reason: 'NoLongerManaged',
    severity: 'problem',
    message: /removed, because .*asks for edge=yes.*still has 203.0.113.1/,
  });
});
