// The health of the install.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { issueCa, issueServing, lifetimeOf } from '../../src/kube-vip/webhook/certs/issue.ts';
import { aimWebhook, applyManifests, NAMESPACE, nodevip, webhookPath } from '../../dev/install.js';
import { freePort, until } from '../../dev/processes.js';
import { VERSION } from '../../dev/render-manifests.js';
import { startCluster } from '../support/cluster.js';
import { asPerson, personWith, unwrapped } from '../support/reports.js';

const cluster = await startCluster(t);
const admin = asPerson(cluster);
const { api } = cluster;
const DEPLOYMENT = `/apis/apps/v1/namespaces/${NAMESPACE}/deployments/nodevip`;
const LEASE = `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases/nodevip`;
const SECRETS = `/api/v1/namespaces/${NAMESPACE}/secrets`;
const READ = { verbs: ['get', 'list'] };
const reader = await personWith(cluster, [
  { ...READ, apiGroups: [''], resources: ['nodes', 'services', 'configmaps'] },
  {
    ...READ,
    apiGroups: ['apps', 'batch', 'coordination.k8s.io', 'admissionregistration.k8s.io'],
    resources: ['*'],
  },
]);

const base64 = (text) => Buffer.from(text).toString('base64');
const reasons = ({ findings }) => findings.map(({ reason }) => reason);
const states = ({ checks }) => Object.fromEntries(checks.map(({ name, state }) => [name, state]));
const setCaBundle = (pem) =>
  api.jsonPatch(webhookPath(), [
    { op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: base64(pem) },
  ]);
/** No controller manager runs here, so the test reports for it. */
const setReady = (readyReplicas) =>
  api.patch(`${DEPLOYMENT}/status`, { status: { observedGeneration: 1, replicas: 2, readyReplicas } });
const webhookIs = (state) =>
  until(`the webhook to be ${state}`, async () => {
    const report = await admin.json(['status']);
    return states(report).webhook === state && report;
  });

async function lead(t, options) {
  const replica = await cluster.serve(t, options);
  await until('a leader', async () => (await api.get(LEASE)).spec.holderIdentity);
  await Promise.all([setReady(2), cluster.setAgentsReady(2, 2)]);
  return replica;
}

async function reinstall(values) {
  await api.delete(webhookPath());
  await applyManifests(cluster, values);
  await aimWebhook(cluster, cluster.webhookPort);
}

await t.test(
  'an install whose pods never ran is stopped, and its empty caBundle is not blamed',
  async (t) => {
    const report = await admin.json(['status']);
    t.strictSame([report.code, reasons(report)], [1, ['WebhookStopped', 'NoLeader']]);
  },
);

await t.test('a healthy install', async (t) => {
  await lead(t);
  const report = await admin.json(['status']);
  t.has(report, { code: 0, healthy: true, install: 'nodevip-system/nodevip' }, 'even with no Node at all');
  const names = [
    'webhook',
    'selectors',
    'certificate',
    'caBundle',
    'replicas',
    'leader',
    'settings',
    'cronjob',
    'agent',
  ];
  t.strictSame(states(report), Object.fromEntries(names.map((name) => [name, 'ok'])));
  t.match(await admin.text(['status']), { code: 0, stdout: /\nNo problem found in the cluster\.\n$/ });
  t.equal((await api.get('/api/v1/services')).items.length, 2, 'the dry run stored nothing');

  await t.test('with read-only rights', async (t) => {
    const partial = await reader.json(['status']);
    t.has(
      { code: partial.code, ...states(partial) },
      { code: 0, webhook: 'unknown', certificate: 'unknown', leader: 'ok' },
    );
    t.match(partial.notices, [
      /You lack the right to: create services, for a dry run; get secrets in nodevip-system/,
    ]);
  });

  await t.test('with the rights of a tenant, the webhook is still proved', async (t) => {
    const rules = [{ apiGroups: [''], resources: ['services'], verbs: ['list', 'create'] }];
    const partial = await (
      await personWith(cluster, rules, 'kube-public')
    ).json(['status', '-n', 'kube-public']);
    t.has({ ...partial, ...states(partial) }, { code: 0, nodes: null, webhook: 'ok', leader: 'unknown' });
  });

  await t.test('with no rights, nothing is claimed', async (t) => {
    const nobody = await personWith(cluster, []);
    t.strictSame(new Set(Object.values(states(await nobody.json(['status'])))), new Set(['unknown']));
    t.match(await nobody.text(['status']), { code: 1, stdout: /Nothing could be checked/ });
  });

  await t.test('settings that the webhook and the leader do not share', async (t) => {
    const differing = await admin.json(['status', '--service-selector=team=a', '--watch-namespaces=default']);
    t.strictSame(reasons(differing), ['SelectorMismatch', 'SelectorMismatch', 'SettingsDiffer']);
    t.match(differing.findings[0].message, 'objectSelector is enablezlan=true, but by the settings team=a');
  });

  await t.test('another name is not registered', async (t) => {
    t.match(reasons(await admin.json(['status', '--name=other'])), ['WebhookNotRegistered']);
  });

  await t.test('a failing CronJob', async (t) => {
    const path = `/apis/batch/v1/namespaces/${NAMESPACE}/cronjobs/nodevip-sweep/status`;
    const lastScheduleTime = new Date(Date.now() - 60_000).toISOString();
    await api.patch(path, { status: { lastScheduleTime } });
    t.strictSame(reasons(await admin.json(['status'])), ['SweepFailing']);
    await api.patch(path, { status: { lastSuccessfulTime: new Date().toISOString() } });
    t.match((await admin.text(['status', '-o', 'wide'])).stdout, /cronjob +ok +last success \dm ago/);
  });

  await t.test('a sound webhook that cannot be reached is neither stopped nor distrusted', async (t) => {
    await aimWebhook(cluster, await freePort());
    t.teardown(() => aimWebhook(cluster, cluster.webhookPort));
    t.strictSame(reasons(await webhookIs('problem')), ['WebhookUnreachable']);
  });
});

await t.test('a stopped webhook', async (t) => {
  await setReady(0);
  const report = await webhookIs('problem');
  t.strictSame(reasons(report), ['WebhookStopped', 'NoLeader', 'ReplicasNotReady']);
  t.equal(states(report).caBundle, 'ok');
  t.match(await admin.text(['status']), { code: 1, stdout: /WebhookStopped: No replica is running/ });
  t.strictSame(
    reasons(await reader.json(['status'])),
    ['NoLeader', 'ReplicasNotReady'],
    'read-only rights see it too',
  );
});

await t.test("an image of another version than the chart's", async (t) => {
  const mismatches = async () =>
    (await reader.json(['status'])).findings.filter(({ reason }) => reason === 'VersionMismatch');
  const renewTime = new Date().toISOString().replace('Z', '000Z');
  const leads = (holderIdentity) =>
    api.patch(LEASE, { spec: { holderIdentity, renewTime, leaseDurationSeconds: 600 } });
  const path = '/spec/template/spec/containers/0/image';
  const tag = (version) => api.jsonPatch(DEPLOYMENT, [{ op: 'replace', path, value: `nodevip:${version}` }]);
  const found = [{ message: `the image is version 0.1.0, and the chart ${VERSION}` }];

  await leads('nodevip-1_3cc13122');
  t.match(await mismatches(), found, 'an old build under the new tag');
  await api.patch(`${DEPLOYMENT}/status`, { status: { updatedReplicas: 1 } });
  t.strictSame(await mismatches(), [], 'an old leader in a rollout is no fault');
  await api.patch(`${DEPLOYMENT}/status`, { status: { updatedReplicas: null } });

  await tag('0.1.0');
  await leads(`nodevip-1_3cc13122_v${VERSION}`);
  t.strictSame(await mismatches(), [], 'the right build under any tag');
  await leads('');
  t.match(await mismatches(), found, 'an old tag whose pods do not start');
  await tag(VERSION);
});

await t.test('a replica that cannot pull its image', async (t) => {
  const { metadata, spec } = (await api.get(DEPLOYMENT)).spec.template;
  const pod = `/api/v1/namespaces/${NAMESPACE}/pods`;
  await api.post(pod, { metadata: { ...metadata, name: 'nodevip-1' }, spec });
  const waitsIn = (reason) => {
    const container = {
      name: spec.containers[0].name,
      image: 'nodevip:0.1.0',
      state: { waiting: { reason } },
    };
    return api.patch(`${pod}/nodevip-1/status`, { status: { containerStatuses: [container] } });
  };
  await waitsIn('ImagePullBackOff');
  const [first] = (await admin.json(['status'])).findings;
  t.match(first, {
    reason: 'ImageNotPulled',
    message: /^nodevip:0.1.0.*ImagePullBackOff/,
    remedy: /image.repository.*images import/,
  });
  await waitsIn('CrashLoopBackOff');
  t.match((await admin.json(['status'])).findings.at(-1), {
    reason: 'ReplicasNotReady',
    message: /nodevip-1: CrashLoopBackOff/,
  });
  await api.delete(`${pod}/nodevip-1`);
});

await t.test('the dry run follows any selector, class and watched namespaces', async (t) => {
  await api.post('/api/v1/namespaces', { metadata: { name: 'shop' } });
  const matchExpressions = [
    { key: 'tier', operator: 'In', values: ['edge', 'dmz'] },
    { key: 'tier', operator: 'NotIn', values: ['edge'] },
    { key: 'team', operator: 'Exists' },
    { key: 'skip', operator: 'DoesNotExist' },
  ];
  await reinstall({
    settings: {
      serviceSelector: { matchExpressions },
      watchNamespaces: ['gone', 'shop'],
      loadBalancerClass: 'example.com/lb',
    },
  });
  await lead(t, { probe: { metadata: { namespace: 'shop', labels: { tier: 'dmz', team: 'a' } } } });
  const report = await admin.json(['status']);
  t.strictSame([report.code, report.checks[0].detail], [0, 'answered a dry-run create in shop']);
});

await t.test('with certificates of your own', async (t) => {
  const folder = t.testdir();
  await nodevip(['certs', '--out-dir', folder, '--hosts', '127.0.0.1']);
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  await api.post(SECRETS, { metadata: { name: 'own' }, data: { 'tls.crt': base64(read('tls.crt')) } });
  await reinstall({ tls: { existingSecret: 'own', caBundle: read('ca.crt') } });
  await lead(t, {
    env: { NODEVIP_TLS_CERT_FILE: join(folder, 'tls.crt'), NODEVIP_TLS_KEY_FILE: join(folder, 'tls.key') },
  });
  t.equal((await admin.json(['status'])).code, 0, 'all is well');
  const otherCa = await issueCa(lifetimeOf(365, Date.now()));

  await t.test('a broken caBundle', async (t) => {
    const bundles = [
      [otherCa.cert, 'did not sign the certificate in own'],
      ['not a certificate', 'holds no readable certificate'],
      ['', 'is empty'],
    ];
    for (const [pem, words] of bundles) {
      await setCaBundle(pem);
      t.strictSame(reasons(await webhookIs('problem')), ['BrokenCaBundle'], words);
      t.match(unwrapped((await admin.text(['status'])).stdout), `the caBundle ${words}`);
    }
    t.strictSame(
      reasons(await reader.json(['status'])),
      ['BrokenCaBundle'],
      'read-only rights see an empty one',
    );
  });

  await t.test('a certificate that is about to expire, and for another name', async (t) => {
    const old = await issueServing(
      otherCa,
      ['elsewhere.example'],
      lifetimeOf(365, Date.now() - 360 * 86_400_000),
    );
    await setCaBundle(otherCa.cert + read('ca.crt'));
    await api.patch(`${SECRETS}/own`, { data: { 'tls.crt': base64(old.cert) } });
    t.strictSame(reasons(await webhookIs('ok')), ['WrongCertificate', 'CertificateExpiring']);
  });
});
