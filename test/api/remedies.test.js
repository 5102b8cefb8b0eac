// Every command that `status` prints is pasted into a shell as it is.
import t from 'tap';
import { NAMESPACE } from '../../dev/install.js';
import { NODE_LABEL, servicePath, valueOf } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { WITH_COMMANDS } from '../../src/diagnose/finding.ts';
import { CHANGES_OTHERS } from '../../src/diagnose/nodes.ts';
import { startCluster } from '../support/cluster.js';
import { withDirect } from '../support/direct.js';
import { leaderAmong } from '../support/replicas.js';
import { abandon, announce, asPerson, outliveServiceLb, paste, runServiceLb } from '../support/reports.js';

const [A, B, EXTRA, LAN] = ['203.0.113.1', '203.0.113.2', '198.51.100.7', '192.168.1.4'];
const BOTH = `${A},${B}`;
const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';
const AGENT = {
  'app.kubernetes.io/name': 'nodevip',
  'app.kubernetes.io/instance': 'nodevip',
  'app.kubernetes.io/component': 'agent',
};
const DEPLOYMENTS = `/apis/apps/v1/namespaces/${NAMESPACE}/deployments`;
const cluster = await startCluster(t, {
  values: { direct: { enabled: true }, tailscale: { enabled: true, proxyNamespace: 'default' } },
  hosts: {},
});
const { api } = cluster;
const admin = asPerson(cluster);
const direct = withDirect(cluster);
const start = async (options) => leaderAmong([await cluster.serve(t, options)]);
let replica = await start();

const annotated = (annotations, spec = {}) => ({ metadata: { annotations }, spec });
const UNLABELLED = { metadata: { labels: { enablezlan: null } } };
const web = (patch) => () => cluster.create('web', patch);
const webGets = (value) => async (t) => t.equal(await cluster.settlesOn('web', value), value);
const othersGet = (value) => async (t) => t.equal(await cluster.settlesOn('bystander', value), value);
/** No controller manager runs here, so the test reports for it. */
const setReady = (readyReplicas) =>
  api.patch(`${DEPLOYMENTS}/nodevip/status`, {
    status: { observedGeneration: 1, replicas: 2, readyReplicas },
  });

const setNoWebhook = (value) =>
  api.patch(`/api/v1/namespaces/${NAMESPACE}/configmaps/nodevip`, { data: { NODEVIP_NO_WEBHOOK: value } });

async function scaleToZero() {
  await api.patch(`${DEPLOYMENTS}/nodevip`, { spec: { replicas: 0 } });
  await Promise.all([setReady(0), replica.stop()]);
}

/** What the kubelet would do, and only if the Deployment asks for it. */
async function runIfScaled() {
  if ((await api.get(`${DEPLOYMENTS}/nodevip`)).spec.replicas === 0) return;
  replica = await start();
  await setReady(2);
}

/**
 * `setUp` makes the problem. `follow` plays the parts of a cluster that do not run here, and `check` sees what the
 * commands were for. Commands that only look have `shows` in place of both.
 */
const CASES = [
  { reasons: ['NotSelected'], setUp: web(UNLABELLED), check: webGets(BOTH) },
  { reasons: ['NotLoadBalancer'], setUp: web({ spec: { type: 'ClusterIP' } }), check: webGets(BOTH) },
  {
    reasons: ['OtherClass'],
    setUp: web({ spec: { loadBalancerClass: 'example.com/lb' } }),
    check: webGets(BOTH),
  },
  { reasons: ['Paused'], setUp: web(annotated({ 'nodevip.io/paused': 'true' })), check: webGets(BOTH) },
  {
    reasons: ['UnknownKey'],
    setUp: web(annotated({ 'nodevip.io/nodeSelector': 'zone in (b, c),!spot' })),
    check: webGets(B),
  },
  {
    reasons: ['UnknownKey'],
    setUp: web({ metadata: { labels: { 'nodevip.io/extra-ips': EXTRA } } }),
    check: webGets(`${EXTRA},${BOTH}`),
  },
  {
    reasons: ['UnknownKey'],
    setUp: () => cluster.setNodes({ b: { external: [B], labels: { 'nodevip.io/dedicate': 'true' } } }),
    check: othersGet(A),
  },
  {
    reasons: ['UnknownClass'],
    setUp: web({ spec: { loadBalancerClass: 'nodevip.io/tailscal' } }),
    check: async (t) =>
      t.equal((await cluster.service('web')).spec.loadBalancerClass, 'nodevip.io/tailscale'),
  },
  { reasons: ['IgnoredByKubeVip'], setUp: web(annotated({ 'kube-vip.io/ignore': 'true' })) },
  {
    reasons: ['LeaseWithLocalPolicy'],
    setUp: web(annotated({ 'kube-vip.io/leaseName': 'all' }, { externalTrafficPolicy: 'Local' })),
  },
  {
    reasons: ['PinIgnored'],
    setUp: web(annotated({ 'lbipam.cilium.io/ips': EXTRA, 'nodevip.io/extra-ips': '198.51.100.1' })),
    check: webGets(`198.51.100.1,${EXTRA},${BOTH}`),
  },
  {
    reasons: ['LoadBalancerIPIgnored'],
    setUp: web({ spec: { loadBalancerIP: EXTRA } }),
    check: webGets(`${EXTRA},${BOTH}`),
  },
  {
    reasons: ['NoLongerManaged'],
    setUp: async () => {
      await cluster.create('web');
      await announce(cluster, 'web', BOTH, { host: 'a' });
      await cluster.patch('web', UNLABELLED);
    },
    check: webGets(BOTH),
  },
  {
    reasons: ['InternalIPInStatus'],
    setUp: () => cluster.create('web', UNLABELLED).then(() => announce(cluster, 'web', LAN)),
  },
  {
    reasons: ['InternalIPInStatus'],
    setUp: async (t) => {
      await cluster.create('web', UNLABELLED);
      await Promise.all([announce(cluster, 'web', LAN), runServiceLb(t, cluster, 'web')]);
    },
    check: async (t) =>
      t.match(
        (await cluster.service('web')).status.loadBalancer.ingress,
        [{ ip: LAN }],
        'ServiceLB keeps it',
      ),
  },
  {
    reasons: ['NodeNotSelected'],
    setUp: () =>
      cluster.setNodes({
        a: { external: [A], labels: { [NODE_LABEL]: 'false' } },
        b: { external: [B], labels: { [NODE_LABEL]: null } },
      }),
    check: othersGet(BOTH),
  },
  {
    reasons: ['NodeExcluded'],
    setUp: () => cluster.setNodes({ b: { external: [B], labels: { [EXCLUDED]: '' } } }),
    check: othersGet(BOTH),
  },
  {
    reasons: ['NotReadyButListed'],
    setUp: () => cluster.setNodes({ b: { external: [B], notReadyFor: 6 * 86_400 } }),
    check: othersGet(A),
  },
  {
    reasons: ['AddressPending'],
    setUp: web({ spec: { loadBalancerClass: 'nodevip.io/tailscale' } }),
    shows: /^Name: +web\n[^]*Events:/,
  },
  {
    reasons: ['OwnerUndecided'],
    setUp: () => cluster.setNodes({ b: { external: [B], report: { announced: [A, B], undecided: [B] } } }),
  },
  {
    reasons: ['NoReport'],
    setUp: async () => {
      await api.patch('/api/v1/nodes/b', { metadata: { annotations: { 'nodevip.io/report': '{' } } });
      const spec = {
        nodeName: 'b',
        serviceAccountName: 'nodevip',
        containers: [{ name: 'agent', image: 'nodevip' }],
      };
      await api.post('/api/v1/namespaces/kube-system/serviceaccounts', { metadata: { name: 'nodevip' } });
      await api.post('/api/v1/namespaces/kube-system/pods', {
        metadata: { name: 'agent-b', labels: AGENT },
        spec,
      });
    },
    shows: /kube-system +agent-b /,
  },
  {
    reasons: ['AgentNotRunning'],
    setUp: () => cluster.setAgentsReady(1, 2),
    shows: /^agent-b .* b /m,
  },
  {
    reasons: ['SettingsDiffer'],
    setUp: () =>
      api.patch(`/api/v1/namespaces/${NAMESPACE}/configmaps/nodevip`, {
        data: { NODEVIP_DENY_CIDRS: '192.0.2.0/24' },
      }),
    follow: async () => {
      const { annotations } = (await api.get(`${DEPLOYMENTS}/nodevip`)).spec.template.metadata;
      if (annotations['kubectl.kubernetes.io/restartedAt'])
        replica = await replica.stop().then(() => start());
    },
  },
  {
    reasons: ['DeletionStuck'],
    setUp: async (t) => {
      const finalizers = ['service.kubernetes.io/load-balancer-cleanup'];
      await Promise.all([direct.start(t), direct.create('web', [80], { metadata: { finalizers } })]);
      await direct.shows(t, 'web', [A, B, LAN], 'PrivateAddressListed');
      await api.delete(servicePath('web'));
    },
    check: async (t) => t.equal((await api.send('GET', servicePath('web'))).status, 404),
  },
  {
    reasons: ['Classless'],
    setUp: async (t) => {
      await Promise.all([direct.start(t), cluster.create('web', UNLABELLED), setNoWebhook('true')]);
      t.teardown(() => setNoWebhook('false'));
      await announce(cluster, 'bystander', BOTH);
    },
    check: (t) => direct.shows(t, 'web', [A, B, LAN], 'PrivateAddressListed'),
  },
  {
    reasons: ['Stale'],
    setUp: async (t) => {
      await replica.stop();
      t.teardown(async () => (replica = await start()));
      await cluster.create('web');
    },
    check: webGets(BOTH),
  },
  {
    reasons: ['OwnedByAnotherInstall'],
    setUp: async (t) => {
      await replica.stop();
      t.teardown(async () => (replica = await start()));
      await cluster.create('web', { metadata: { namespace: 'kube-public' } });
      await admin.text(['sweep', '-n', 'kube-public', '--name=gone', '--service-selector=enablezlan=true']);
    },
  },
  {
    reasons: ['SweepFailing'],
    setUp: () =>
      api.patch(`/apis/batch/v1/namespaces/${NAMESPACE}/cronjobs/nodevip-sweep/status`, {
        status: { lastScheduleTime: '2020-01-01T00:00:00Z' },
      }),
    shows: /^1 Service: .* 0 failed$/m,
  },
  { reasons: ['ServiceLBLeftOver'], setUp: (t) => outliveServiceLb(t, cluster, 'a') },
  {
    reasons: ['LeftPublished'],
    setUp: (t) => abandon(t, cluster, 'web'),
    check: async (t) => t.strictSame((await cluster.service('web')).status.loadBalancer, {}),
  },
  { reasons: ['ReplicasNotReady'], setUp: () => setReady(1), shows: /^Name: +nodevip\n[^]*Events:/ },
  { reasons: ['WebhookStopped', 'ReplicasNotReady', 'NoLeader'], setUp: scaleToZero, follow: runIfScaled },
];

/** The optional controllers are installed only so that their classes have owners. */
const findingsOf = async (reasons, args = []) =>
  (await admin.json(['status', ...args])).findings.filter(
    ({ reason, object }) => reasons.includes(reason) && !/-(direct|tailscale)$/.test(object),
  );

t.test('there is a case for every reason that can come with a command', async (t) => {
  t.strictSame(new Set(CASES.flatMap(({ reasons }) => reasons)), new Set(WITH_COMMANDS));
});

for (const { reasons, args, setUp, follow, check, shows } of CASES) {
  await t.test(reasons.join(', '), async (t) => {
    await cluster.reset();
    await cluster.setNodes({
      a: { external: [A], internal: [LAN] },
      b: { external: [B], labels: { zone: 'b' } },
    });
    await cluster.webhookGives(BOTH);
    await cluster.create('bystander');
    await setUp(t);
    const before = await cluster.service('bystander');

    const findings = await findingsOf(reasons, args);
    t.strictSame(
      findings
        .filter(({ commands }) => commands.length > 0)
        .map(({ reason }) => reason)
        .sort(),
      reasons.toSorted(),
    );
    let output = '';
    for (const command of new Set(findings.flatMap(({ commands }) => commands)))
      output += (await paste(cluster, command)).stdout;
    if (shows) return t.match(output, shows);
    await follow?.();
    await check?.(t);
    await until('the problem to end', async () => (await findingsOf(reasons, args)).length === 0);

    if (findings.some(({ remedy }) => remedy.endsWith(CHANGES_OTHERS)))
      return t.match(findings[0].object, /^Node/);
    const after = await cluster.service('bystander');
    t.strictSame(
      [valueOf(after), after.metadata.resourceVersion],
      [BOTH, before.metadata.resourceVersion],
      'no other Service changed',
    );
  });
}
