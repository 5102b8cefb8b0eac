// Finding the install, the guards of `sweep`, and what people expect from kubectl.
import { symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import t from 'tap';
import { parse, stringify } from 'yaml';
import { EXECUTABLE, NAMESPACE } from '../../dev/install.js';
import { loadBalancer } from '../../dev/objects.js';
import { run, start, until } from '../../dev/processes.js';
import { startCluster } from '../support/cluster.js';
import { asPerson, pathWithKubectl, personWith, unwrapped } from '../support/reports.js';

const [A, B] = ['203.0.113.1', '203.0.113.2'];
const cluster = await startCluster(t);
const { api } = cluster;
const admin = asPerson(cluster);
const configMaps = (namespace) => `/api/v1/namespaces/${namespace}/configmaps`;
const shipped = await api.get(`${configMaps(NAMESPACE)}/nodevip`);
const lines = async (...args) => (await admin.text(args)).stdout.trim().split('\n');

/** What `status` and `sweep` know of an install. */
const installIn = (namespace, data) =>
  api.post(configMaps(namespace), {
    metadata: { name: 'nodevip', labels: shipped.metadata.labels },
    data: { ...shipped.data, NODEVIP_SYSTEM_NAMESPACE: namespace, ...data },
  });
const uninstall = (namespace) => api.delete(`${configMaps(namespace)}/nodevip`);

await api.post('/api/v1/namespaces', { metadata: { name: 'shop' } });
await cluster.setNodes({ a: { external: [A] } });
await cluster.create('web', { metadata: { labels: { tier: 'edge' } } });
await cluster.create('db');
await cluster.create('cart', { metadata: { namespace: 'shop', labels: { tier: 'edge' } } });

await t.test('the install is found wherever it is, and with several the user is asked', async (t) => {
  await installIn('kube-system');
  t.match(await admin.json(['status']), {
    install: `${NAMESPACE}/nodevip`,
    notices: [/--system-namespace kube-system/],
  });
  await uninstall(NAMESPACE);
  const { install, notices } = await admin.json(['status']);
  t.strictSame([install, notices], ['kube-system/nodevip', []]);
  await installIn('kube-public');
  for (const args of [['status'], ['explain', 'web'], ['sweep']])
    t.match(await admin.text(args), {
      code: 2,
      stderr: /several installs[^]*namespace kube-public\n.*namespace kube-system\n$/,
    });
  t.has(await admin.json(['status', '--system-namespace=kube-public']), { install: 'kube-public/nodevip' });
  await uninstall('kube-public');
});

await t.test('sweep -n keeps to one namespace, and a tenant finds the install by its records', async (t) => {
  t.strictSame(await lines('sweep', '-n', 'shop', '-o', 'name'), ['service/cart']);
  t.strictSame([await cluster.value('cart', 'shop'), await cluster.value('web')], [A, undefined]);
  const tenant = await personWith(
    cluster,
    [{ apiGroups: [''], resources: ['services'], verbs: ['get', 'list'] }],
    'shop',
  );
  t.has(await tenant.json(['status', '-n', 'shop']), {
    install: 'kube-system/nodevip',
    services: [{ name: 'cart' }],
  });
  t.notMatch((await tenant.text(['explain', 'shop/cart'])).stdout, 'adopt');
  await admin.text(['sweep']);
});

await t.test('--adopt is refused while the owner runs', async (t) => {
  const leases = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases';
  const spec = {
    holderIdentity: 'pod',
    leaseDurationSeconds: 600,
    renewTime: new Date().toISOString().replace('Z', '000Z'),
  };
  await api.post(leases, { metadata: { name: 'nodevip' }, spec });
  const before = await cluster.service('web');
  const adopt = ['sweep', '--adopt', '--name=nodevip', `--system-namespace=${NAMESPACE}`];
  t.match(await admin.text(adopt), {
    code: 1,
    stderr: /Nothing was written. The install kube-system\/nodevip is running.*default\/web/,
  });
  t.strictSame(await cluster.service('web'), before);
  await api.delete(`${leases}/nodevip`);
  t.match(await admin.text(adopt), { code: 0, stdout: '3 recorded' });
  await uninstall('kube-system');
});

await t.test('with no install to read, the defaults strip nothing', async (t) => {
  await cluster.patch('db', { metadata: { labels: { enablezlan: null } } });
  const refused = await admin.text(['sweep']);
  t.match(refused, {
    code: 1,
    stderr: /Nothing was written.*remove the value of default\/db.*--service-selector 'enablezlan=true'/,
  });
  t.equal(await cluster.value('db'), A);
  t.equal((await admin.text(['sweep', '--service-selector', 'enablezlan=true'])).code, 0);
  t.equal(await cluster.value('db'), undefined);
  await installIn(NAMESPACE);
});

await t.test('a namespace that does not exist is an error', async (t) => {
  for (const command of ['status', 'explain', 'sweep'])
    t.match(await admin.text([command, '-n', 'nosuch']), {
      code: 1,
      stdout: /^$/,
      stderr: 'There is no namespace nosuch.',
    });
});

await t.test('names, labels and formats', async (t) => {
  t.strictSame(await lines('explain', 'svc', 'web', 'db', '-o', 'name'), ['service/web', 'service/db']);
  t.strictSame(await lines('explain', 'Service/Web', 'shop/cart', 'no/a', '-oname'), [
    'service/web',
    'service/cart',
    'node/a',
  ]);
  t.strictSame(await lines('explain', '-l', 'tier in (edge)', '-o', 'name'), ['service/web']);
  t.strictSame(await lines('status', '-l', 'tier=edge', '-o', 'name'), ['service/web', 'service/cart']);
  const { code: _, ...json } = await admin.json(['explain', '-A']);
  t.strictSame(parse((await admin.text(['explain', '-A', '-o', 'yaml'])).stdout, { version: '1.1' }), json);
  const node = unwrapped((await admin.text(['explain', 'node', 'a'])).stdout);
  t.match(
    node,
    new RegExp(`^Node a State: Listed.*Status: Ready Services: default/web, shop/cart ADDRESS FROM ${A}`),
  );
  t.match(await admin.text(['explain', 'node/z']), { code: 1, stderr: 'There is no Node z.' });
  t.equal((await admin.text(['version'])).stdout, (await admin.text(['--version'])).stdout);
});

await t.test('several files, folders, and what the server would refuse', async (t) => {
  const file = (name, patch) => stringify(loadBalancer(name, patch));
  const folder = t.testdir({
    'a, b.yaml': file('one'),
    'b.json': JSON.stringify(loadBalancer('two')),
    'pod.yml': 'apiVersion: v1\nkind: Pod\n',
    'README.md': '# no',
    deeper: { 'c.yaml': file('three') },
  });
  const named = (...args) => lines('explain', '-o', 'name', ...args);
  t.strictSame(await named('-f', join(folder, 'a, b.yaml'), '-f', join(folder, 'b.json')), [
    'service/one',
    'service/two',
  ]);
  t.strictSame(await named('-f', folder), ['service/one', 'service/two']);
  t.strictSame(await named('-R', '-f', folder), ['service/one', 'service/two', 'service/three']);
  const refusal = (ports) => admin.text(['explain', '-f', '-'], { input: file('new', { spec: { ports } }) });
  t.match(await refusal(null), {
    code: 1,
    stderr: /would refuse the Service default\/new: it has no spec.ports/,
  });
  t.match(await refusal([{ port: 80 }, { port: 81 }]), {
    code: 1,
    stderr: /would refuse .*spec.ports\[0\].name: Required/,
  });
});

await t.test('--as and --request-timeout', async (t) => {
  t.match(await admin.text(['explain', 'web', '--as=nobody']), {
    code: 1,
    stderr: /User "nobody" cannot get/,
  });
  const { services } = await admin.json([
    'explain',
    'db',
    '--as=x',
    '--as-group=system:masters',
    '--request-timeout=30s',
  ]);
  t.match(services[0].findings[0].commands, ['kubectl --as=x --as-group=system:masters -n default label']);
  t.match(await admin.text(['status', '--request-timeout=1ms']), {
    code: 1,
    stderr: /Cannot reach the API server/,
  });
  t.equal((await admin.text(['status', '--as-group=a'])).code, 2);
});

await t.test('--watch prints again after a change', async (t) => {
  const watch = start(process.execPath, [EXECUTABLE, 'status', '-w'], {
    env: { KUBECONFIG: cluster.kubeconfig },
  });
  t.teardown(() => watch.stop());
  await until('the first report', () => watch.stdout.includes('found.'));
  await cluster.setNodes({ b: { external: [B] } });
  await until('the second', () => watch.stdout.includes(B));
  t.match(watch.stdout, /\n--- \d\d:\d\d:\d\d\nInstall /);
});

await t.test('completion in bash, and through kubectl', async (t) => {
  const bin = t.testdir();
  for (const name of ['nodevip', 'kubectl-nodevip', 'kubectl_complete-nodevip'])
    symlinkSync(EXECUTABLE, join(bin, name));
  const env = { PATH: [bin, pathWithKubectl(cluster)].join(delimiter), KUBECONFIG: cluster.kubeconfig };
  const script =
    'source <(nodevip completion bash); COMP_LINE=$1 COMP_POINT=${#1}; _nodevip; echo "${COMPREPLY[*]}"';
  const offers = {
    'nodevip sw': 'sweep',
    'nodevip sweep --dry': '--dry-run',
    'nodevip status --output=y': 'yaml',
    'nodevip explain -n sh': 'shop',
    'nodevip explain -n shop ': 'cart',
    'nodevip explain node/': 'node/a node/b',
    'nodevip explain -f ': '',
  };
  for (const [line, expected] of Object.entries(offers))
    t.equal((await run('bash', ['-c', script, 'bash', line], { env })).stdout, `${expected}\n`, line);
  const { stdout } = await run(cluster.kubectlPath, ['__complete', 'nodevip', 'explain', 'w'], { env });
  t.equal(stdout, 'web\n:4\n');
});
