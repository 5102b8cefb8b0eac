import { cpSync, readFileSync } from 'node:fs';
import { test } from 'tap';
import { parse } from 'yaml';
import { CHART, RENDERED, renderChart, setFields, VERSION } from '../../dev/render-manifests.js';
import { MONITORING, PEM, render, selects } from '../support/chart.js';

const read = (path) => readFileSync(path, 'utf8');

const defaults = await render();

const COMMON_RIGHTS = [
  'endpointslices * list,patch',
  'nodes * list,watch',
  'services * get,list,watch,patch',
  'servicecidrs kubernetes get',
  'events * create,patch',
  'configmaps nodevip get',
  'leases nodevip get,update,create',
];

test('the manifests are what the chart renders', async (t) => {
  t.equal(read(RENDERED), await renderChart(), 'if not, run `npm run manifests`');
  t.notMatch(read(RENDERED), /helm/i);
});

test('the chart has the version of the package', async (t) => {
  const { version } = JSON.parse(read(new URL('../../package.json', import.meta.url)));
  t.hasStrict(parse(read(`${CHART}/Chart.yaml`)), { version, appVersion: version });
});

test('every value is in the reference', async (t) => {
  const paths = (value, path) =>
    value?.constructor === Object && Object.keys(value).length > 0 && path.at(-1) !== 'resources'
      ? Object.entries(value).flatMap(([key, child]) => paths(child, [...path, key]))
      : [path.join('.')];
  const reference = read(new URL('../../docs/chart.md', import.meta.url));
  const values = paths(parse(read(`${CHART}/values.yaml`)), []);
  t.strictSame(
    values.filter((path) => !reference.includes(`\`${path}\``)),
    [],
  );
});

test('the default rights are these and no more', async (t) => {
  const forCertificates = [
    'mutatingwebhookconfigurations nodevip get,patch',
    'secrets nodevip-tls get,patch,create',
  ];
  t.strictSame(defaults.rights.toSorted(), [...COMMON_RIGHTS, ...forCertificates].toSorted());
  t.strictSame(defaults.agentRights, ['nodes * list,watch,patch', 'services * list']);
});

test("the Job's pods are behind neither the Service nor the disruption budget", async (t) => {
  const { all, servePod, sweepPod } = await render({ podLabels: { 'app.kubernetes.io/component': 'mine' } });
  for (const labels of [
    all('Service')[0].spec.selector,
    all('PodDisruptionBudget')[0].spec.selector.matchLabels,
  ]) {
    t.strictSame([selects(labels, servePod), selects(labels, sweepPod)], [true, false]);
  }
});

test('one selector gives both SERVICE_LABEL and the objectSelector', async (t) => {
  const matchExpressions = [
    { key: 'tier', operator: 'In', values: ['edge', 'dmz'] },
    { key: 'env', operator: 'NotIn', values: ['dev'] },
    { key: 'team', operator: 'Exists' },
    { key: 'example.com/skip', operator: 'DoesNotExist' },
  ];
  const cases = [
    [null, 'enablezlan=true', { matchLabels: { enablezlan: 'true' } }],
    [{}, '', {}],
    [
      { matchLabels: { expose: true, id: 1_000_000 } },
      'expose=true,id=1000000',
      { matchLabels: { expose: 'true', id: '1000000' } },
    ],
    [{ matchExpressions }, 'tier in (edge,dmz),env notin (dev),team,!example.com/skip', { matchExpressions }],
  ];
  for (const [serviceSelector, text, objectSelector] of cases) {
    const { settings, webhook } = await render({ settings: { serviceSelector } });
    t.strictSame([settings.SERVICE_LABEL, webhook.objectSelector], [text, objectSelector]);
  }
});

test('settings reach the ConfigMap as text, and roll the pods', async (t) => {
  const { settings, webhook, servePod } = await render({
    settings: {
      nodeSelector: '',
      watchNamespaces: ['shop', '123'],
      denyCidrs: ['10.0.0.0/8', 'fc00::/7'],
      defaultGateway: '2001:db8::1',
      notReadyGrace: 300,
      allowInternalIps: true,
      flapLimit: 0,
      noNudge: true,
    },
  });
  t.hasStrict(settings, {
    NODE_LABEL: '',
    NODEVIP_WATCH_NAMESPACES: 'shop,123',
    NODEVIP_DENY_CIDRS: '10.0.0.0/8,fc00::/7',
    ZERO_GATEWAY_IP: '2001:db8::1',
    NODEVIP_NOT_READY_GRACE: '300',
    NODEVIP_ALLOW_INTERNAL_IPS: 'true',
    NODEVIP_FLAP_LIMIT: '0',
    NODEVIP_NO_NUDGE: 'true',
  });
  t.strictSame(webhook.namespaceSelector.matchExpressions, [
    { key: 'kubernetes.io/metadata.name', operator: 'In', values: ['shop', '123'] },
  ]);
  t.strictNotSame(servePod.metadata.annotations, defaults.servePod.metadata.annotations);
});

test('a second install shares no object and selects no pod of the first', async (t) => {
  const values = { metrics: MONITORING, tls: { clientCa: PEM, certManager: { enabled: true } } };
  for (const mode of [{}, values]) {
    const other = await render({ ...mode, name: 'edge' }, { namespace: 'lb' });
    t.notMatch(
      JSON.stringify(other.objects),
      /"(name|secretName|serviceAccountName|policyName|namespace)":"nodevip/,
    );
    t.hasStrict(other.settings, { NODEVIP_NAME: 'edge', NODEVIP_SYSTEM_NAMESPACE: 'lb' });
    t.match(other.webhook.matchConditions[0].expression, "'system:serviceaccount:lb:edge'");
    t.notOk(selects(other.all('Service')[0].spec.selector, defaults.servePod));
  }
});

test('an existing Secret is mounted, and the rights over certificates go', async (t) => {
  const { all, rights, settings, servePod, webhook } = await render({
    tls: { existingSecret: 'own', caBundle: PEM, clientCa: PEM },
  });
  t.strictSame(rights, COMMON_RIGHTS);
  t.strictSame(all('Secret'), []);
  t.notOk(all('ValidatingAdmissionPolicy').some(({ metadata }) => metadata.name === 'nodevip'));
  t.equal(atob(webhook.clientConfig.caBundle), PEM);
  t.strictSame(servePod.spec.volumes, [
    { name: 'tls', secret: { secretName: 'own' } },
    { name: 'client-ca', configMap: { name: 'nodevip-client-ca' } },
  ]);
  t.hasStrict(all('ConfigMap')[1], { metadata: { name: 'nodevip-client-ca' }, data: { 'ca.crt': PEM } });
  const [tls, clientCa] = servePod.spec.containers[0].volumeMounts.map(({ mountPath }) => mountPath);
  t.hasStrict(settings, {
    NODEVIP_TLS_CERT_FILE: `${tls}/tls.crt`,
    NODEVIP_TLS_KEY_FILE: `${tls}/tls.key`,
    NODEVIP_CLIENT_CA_FILE: `${clientCa}/ca.crt`,
  });
});

test('cert-manager gets an unbroken chain, or the given issuer', async (t) => {
  const { all, rights, servePod } = await render({ tls: { certManager: { enabled: true } } });
  const named = (kind, name) => all(kind).find(({ metadata }) => metadata.name === name).spec;
  const source = all('MutatingWebhookConfiguration')[0].metadata.annotations[
    'cert-manager.io/inject-ca-from'
  ];
  t.equal(source, 'nodevip-system/nodevip');
  const serving = named('Certificate', 'nodevip');
  t.strictSame(serving.dnsNames, ['nodevip.nodevip-system.svc']);
  t.equal(serving.secretName, servePod.spec.volumes[0].secret.secretName);
  const { secretName } = named('Issuer', serving.issuerRef.name).ca;
  const ca = all('Certificate').find(({ spec }) => spec.isCA && spec.secretName === secretName).spec;
  t.strictSame(named('Issuer', ca.issuerRef.name), { selfSigned: {} });
  t.strictSame(rights, COMMON_RIGHTS);

  const issuerRef = { kind: 'ClusterIssuer', name: 'corporate' };
  const own = await render({ tls: { certManager: { enabled: true, issuerRef } } });
  t.strictSame(
    [...own.all('Certificate'), ...own.all('Issuer')].map(({ spec }) => spec.issuerRef),
    [issuerRef],
  );
});

test('placement and image values reach every pod', async (t) => {
  const placement = {
    nodeSelector: { 'kubernetes.io/arch': 'arm64' },
    tolerations: [{ operator: 'Exists' }],
    affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [] } },
    priorityClassName: 'system-cluster-critical',
    imagePullSecrets: [{ name: 'registry' }],
  };
  const digest = `sha256:${'a'.repeat(64)}`;
  const image = { repository: 'example.com/nodevip', tag: 20260101, digest };
  const { servePod, sweepPod } = await render({ ...placement, image, podAnnotations: { note: 'a: "b"' } });
  for (const { metadata, spec } of [servePod, sweepPod]) {
    t.hasStrict(spec, placement);
    t.equal(spec.containers[0].image, `example.com/nodevip:20260101@${digest}`);
    t.equal(metadata.annotations.note, 'a: "b"');
  }
});

test('a released chart pins its own image, and no other', async (t) => {
  const [chart, own, mine] = [t.testdir(), `sha256:${'a'.repeat(64)}`, `sha256:${'b'.repeat(64)}`];
  cpSync(CHART, chart, { recursive: true });
  setFields(`${chart}/Chart.yaml`, { 'annotations.image': `nodevip:${VERSION}@${own}` });
  for (const [image, expected] of [
    [{}, `nodevip:${VERSION}@${own}`],
    [{ tag: 'patched' }, 'nodevip:patched'],
    [{ repository: 'example.com/mine' }, `example.com/mine:${VERSION}`],
    [{ digest: mine }, `nodevip:${VERSION}@${mine}`],
  ]) {
    t.equal((await render({ image }, { chart })).servePod.spec.containers[0].image, expected);
  }
});

test("objects have the release's name as their instance, and the ServiceMonitor finds them by it", async (t) => {
  const values = { metrics: MONITORING, direct: { enabled: true }, agent: { enabled: true } };
  const { objects, all } = await render(values, { release: 'edge' });
  const instances = objects.map(({ metadata }) => metadata.labels['app.kubernetes.io/instance']);
  t.strictSame([...new Set(instances)], ['edge']);
  const [monitor] = all('ServiceMonitor');
  t.ok(all('Service').every((service) => selects(monitor.spec.selector.matchLabels, service)));
});

test('optional objects come and go', async (t) => {
  const { all } = await render({
    cronJob: { enabled: false },
    podDisruptionBudget: { enabled: false },
    metrics: { ...MONITORING, serviceMonitor: { enabled: true, labels: { release: 'prometheus' } } },
    settings: { noSweep: true },
  });
  t.strictSame([...all('CronJob'), ...all('PodDisruptionBudget')], []);
  const [monitor] = all('ServiceMonitor');
  t.equal(monitor.metadata.labels.release, 'prometheus');
  t.ok(selects(monitor.spec.selector.matchLabels, all('Service')[0]));
  const alerts = all('PrometheusRule')[0].spec.groups[0].rules.map(({ alert }) => alert);
  t.strictSame([alerts.includes('NodevipDown'), alerts.includes('NodevipNoLeader')], [true, false]);
});

test('wrong values are refused by name', async (t) => {
  const selector = (serviceSelector) => ({ settings: { serviceSelector } });
  const cases = [
    [{ replicaCount: 3 }, /'replicaCount' not allowed/],
    [{ name: 'Node_VIP' }, /at '\/name'/],
    [{ settings: { settle: 'soon' } }, /at '\/settings\/settle'/],
    [{ settings: { denyCidrs: true } }, /at '\/settings\/denyCidrs'/],
    [{ settings: { defaultGateway: '10.0.0.300' } }, /at '\/settings\/defaultGateway'/],
    [selector('app=web'), /at '\/settings\/serviceSelector'/],
    [selector({ app: 'web' }), /'app' not allowed/],
    [selector({ matchLabels: { app: 'web,other' } }), /matchLabels\/app'/],
    [selector({ matchExpressions: [{ key: 'a', operator: 'Gt', values: ['1'] }] }), /0\/operator'/],
    [selector({ matchExpressions: [{ key: 'a', operator: 'In' }] }), /missing property 'values'/],
    [{ tls: { existingSecret: 'own' } }, /needs tls.caBundle/],
    [{ tls: { caBundle: PEM } }, /goes with tls.existingSecret/],
    [{ tls: { existingSecret: 'own', caBundle: btoa(PEM) } }, /at '\/tls\/caBundle'/],
    [{ tls: { clientCa: `${PEM}-----BEGIN PRIVATE KEY-----` } }, /at '\/tls\/clientCa'/],
    [{ tls: { existingSecret: 'own', certManager: { enabled: true } } }, /not both/],
  ];
  for (const [values, message] of cases)
    await t.rejects(renderChart(values), message, JSON.stringify(values));
});
