// What the API server makes of the shipped manifests, with no nodevip running.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { createApi } from '../../dev/api.js';
import { startControlPlane } from '../../dev/control-plane.js';
import { loadBalancer, servicePath } from '../../dev/objects.js';
import { mustRun, until } from '../../dev/processes.js';
import { CHART } from '../../dev/render-manifests.js';
import { tool } from '../../dev/tools.js';

const MANIFESTS = fileURLToPath(new URL('../../manifests', import.meta.url));
const webhookOf = (name) => `/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/${name}`;

const plane = await startControlPlane();
t.teardown(() => plane.stop());
const helm = async (...args) =>
  mustRun(await tool('helm'), [...args, CHART, '--namespace=nodevip-system', '--set=name=second'], {
    env: { KUBECONFIG: plane.kubeconfig, HOME: plane.folder },
  });

/** Fills in what a running install would, and gives a function that reads it back. */
async function fillIn(name) {
  const secret = `/api/v1/namespaces/nodevip-system/secrets/${name}-tls`;
  const lease = `/apis/coordination.k8s.io/v1/namespaces/nodevip-system/leases/${name}`;
  await plane.api.patch(secret, { data: { 'tls.crt': btoa('pair') } });
  await plane.api.patch(lease, { spec: { holderIdentity: 'leader' } });
  const caBundle = { op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: btoa('ca') };
  await plane.api.send('PATCH', webhookOf(name), [caBundle], 'application/json-patch+json');
  return async () => [
    atob((await plane.api.get(secret)).data['tls.crt']),
    (await plane.api.get(lease)).spec.holderIdentity,
    atob((await plane.api.get(webhookOf(name))).webhooks[0].clientConfig.caBundle),
  ];
}

await t.test('the defaults apply without a warning, and applying again wipes nothing', async (t) => {
  await plane.kubectl(['apply', '--kustomize', MANIFESTS, '--warnings-as-errors']);
  const readBack = await fillIn('nodevip');
  for (const mode of ['--server-side=false', '--server-side']) {
    await plane.kubectl(['apply', '--kustomize', MANIFESTS, mode]);
    t.strictSame(await readBack(), ['pair', 'leader', 'ca'], mode);
  }
});

await t.test('a misspelt class or annotation gets a warning, and the Service is stored', async (t) => {
  async function warningsFor(loadBalancerClass, annotations) {
    const service = loadBalancer('web', {
      metadata: { labels: null, annotations },
      spec: { loadBalancerClass },
    });
    const { status, warnings } = await plane.api.send('POST', `${servicePath()}?dryRun=All`, service);
    return status === 201 ? warnings.join() : `refused with ${status}`;
  }
  await until('the policy to load', () => warningsFor('nodevip.io/tailscal'));
  t.match(
    await warningsFor('nodevip.io/tailscal'),
    /nothing serves the class nodevip.io\/tailscal; there are/,
  );
  for (const key of ['nodevip.io/pause', 'nodevip.io/nodeSelector', 'NodeVIP.io/paused', 'nodevip/paused']) {
    t.match(await warningsFor('nodevip.io/direct', { [key]: 'x' }), `the annotation ${key} has no effect`);
  }

  const known = ['paused', 'extra-ips', 'node-selector', 'addresses', 'filled-in', 'tailscale-external-ips'];
  const annotations = Object.fromEntries(known.map((name) => [`nodevip.io/${name}`, 'auto']));
  for (const className of [
    undefined,
    'example.com/lb',
    'nodevip.io/direct',
    'nodevip.io/tailscale',
    'nodevip.io/allocator',
  ]) {
    t.equal(await warningsFor(className, annotations), '', className);
  }
  t.equal(await warningsFor(), '');
  const seen = { 'nodevip.io/owner-962ab207': '{}', 'nodevip.io/pause': 'true' };
  t.equal(await warningsFor(undefined, seen), '', "the webhook's own warning is not repeated");
});

await t.test('a second install fits beside the first, and helm upgrade wipes nothing', async (t) => {
  await helm('install', 'second');
  const readBack = await fillIn('second');
  for (const mode of ['--server-side=true', '--server-side=false']) {
    await helm('upgrade', 'second', mode, '--set=settings.logLevel=debug');
    t.strictSame(await readBack(), ['pair', 'leader', 'ca'], mode);
  }
});

await t.test('our ServiceAccount can change its caBundle and nothing else', async (t) => {
  const token = await plane.tokenFor('nodevip-system', 'nodevip');
  const api = createApi({ server: plane.server, ca: readFileSync(plane.caFile), token });
  t.teardown(api.close);
  const patch = (op, path, value, name = 'nodevip') =>
    api.send('PATCH', `${webhookOf(name)}?dryRun=All`, [{ op, path, value }], 'application/json-patch+json');
  const isDenied = ({ status, body }) =>
    status === 403 && body.message.includes('may change only the caBundle');
  await until('the policy to load', async () =>
    isDenied(await patch('add', '/webhooks/0/timeoutSeconds', 9)),
  );

  t.equal((await patch('add', '/webhooks/0/clientConfig/caBundle', btoa('new'))).status, 200);
  t.equal((await patch('remove', '/webhooks/0/clientConfig/caBundle')).status, 200);
  t.equal((await patch('add', '/webhooks/0/clientConfig/caBundle', btoa('new'), 'second')).status, 403);

  const [entry] = (await api.get(webhookOf('nodevip'))).webhooks;
  const owner = { apiVersion: 'v1', kind: 'Namespace', name: 'gone', uid: 'gone' };
  const changes = [
    ['add', '/webhooks/0/rules/0/resources/-', 'secrets'],
    ['add', '/webhooks/0/failurePolicy', 'Fail'],
    ['add', '/webhooks/0/name', 'other.nodevip.io'],
    ['add', '/webhooks/0/clientConfig/service/namespace', 'default'],
    ['add', '/webhooks/0/clientConfig', { url: 'https://127.0.0.1/' }],
    ['remove', '/webhooks/0/clientConfig/service/path'],
    ['remove', '/webhooks/0/objectSelector'],
    ['remove', '/webhooks/0/matchConditions'],
    ['add', '/webhooks/-', { ...entry, name: 'more.nodevip.io' }],
    ['remove', '/webhooks'],
    ['remove', '/metadata/labels'],
    ['add', '/metadata/annotations/note', 'text'],
    ['add', '/metadata/finalizers', ['example.com/stay']],
    ['add', '/metadata/ownerReferences', [owner]],
  ];
  for (const change of changes) t.ok(isDenied(await patch(...change)), `${change[0]} ${change[1]}`);
});
