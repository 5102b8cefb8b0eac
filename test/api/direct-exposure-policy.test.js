// What is refused at apply around nodevip.io/addresses, and what direct's own account may write. No controller runs here.
import t from 'tap';
import { createApi } from '../../dev/api.js';
import { startControlPlane } from '../../dev/control-plane.js';
import { applyManifests, NAMESPACE } from '../../dev/install.js';
import { loadBalancer, merge, servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { readFileSync } from 'node:fs';
import { companionFor } from '../../src/direct/exposure/companion.ts';
import { directPatch, portsOf } from '../support/direct.js';

const plane = await startControlPlane();
t.teardown(() => plane.stop());
const { api } = plane;

const DRY = '?dryRun=All';
const refusalIn = ({ status, body }) => (status < 400 ? undefined : body.message);
const kind = (value) => ({ metadata: { annotations: { 'nodevip.io/addresses': value } } });
const service = (name, patch) => loadBalancer(name, directPatch([80], patch));
const tryCreate = async (value, patch = {}) =>
  refusalIn(await api.send('POST', servicePath() + DRY, merge(service('probe', kind(value)), patch)));
const tryPatch = async (name, patch, client = api) =>
  refusalIn(await client.send('PATCH', servicePath(name) + DRY, patch, 'application/merge-patch+json'));
const CLASSLESS = { spec: { loadBalancerClass: null } };
const OPTED_IN = { ...CLASSLESS, metadata: { labels: { enablezlan: 'true' } } };
const ofType = (type) => ({ spec: { type, loadBalancerClass: null, allocateLoadBalancerNodePorts: null } });

await api.post(servicePath(), service('older', kind('lan')));
await api.post(
  servicePath(),
  service('mislabelled', { metadata: { labels: { 'nodevip.io/address': 'private' } } }),
);

await t.test('without direct, nothing would obey private', async (t) => {
  await applyManifests(plane);
  t.match(await until('the policy', () => tryCreate('private', OPTED_IN)), /it is not installed/);
  t.equal(await tryCreate('private', ofType('ClusterIP')), undefined, 'a ClusterIP is private already');
});

await t.test('an unknown value is refused, with the values', async (t) => {
  await applyManifests(plane, { direct: { enabled: true } });
  await until('the policy', async () => !(await tryCreate('private')));
  t.match(await tryCreate('lan'), /must be auto, private, external, internal or both/);
  for (const value of ['', ' Private\r\n', 'BOTH'])
    t.equal(await tryCreate(value), undefined, JSON.stringify(value));
  t.equal(
    await tryPatch('older', { spec: { ports: portsOf(81) } }),
    undefined,
    'a stored one blocks no other edit',
  );
});

await t.test('a private that is misspelt, or a label, is refused', async (t) => {
  const labelled = { metadata: { labels: { 'nodevip.io/addresses': 'private' } } };
  t.match(await tryCreate(null, labelled), /nodevip.io.addresses would leave this Service public/);
  t.match(await tryPatch('older', labelled), /not a label/);
  for (const [key, value] of [
    ['nodevip.io/address', 'private'],
    ['nodevip/addresses', ' Private\n'],
    ['nodevip.io/private', 'true'],
  ]) {
    const misspelt = { metadata: { annotations: { [key]: value } } };
    t.match(await tryCreate(null, misspelt), `${key} would leave this Service public`);
    t.equal(await tryCreate('private', misspelt), undefined, 'beside the right one it does no harm');
  }
  const metadata = {
    labels: { 'nodevip.io/zone': 'private' },
    annotations: { 'example.com/tier': 'private', 'nodevip.io/node-selector': 'private' },
  };
  t.equal(await tryCreate(null, { metadata }), undefined, "keys of the user's own");
  t.equal(await tryPatch('mislabelled', { spec: { ports: portsOf(81) } }), undefined, 'a stored one');
});

await t.test('private is refused where it would not hold', async (t) => {
  for (const patch of [
    CLASSLESS,
    OPTED_IN,
    ofType('NodePort'),
    { spec: { loadBalancerClass: 'other.io/lb' } },
  ])
    t.match(await tryCreate(' PRIVATE', patch), /would not serve this one/, JSON.stringify(patch));
  t.match(await tryCreate('private', { spec: { externalIPs: ['192.168.1.1'] } }), /externalIPs/);
  t.match(await tryCreate('private', { spec: { ports: [{ port: 80, nodePort: 30080 }] } }), /a NodePort/);
  t.equal(
    await tryCreate('private', { spec: { allocateLoadBalancerNodePorts: null } }),
    undefined,
    'an allocated one',
  );
  const input = JSON.stringify(
    merge(service('probe', kind('private')), { spec: { allocateLoadBalancerNodePorts: true } }),
  );
  await t.rejects(plane.kubectl(['apply', '--server-side', '--filename=-'], { input }), /a NodePort/);
});

await t.test('no habit of kubectl leaves a private Service with an open NodePort', async (t) => {
  const kubectl = (verb, ...patches) =>
    plane.kubectl([verb, '--filename=-'], { input: JSON.stringify(patches.reduce(merge)) });
  const allocating = (value) => ({ spec: { allocateLoadBalancerNodePorts: value } });
  await t.rejects(kubectl('apply', service('asked', kind('private')), allocating(true)), /a NodePort/);

  await kubectl('create', service('exported'), allocating(null));
  const exported = merge(await api.get(servicePath('exported')), { metadata: { managedFields: null } });
  await t.rejects(kubectl('apply', exported, kind('private'), allocating(null)), /a NodePort/);
  await t.resolves(kubectl('apply', service('exported', kind('private')), allocating(null)));

  const closed = merge(service('replaced', kind('private')), allocating(false));
  await kubectl('create', closed);
  await t.rejects(kubectl('replace', closed, allocating(null)), /would reopen its NodePorts/);
  await t.resolves(kubectl('replace', closed, { spec: { ports: portsOf(81) } }));
  await t.resolves(kubectl('replace', closed, allocating(null), kind(null)), 'once it is meant to be public');
});

await t.test('a forward on a Service that direct does not serve is warned of', async (t) => {
  const warningsOf = async (value, patch = {}) => {
    const asking = service('probe', { metadata: { annotations: { 'nodevip.io/forward': value } } });
    return (await api.send('POST', servicePath() + DRY, merge(asking, patch))).warnings;
  };
  for (const patch of [CLASSLESS, ofType('ClusterIP')])
    t.match(await warningsOf(' True', patch), [/direct does not serve this Service/]);
  t.strictSame([await warningsOf('true'), await warningsOf('false', CLASSLESS)], [[], []]);
});

await t.test("private as the install's default is held to the same", async (t) => {
  await applyManifests(plane, { direct: { enabled: true, addresses: 'private' } });
  const chosen = { spec: { ports: [{ port: 80, nodePort: 30080 }] } };
  t.match(await until('the policy', () => tryCreate(null, chosen)), /unless .* is auto, but a NodePort/);
  t.match(await tryCreate(' ', { spec: { externalIPs: ['192.168.1.1'] } }), /externalIPs/);
  t.equal(await tryCreate(null), undefined);
  t.equal(await tryCreate('auto', chosen), undefined);
  for (const { spec } of [CLASSLESS, ofType('NodePort')])
    t.equal(
      await tryCreate(null, { spec: { ...chosen.spec, ...spec } }),
      undefined,
      'one that direct does not serve',
    );
});

await t.test('under claimClassless, only what the webhook takes is refused', async (t) => {
  const matchExpressions = [{ key: 'tier', operator: 'NotIn', values: ['lan'] }];
  const settings = { serviceSelector: { matchLabels: { enablezlan: 'true' }, matchExpressions } };
  await applyManifests(plane, { direct: { enabled: true, claimClassless: true }, settings });
  await until('the policy', async () => !(await tryCreate('private', CLASSLESS)));
  t.match(await tryCreate('private', OPTED_IN), /would not serve/);
  t.equal(await tryCreate('private', merge(OPTED_IN, { metadata: { labels: { tier: 'lan' } } })), undefined);
  await api.post(servicePath(), service('db', { ...kind('private'), ...CLASSLESS }));
  t.match(await tryPatch('db', { metadata: OPTED_IN.metadata }), /would not serve/, 'a later opt-in');
});

await t.test("direct's account can write only what it fills in, and companions", async (t) => {
  const token = await plane.tokenFor(NAMESPACE, 'nodevip-direct');
  const direct = createApi({ server: plane.server, ca: readFileSync(plane.caFile), token });
  t.teardown(() => direct.close());
  const ranges = (range) => ({ spec: { loadBalancerSourceRanges: [range] } });
  const web = await api.post(servicePath(), service('web', { spec: { selector: { app: 'web' } } }));
  await api.post(servicePath(), service('limited', ranges('10.0.0.0/8')));
  await api.post(servicePath(), service('foreign', { spec: { loadBalancerClass: 'other.io/lb' } }));
  const LIMITED = /direct may only keep companions/;

  t.equal(await tryPatch('web', ranges('10.0.0.0/8'), direct), undefined);
  for (const [name, patch] of [
    ['web', { spec: { selector: { app: 'other' } } }],
    ['web', { spec: { selector: null } }],
    ['web', { spec: { externalIPs: ['203.0.113.1'] } }],
    ['web', { spec: { ports: [{ ...web.spec.ports[0], targetPort: 1 }] } }],
    ['web', { metadata: { labels: { a: 'b' } } }],
    ['web', kind('both')],
    ['limited', ranges('0.0.0.0/0')],
    ['foreign', ranges('10.0.0.0/8')],
    ['kubernetes', { metadata: { annotations: { 'nodevip.io/filled-in': '{}' } } }],
  ])
    t.match(await tryPatch(name, patch, direct), LIMITED, JSON.stringify([name, patch]));
  t.match(refusalIn(await direct.send('DELETE', servicePath('web'))), LIMITED);

  const companion = companionFor(web, { name: 'nodevip' });
  for (const patch of [
    CLASSLESS,
    { spec: { externalIPs: ['203.0.113.1'] } },
    { metadata: { ownerReferences: null } },
  ])
    t.match(refusalIn(await direct.send('POST', servicePath(), merge(companion, patch))), LIMITED);
  const { warnings } = await direct.send('POST', servicePath(), companion);
  t.strictSame(warnings, []);
  t.match(
    await tryPatch('web-nodevip', { spec: { ports: portsOf(22) } }),
    /Change the ports or the type there/,
  );
  t.equal(refusalIn(await direct.send('DELETE', servicePath('web-nodevip'))), undefined);
});
