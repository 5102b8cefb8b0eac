// What is refused at apply around nodevip.io/addresses, and what direct's own account may write. No controller runs here.
import t from 'tap';
import { createApi } from '../../dev/api.js';
import { startControlPlane } from '../../dev/control-plane.js';
import { applyManifests, NAMESPACE } from '../../dev/install.js';
import { loadBalancer, merge, servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { readFileSync } from 'node:fs';
import { companionFor } from '../../src/direct/exposure/companion.ts';
import { readRanges } from '../../src/direct/exposure/ranges.ts';
import { PRIVATE_RANGES } from '../../src/model/private.ts';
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

await t.test('no edit lets the public past the source ranges of a published private Service', async (t) => {
  const OPENS = /opens it behind NAT/;
  const ranges = (list) => ({ spec: { loadBalancerSourceRanges: list } });
  const publish = (...ips) =>
    api.patch(`${servicePath('guarded')}/status`, {
      status: { loadBalancer: { ingress: ips.map((ip) => ({ ip })) } },
    });
  const tryEdit = (patch) => tryPatch('guarded', patch);
  const manifest = merge(service('guarded', kind('private')), {
    spec: { allocateLoadBalancerNodePorts: false },
  });
  const replace = (patch) =>
    plane.kubectl(['replace', '--filename=-'], { input: JSON.stringify(merge(manifest, patch)) });
  await api.post(servicePath(), merge(manifest, ranges(PRIVATE_RANGES)));
  t.equal(await tryEdit(ranges(null)), undefined, 'without an address there is nothing to open');

  await publish('192.168.1.11');
  await t.rejects(replace({}), OPENS);
  const [advised] = /\[10\..*?]/.exec(await tryEdit(ranges([])));
  t.strictSame(advised.match(/[\da-f.:/]+/g), PRIVATE_RANGES);
  await t.resolves(replace(ranges(PRIVATE_RANGES)), 'as the message says');
  for (const range of [
    ...'0.0.0.0/0 10.0.0.0/7 10.9.0.0/16 110.0.0.0/8 172.0.0.0/11 172.15.0.0/16 172.31.0.0/16 172.32.0.0/16'.split(
      ' ',
    ),
    ...'192.168.0.0/15 192.168.1.1/32 192.169.0.0/16 100.0.0.0/9 100.63.0.0/16 100.127.0.0/16 100.128.0.0/16'.split(
      ' ',
    ),
    ...'::/0 fc00::/6 fd00::/8 fd00::1/128 fd::/16 fe00::/7'.split(' '),
  ]) {
    const isRefused = OPENS.test(await tryEdit(ranges(['10.0.0.0/8', range])));
    t.equal(isRefused, readRanges([range]).publicRange !== undefined, range);
  }

  const annotated = (text) => ({
    metadata: { annotations: { 'service.beta.kubernetes.io/load-balancer-source-ranges': text } },
  });
  t.match(await tryEdit(annotated('10.0.0.0/8, 0.0.0.0/0')), OPENS);
  t.equal(await tryEdit(annotated('10.1.0.0/16, 10.2.0.0/16')), undefined);
  t.equal(await tryEdit({ ...ranges(null), ...kind(null) }), undefined, 'once it is meant to be public');
  t.equal(
    await tryEdit({ spec: { type: 'ClusterIP', ...ranges(null).spec } }),
    undefined,
    'or is no LoadBalancer',
  );
  t.match(await tryEdit(ranges(['fd00::/8'])), OPENS, 'only of the other family');
  t.equal(await tryEdit(ranges(['10.1.0.0/16'])), undefined);
  await publish('192.168.1.11', 'fd00::11');
  t.match(await tryEdit(ranges(['10.1.0.0/16'])), OPENS, 'only of one of its two');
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
