// The agent's DaemonSet and direct, from the released image, on the one Node that has a kubelet.
import { readFileSync } from 'node:fs';
import { reportOf } from '../../dev/agent.js';
import { NAMESPACE } from '../../dev/install.js';
import { loadBalancer, NODE_LABEL, servicePath, valueOf } from '../../dev/objects.js';
import { mustRun, run, until } from '../../dev/processes.js';
import { INSTALLED } from './release.js';
import { ip } from './sandbox.js';

const [PUBLIC, ADDED, FLOATING] = ['203.0.113.50', '203.0.113.51', '203.0.113.60'];
const WORKER = '/api/v1/nodes/worker';

/** In an install with no values, on the Node whose report is a real agent's. It is left as it was. */
export async function checkMainJob(t, { plane }) {
  const [OWN, FIRST, SECOND] = ['203.0.113.70', '203.0.113.71', '203.0.113.72'];
  const give = (addresses, isSelected = 'true') =>
    plane.api.patch(WORKER, {
      metadata: {
        labels: { [NODE_LABEL]: isSelected },
        annotations: { 'nodevip.io/external-ips': addresses },
      },
    });
  const annotations = { 'nodevip.io/node-selector': 'kubernetes.io/hostname=worker' };
  const input = JSON.stringify(loadBalancer('on-worker', { metadata: { annotations } }));
  async function apply(...flags) {
    const { stdout, stderr } = await plane.kubectl(['apply', '--filename=-', '--output=json', ...flags], {
      input,
    });
    return { value: valueOf(JSON.parse(stdout)), stderr };
  }

  await plane.kubectl([
    '--namespace=kube-system',
    'rollout',
    'status',
    'daemonset/nodevip-agent',
    '--timeout=4m',
  ]);
  await ip(`address add ${OWN}/32 dev pods`);
  await give(`${OWN},${FIRST}`);
  await until("the agent's word", async () => (await apply('--dry-run=server')).value === FIRST);
  const { value, stderr } = await apply();
  t.equal(value, FIRST, 'kubectl apply gets the annotation');
  t.match(stderr, new RegExp(`${OWN}.*on an interface of Node worker`), "without the node's own address");

  await give(`${OWN},${SECOND}`);
  const isFollowed = async () => valueOf(await plane.api.get(servicePath('on-worker'))) === SECOND;
  await t.resolves(until('the new address', isFollowed), 'the sweeper follows the Node');
  await plane.api.delete(servicePath('on-worker'));
  await give(null, null);
  await ip(`address delete ${OWN}/32 dev pods`);
}

export async function checkPodSecurity(t, { plane }) {
  const label = (change) =>
    plane.kubectl(['label', 'namespace', 'kube-system', `pod-security.kubernetes.io/enforce${change}`]);
  await label('=baseline');
  await plane.kubectl(['--namespace=kube-system', 'delete', 'pods', '--all']);
  const status = async () =>
    (await run(INSTALLED, ['status'], { env: { KUBECONFIG: plane.kubeconfig } })).stdout;
  await t.resolves(
    until('status to name it', async () => /AgentRefused[^]*agent\.namespace/.test(await status())),
  );
  await label('-');
}

export async function checkAgent(t, { plane, install, workload }) {
  const [listed] = await workload.storedValues();
  await ip(`address add ${PUBLIC}/24 dev pods`);
  await install.helm('upgrade', '--reuse-values', '--set=agent.discover={interface}');
  const report = () => reportOf(plane, 'worker');
  const { own, discovered, listening } = await until('a report with a discovery', async () => {
    const current = await report();
    return current.discovered.length > 0 && current;
  });
  t.ok(own.includes(PUBLIC), "it sees the host's interfaces");
  t.ok(
    listening.some(({ tcp }) => tcp.includes(Number(new URL(plane.server).port))),
    "and the API server's port",
  );
  t.strictSame(discovered, [{ address: PUBLIC, source: 'interface' }]);
  t.strictSame(await workload.storedValues(), [listed], 'its restart took no address away');

  await ip(`address add ${ADDED}/24 dev pods`);
  await t.resolves(until('the new address', async () => (await report()).own.includes(ADDED)));

  const { stdout: pid } = await mustRun('pgrep', ['--full', '^node .*nodevip agent$']);
  const status = readFileSync(`/proc/${pid.trim()}/status`, 'utf8');
  t.match(status, /^Uid:\s+65532\b[^]*^CapBnd:\s+0+$/m, 'it is not root, and has no capability');

  const annotations = { 'nodevip.io/external-ips': `${PUBLIC},${FLOATING}` };
  await plane.api.patch(WORKER, { metadata: { labels: { [NODE_LABEL]: 'true' }, annotations } });
  await until('the floating address', async () =>
    (await workload.storedValues()).every((value) => value.includes(FLOATING)),
  );
  t.notMatch((await workload.storedValues()).join(), PUBLIC, 'the address on the interface stays out');

  const agents = await plane.api.get('/api/v1/namespaces/kube-system/pods');
  t.strictSame(
    agents.items.map(({ status }) => status.containerStatuses[0].restartCount),
    [0],
  );
}

/** The README's install for a network without kube-vip. Follows checkAgent, whose Node now has to discover its address. */
export async function checkDirect(t, { plane, install }) {
  await plane.kubectl(['delete', 'services', '--selector=enablezlan']);
  await plane.kubectl(['delete', 'nodes', 'edge-1', 'edge-2']);
  await plane.kubectl(['annotate', 'node', 'worker', 'nodevip.io/external-ips-', 'nodevip.io/report-']);
  await ip(`address delete ${ADDED}/24 dev pods`);
  await install.helmWithoutWebhook(
    'install',
    '--set=direct.enabled=true,direct.claimClassless=true,agent.discover={interface}',
  );

  // The controller's own health port stands in for a workload.
  const service = loadBalancer('public', {
    metadata: { namespace: NAMESPACE, labels: null },
    spec: {
      selector: { 'app.kubernetes.io/component': 'direct' },
      ports: [{ port: 80, targetPort: 'ops' }],
    },
  });
  await plane.api.post(servicePath(undefined, NAMESPACE), service);
  const isAnswered = async () =>
    (await fetch(`http://${PUBLIC}/healthz`, { signal: AbortSignal.timeout(1000) })).ok;
  await t.resolves(until("an answer on the node's own address", isAnswered));

  const status = () => mustRun(INSTALLED, ['status'], { env: { KUBECONFIG: plane.kubeconfig } });
  t.match((await until("the tarball's status to find no problem", status)).stdout, PUBLIC);
}
