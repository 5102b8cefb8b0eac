// What `status` advises a new install, on clusters that test/traffic/readme.suite.js does not build.
import t from 'tap';
import { NODE_LABEL, servicePath } from '../../dev/objects.js';
import { startCluster } from '../support/cluster.js';
import { announce, asPerson, setK3sArgs } from '../support/reports.js';

const [A, B, LAN] = ['203.0.113.1', '203.0.113.2', '192.168.1.4'];
const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';
const cluster = await startCluster(t, { hosts: { labels: { [NODE_LABEL]: null } } });
const { api } = cluster;
const admin = asPerson(cluster);
const status = (...args) => admin.json(['status', ...args]);
const commandsOf = ({ next }) => next.steps.flatMap(({ commands }) => commands);
const create = (name, port) =>
  cluster.create(name, { metadata: { labels: null }, spec: { ports: [{ port }] } });
const setRelease = (name) =>
  api.patch('/api/v1/namespaces/nodevip-system/configmaps/nodevip', {
    metadata: { annotations: { 'meta.helm.sh/release-name': name } },
  });

function runDaemon(image, env) {
  const labels = { app: 'daemon' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', image, env }] } };
  const spec = { selector: { matchLabels: labels }, template };
  const input = JSON.stringify({
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name: 'daemon' },
    spec,
  });
  return cluster.kubectl(['apply', '--filename=-'], { input });
}

t.beforeEach(async () => {
  await cluster.reset();
  await setRelease('edge');
});

await t.test('straight after the install, it says to wait and not to opt in', async (t) => {
  await cluster.setNodes({ a: { internal: [A], report: null } });
  await create('web', 80);
  t.match(commandsOf(await status('--floating')), [/^nodevip status --floating$/]);
  const { stdout } = await admin.text(['status']);
  t.match(stdout, 'No agent has reported yet');
  t.match(stdout, 'NoReport');
  t.notMatch(stdout, 'enablezlan');
});

await t.test('probe says why a Service has no address, and offers no flag that it lacks', async (t) => {
  await cluster.create('early', {
    metadata: { labels: null },
    spec: { loadBalancerClass: 'nodevip.io/direct' },
  });
  const { code, results } = await admin.json(['probe', 'early', 'kubernetes']);
  t.strictSame(
    [code, results.map(({ reasons }) => reasons[0])],
    [1, ['ControllerNotInstalled', 'NotLoadBalancer']],
  );
  for (const name of ['erly', 'early:80'])
    t.match((await admin.text(['probe', name])).stderr, /^nodevip: (?!.* -f\b).*Service/);
});

await t.test('a mixed cluster uses its public Nodes, and warns of what is lost', async (t) => {
  await cluster.setNodes({
    rented: { internal: [A] },
    cloud: { internal: ['10.0.0.5'], external: [B] },
    pi: { internal: [LAN] },
  });
  await setK3sArgs(cluster, 'rented');
  await Promise.all([create('dns', 53), create('metrics', 10_250)]);
  for (const name of ['dns', 'metrics'])
    await api.patch(`${servicePath(name)}/status?fieldManager=k3s`, {
      status: { loadBalancer: { ingress: [{ ip: LAN }] } },
    });
  const report = await status(`--kubeconfig=${cluster.kubeconfig}`);
  t.strictSame(
    report.nodes.map(({ network }) => network),
    ['BehindNAT', 'PrivateOnly', 'OnInterface'],
  );
  t.match(commandsOf(report), [
    / label node cloud rented /,
    /^helm --kubeconfig=\S+ upgrade edge .*claimClassless=true$/,
  ]);
  t.match(report.next.steps.at(-1).text, 'pass each port to 10.0.0.5');
  const [dns, metrics] = report.next.preview;
  t.hasStrict(dns, { becomesPublic: true, loses: [LAN] });
  t.strictSame(
    dns.after.filter((address) => address.startsWith('203.')),
    [A, B],
  );
  t.strictSame([metrics.after, metrics.loses, metrics.becomesPublic], [[], [LAN], false]);
  t.match(metrics.reason, /Port/);

  const careful = await status('--addresses=private');
  t.match(
    commandsOf(careful).at(-1),
    /,direct.addresses=private$/,
    'the command is the one that was previewed',
  );
  t.strictSame([careful.next.preview[0].after, careful.next.preview[0].becomesPublic], [['10.0.0.5'], false]);
});

await t.test("another load balancer's Services are left to it", async (t) => {
  await cluster.setNodes({ a: { internal: [A] } });
  await create('web', 80);
  await announce(cluster, 'web', '192.168.1.240');
  const report = await status();
  t.match(commandsOf(report).at(-1), /direct.enabled=true$/);
  t.hasStrict(report.next.preview, [{ after: ['192.168.1.240'], becomesPublic: false }]);
});

await t.test("kubeadm's only Node, IPVS, and an install without Helm", async (t) => {
  await cluster.setNodes({
    a: { internal: [A], labels: { [NODE_LABEL]: null, [EXCLUDED]: '' }, report: { ipvs: true } },
  });
  await setRelease(null);
  await create('web', 80);
  const { next, surroundings } = await status();
  t.equal(surroundings.proxy.state, 'unsafe');
  t.match(next.steps, [
    { text: /uses IPVS on a/ },
    { commands: [`${NODE_LABEL}=true ${EXCLUDED}-`] },
    { text: /set webhook.enabled=false, direct.enabled=true/, commands: { length: 0 } },
  ]);
  t.hasStrict(next.preview, [{ reason: 'ProxyModeIPVS' }]);
});

await t.test('a Cilium that would cut the nodes off gets no classless Service', async (t) => {
  await cluster.setNodes({ a: { internal: [A] } });
  await runDaemon('quay.io/cilium/cilium:v1.19.2@sha256:0123');
  t.match(commandsOf(await status()).at(-1), /direct.enabled=true$/);
  await runDaemon('quay.io/cilium/cilium:v1.19.10');
  t.match(commandsOf(await status()).at(-1), /claimClassless=true$/);
});

await t.test(
  'kube-vip counts only if it serves Services, and the advice ends with the first opt-in',
  async (t) => {
    await cluster.setNodes({ a: { internal: [LAN], external: [A] } });
    await create('web', 80);
    const runKubeVip = (value) =>
      runDaemon('ghcr.io/kube-vip/kube-vip:v1.0.4', [{ name: 'svc_enable', value }]);
    await runKubeVip('false');
    t.hasStrict(await status(), {
      surroundings: { kubeVip: { state: 'off' } },
      next: { delivery: 'direct' },
    });
    await runKubeVip('true');
    t.hasStrict(await status(), {
      surroundings: { kubeVip: { detail: 'v1.0.4 serves Services' } },
      next: { delivery: 'kube-vip', preview: [{ after: [A] }] },
    });
    await cluster.patch('web', { metadata: { labels: { enablezlan: 'true' } } });
    t.equal((await status()).next, null);
  },
);
