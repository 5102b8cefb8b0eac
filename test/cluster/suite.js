// A release's image, install.yaml and chart under a real kubelet. Each test starts from the install that the one before it left.
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { EXECUTABLE, MANIFESTS, NAMESPACE } from '../../dev/install.js';
import { mustRun, until } from '../../dev/processes.js';
import { startCluster } from './cluster.js';
import { RELEASE } from './images.js';
import { createInstall } from './install.js';
import { checkAgent, checkDirect, checkMainJob, checkPodSecurity } from './on-the-node.js';
import { callPod, reviewWith } from './pod-client.js';
import { startRegistry } from './registry.js';
import { checkRelease, imageDigest } from './release.js';
import { createWorkload } from './workload.js';

const INSTALL_YAML = join(RELEASE, 'install.yaml');

const { plane, daemons } = await startCluster();
const registry = (daemons.registry = await startRegistry());
const install = createInstall(plane, [`oci://${registry.host}/owner/charts/nodevip`, '--plain-http']);
const workload = createWorkload(plane.api);
await workload.setExternalIp('edge-1', '203.0.113.1');
await workload.setExternalIp('edge-2', '203.0.113.2');

t.teardown(async () => {
  if (!t.passing()) await install.printDiagnostics(daemons);
  await Promise.all(Object.values(daemons).map((daemon) => daemon.stop('SIGKILL')));
  await plane.stop();
});

const untilAllHave = (value) =>
  until(`every Service to have ${value}`, async () => (await workload.storedValues()).join(' ') === value);

async function assertAdmitted(t, name, value) {
  // kube-proxy trails a pod's readiness.
  await until('the webhook to be reachable', async () => (await workload.preview()) === value);
  t.equal(await workload.create(name), value, 'the first stored version');
}

await t.test('the release is whole', (t) => checkRelease(t, registry.host));

await t.test('install.yaml installs two replicas under Pod Security "restricted"', async (t) => {
  await workload.create('older-than-the-install');
  await plane.kubectl(['apply', '--filename', INSTALL_YAML, '--warnings-as-errors']);
  await install.untilRolledOut();

  const { metadata } = await plane.api.get(`/api/v1/namespaces/${NAMESPACE}`);
  t.equal(metadata.labels['pod-security.kubernetes.io/enforce'], 'restricted');
  t.strictSame(await install.restartCounts(), [0, 0]);
  await assertAdmitted(t, 'web', '203.0.113.1,203.0.113.2');
  await untilAllHave('203.0.113.1,203.0.113.2');
});

await t.test("with no values the main job runs on the agent's word", (t) => checkMainJob(t, { plane }));

await t.test('the Services follow a Node', async (t) => {
  await workload.setExternalIp('edge-2', '203.0.113.3');
  await t.resolves(untilAllHave('203.0.113.1,203.0.113.3'));
});

await t.test('the largest and the deepest bodies fit under the memory limit', async (t) => {
  const size = 16 * 1024 * 1024 - 1024;
  const nested = '['.repeat(size / 2) + ']'.repeat(size / 2);
  const [pod] = await install.pods();
  for (const [what, body, status] of [
    ['one long string', reviewWith(JSON.stringify('x'.repeat(size))), 200],
    ['millions of objects', reviewWith(`[${'{},'.repeat(size / 3)}{}]`), 200],
    ['deep nesting in a review', reviewWith(nested), 200],
    ['deep nesting that is no review', nested, 400],
  ]) {
    const bytes = Buffer.from(body);
    const replies = await Promise.all(Array.from({ length: 4 }, () => callPod(plane.api, pod, bytes)));
    t.strictSame(
      replies.map((reply) => reply.status),
      Array(4).fill(status),
      what,
    );
  }
  t.comment(
    `peak memory: ${await install.peakMiB(pod)} MiB of ${pod.spec.containers[0].resources.limits.memory}`,
  );
  t.strictSame(await install.restartCounts(), [0, 0]);
});

await t.test("the CronJob's Job runs beside a leader, and repairs Services without one", async (t) => {
  t.equal(await install.runSweepJob('beside'), 'Succeeded');

  await install.kubectl('scale', 'deployment/nodevip', '--replicas=0');
  await install.untilRolledOut(0);
  await workload.setExternalIp('edge-2', '203.0.113.2');
  t.equal(await workload.create('missed'), 'no value', 'a create succeeds with no replica');

  t.equal(await install.runSweepJob('alone'), 'Succeeded');
  t.strictSame(await workload.storedValues(), ['203.0.113.1,203.0.113.2']);
});

async function assertUninstalls(t, uninstall) {
  const before = await workload.list();
  await uninstall();
  await install.untilRolledOut(0);
  t.strictSame(await install.remainingObjects(), [], 'nothing of the install is left');
  t.strictSame(await workload.list(), before, 'no Service is touched');
}

await t.test('kubectl delete leaves the Services as they are', (t) =>
  assertUninstalls(t, () => plane.kubectl(['delete', '--filename', INSTALL_YAML])),
);

await t.test('the chart from the registry takes over the Services of the install before it', async (t) => {
  await workload.setExternalIp('edge-2', '203.0.113.4');
  await plane.kubectl(['apply', '--filename', join(MANIFESTS, 'namespace.yaml')]);
  await install.helm('install');
  const [{ status }] = await install.pods();
  const pulled = `${registry.host}/owner/nodevip@${await imageDigest(registry.host)}`;
  t.equal(status.containerStatuses[0].imageID, pulled, 'the kubelet pulled the image by its digest');
  await assertAdmitted(t, 'after-helm', '203.0.113.1,203.0.113.4');
  await untilAllHave('203.0.113.1,203.0.113.4');
});

await t.test('the chart with no values runs the main job too', (t) => checkMainJob(t, { plane }));

await t.test('a rolling upgrade under constant creates lets no Service in without its value', async (t) => {
  const [before, after] = ['203.0.113.1,203.0.113.4', '203.0.113.1,203.0.113.4,203.0.113.100'];
  const oldPods = (await install.pods()).map((pod) => pod.metadata.name);
  const firstValues = await workload.createConstantlyDuring(() =>
    install.helm('upgrade', '--set=settings.defaultGateway=203.0.113.100'),
  );

  t.comment(`first stored values: ${JSON.stringify(firstValues)}`);
  t.strictSame(Object.keys(firstValues).sort(), [before, after]);
  t.notOk(
    (await install.pods()).some((pod) => oldPods.includes(pod.metadata.name)),
    'both pods are new',
  );
  await untilAllHave(after);
});

await t.test('a mounted Secret is served, and so is its renewal', async (t) => {
  const folder = join(plane.folder, 'certs');
  async function issue() {
    await mustRun(process.execPath, [EXECUTABLE, 'certs', `--out-dir=${folder}`]);
    const files = [`--cert=${folder}/tls.crt`, `--key=${folder}/tls.key`];
    const input = await install.kubectl(
      'create',
      'secret',
      'tls',
      'own',
      ...files,
      '--dry-run=client',
      '-o=json',
    );
    await plane.kubectl(['apply', '--filename=-'], { input });
    return new X509Certificate(readFileSync(join(folder, 'tls.crt'))).serialNumber;
  }
  async function servedSerials() {
    const replies = (await install.pods()).map((pod) => callPod(plane.api, pod, reviewWith('0')));
    return (await Promise.all(replies)).map(({ serial }) => serial);
  }

  const first = await issue();
  const mounted = ['--set=tls.existingSecret=own', `--set-file=tls.caBundle=${folder}/ca.crt`];
  await install.helm('upgrade', '--reuse-values', '--force-conflicts', ...mounted);
  t.strictSame(await servedSerials(), [first, first]);
  await assertAdmitted(t, 'mounted', '203.0.113.1,203.0.113.4,203.0.113.100');

  const renewed = await issue();
  await until('the renewal', async () => (await servedSerials()).every((serial) => serial === renewed));
  t.strictSame(await install.restartCounts(), [0, 0]);
});

await t.test("the agent's DaemonSet reports what the node has, and the value heeds it", (t) =>
  checkAgent(t, { plane, install, workload }),
);

await t.test('where Pod Security refuses the agent, status says so', (t) => checkPodSecurity(t, { plane }));

await t.test('helm uninstall leaves the Services as they are', (t) =>
  assertUninstalls(t, () => install.helmUninstall()),
);

await t.test('without the webhook, direct serves a Service on the address that the agent discovers', (t) =>
  checkDirect(t, { plane, install }),
);
