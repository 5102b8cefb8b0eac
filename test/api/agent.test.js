// What an agent's token can do under the shipped RBAC and admission policy, and what `status` says where none runs.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { agentToken, REPORT, reportOf } from '../../dev/agent.js';
import { createApi } from '../../dev/api.js';
import { node } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { startCluster } from '../support/cluster.js';
import { asPerson } from '../support/reports.js';

const values = {
  agent: { enabled: true, discover: ['interface', 'stun:stun.example.com:3478'] },
  nodeSelector: { role: 'control' },
  tolerations: [{ key: 'one', operator: 'Exists' }],
};
const cluster = await startCluster(t, { values });
const [MINE, OTHER, BARE] = ['mine', 'other', 'bare'].map((name) => `/api/v1/nodes/${name}`);
const annotate = (annotations) => ({ metadata: { annotations } });

function clientWith(token) {
  const api = createApi({ server: cluster.server, ca: readFileSync(cluster.caFile), token });
  t.teardown(() => api.close());
  return api;
}

await cluster.setNodes({ mine: { taints: [{ key: 'kept', effect: 'NoSchedule' }] }, other: {} });
await cluster.api.patch(MINE, annotate({ kept: 'yes', empty: '' }));
await cluster.api.post('/api/v1/nodes', { metadata: { name: 'bare' } });
const agent = clientWith(await agentToken(cluster, 'mine'));
const merge = (path, patch, api = agent) => api.send('PATCH', path, patch, 'application/merge-patch+json');
await until('the policy to take effect', async () => {
  const { body } = await merge(`${OTHER}?dryRun=All`, annotate({ [REPORT]: '{}' }));
  return /ValidatingAdmissionPolicy/.test(body.message);
});

await t.test('it can add, change and remove its own report', async (t) => {
  const bare = clientWith(await agentToken(cluster, 'bare'));
  for (const text of ['{"v":1}', '{"v":2}', null]) {
    await agent.patch(MINE, annotate({ [REPORT]: text }));
    await bare.patch(BARE, annotate({ [REPORT]: text }));
    const expected = JSON.parse(text) ?? undefined;
    t.strictSame([await reportOf(cluster, 'mine'), await reportOf(cluster, 'bare')], [expected, expected]);
  }
});

await t.test('it cannot change another Node', async (t) => {
  const refusal = { status: 403, body: { message: /only the Node that its Pod runs on/ } };
  const patch = annotate({ [REPORT]: '{}' });
  t.match(await merge(OTHER, patch), refusal);
  const unbound = clientWith(await cluster.tokenFor('kube-system', 'nodevip-agent'));
  t.match(await merge(MINE, patch, unbound), refusal, 'and a token that is bound to no Pod can change none');
});

await t.test('it cannot change anything else on its own Node', async (t) => {
  const before = await cluster.api.get(MINE);
  const owner = { apiVersion: 'v1', kind: 'Node', name: 'gone', uid: 'gone' };
  const patches = [
    annotate({ 'nodevip.io/external-ips': '203.0.113.9' }),
    annotate({ [REPORT]: '{}', added: '' }),
    annotate({ kept: 'no' }),
    annotate({ kept: null }),
    annotate({ empty: null }),
    annotate(null),
    { metadata: { labels: { added: 'yes' } } },
    { metadata: { labels: null } },
    { metadata: { finalizers: ['example.com/hold'] } },
    { metadata: { ownerReferences: [owner] } },
    { metadata: { generateName: 'x' } },
    { spec: { unschedulable: true } },
    { spec: { taints: null } },
    { spec: { providerID: 'example://x' } },
  ];
  for (const patch of patches) {
    const refusal = { status: 403, body: { message: /only the annotation nodevip.io\/report/ } };
    t.match(await merge(MINE, patch), refusal, JSON.stringify(patch));
  }
  const status = { addresses: [{ type: 'ExternalIP', address: '203.0.113.9' }] };
  t.equal((await merge(`${MINE}/status`, { status })).status, 403, 'the status');
  await merge(MINE, { status });
  t.equal((await agent.send('DELETE', MINE)).status, 403, 'a delete');
  t.strictSame(await cluster.api.get(MINE), before);
});

await t.test('it has no other right', async (t) => {
  const apply = ['/api/v1/nodes/new?fieldManager=x', node('new'), 'application/apply-patch+yaml'];
  t.equal((await agent.send('PATCH', ...apply)).status, 403, 'to create a Node by applying it');
  for (const path of ['/api/v1/services?watch=true', '/api/v1/secrets', '/api/v1/pods', '/api/v1/configmaps'])
    t.equal((await agent.send('GET', path)).status, 403, path);
});

await t.test('the policy binds nobody else', async (t) => {
  t.equal((await merge(OTHER, { spec: { unschedulable: true } }, cluster.api)).status, 200);
});

await t.test('the DaemonSet runs on every node, with no privilege and no port', async (t) => {
  const { spec } = await cluster.api.get('/apis/apps/v1/namespaces/kube-system/daemonsets/nodevip-agent');
  const pod = spec.template.spec;
  const [container] = pod.containers;
  t.strictSame(
    [pod.nodeSelector, pod.tolerations],
    [{ 'kubernetes.io/os': 'linux' }, [{ operator: 'Exists' }]],
  );
  t.hasStrict(pod, { hostNetwork: true, securityContext: { runAsNonRoot: true }, volumes: undefined });
  t.hasStrict(container, { args: ['agent'], ports: undefined, envFrom: undefined });
  t.strictSame(container.securityContext.capabilities, { drop: ['ALL'] });
  const discover = container.env.find(({ name }) => name === 'NODEVIP_DISCOVER');
  t.equal(discover.value, 'interface,stun:stun.example.com:3478');
});

const [{ api }, admin] = [cluster, asPerson(cluster)];

await t.test('agent pods that are refused are named, with the way out', async (t) => {
  const said = async () =>
    (await admin.json(['status'])).findings.filter(({ object }) => object.endsWith('-agent'));
  const enforce = (level) =>
    api.patch('/api/v1/namespaces/kube-system', {
      metadata: { labels: { 'pod-security.kubernetes.io/enforce': level } },
    });
  await cluster.setAgentsReady(0, 2);
  await enforce('baseline');
  await cluster.setNodes({ down: { notReadyFor: 60 }, 'down-too': { notReadyFor: 60 } });
  t.match(await said(), [
    {
      reason: 'AgentRefused',
      message: /kube-system enforces Pod Security "baseline"/,
      remedy: /agent.namespace/,
    },
  ]);
  await enforce(null);
  await cluster.setNodes({ down: null, 'down-too': null });
  t.match(await said(), [{ reason: 'AgentNotRunning' }]);

  const { name, namespace, uid } = (
    await api.get('/apis/apps/v1/namespaces/kube-system/daemonsets/nodevip-agent')
  ).metadata;
  await api.post('/api/v1/namespaces/kube-system/events', {
    metadata: { name },
    involvedObject: { kind: 'DaemonSet', name, namespace, uid },
    reason: 'FailedCreate',
    message: 'Error creating: exceeded quota',
  });
  t.match(await said(), [{ reason: 'AgentRefused', message: /exceeded quota/ }]);
});

await t.test('with the agent off, it says what is unguarded', async (t) => {
  await cluster.setNodes({ a: { external: ['203.0.113.1', '203.0.113.2'], report: null } });
  const said = async () =>
    (await admin.json(['status', '--require-agent=false'])).findings.filter(
      ({ object }) => object === 'Nodes',
    );
  t.match(await said(), [
    { reason: 'Unguarded', message: '203.0.113.1,203.0.113.2 on', remedy: 'agent.enabled=true' },
  ]);
  await cluster.kubectl(['annotate', 'node', 'a', 'nodevip.io/floating-ips=203.0.113.1/32; 203.0.113.2']);
  t.strictSame(await said(), []);
});
