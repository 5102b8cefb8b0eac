// Private Services, source ranges and pins under `nodevip direct`, and how its writes get on with the user's tools.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { merge, servicePath } from '../../dev/objects.js';
import { mustRun, until } from '../../dev/processes.js';
import { tool } from '../../dev/tools.js';
import { PRIVATE_RANGES } from '../../src/model/private.ts';
import { startCluster } from '../support/cluster.js';
import { denyUpdates } from '../support/deny.js';
import { conditionOf, DIRECT_CLASS, portsOf, withDirect } from '../support/direct.js';

const cluster = await startCluster(t, { values: { direct: { enabled: true } } });
const direct = withDirect(cluster);
const [RENTED, LAN, PUBLIC] = ['203.0.113.1', '192.168.1.11', '203.0.113.2'];
await cluster.setNodes({ rented: { internal: [RENTED] }, home: { internal: [LAN], external: [PUBLIC] } });
const start = () => direct.start(t);
let controller = await start();

let nextPort = 5000;
const annotated = (annotations) => ({ metadata: { annotations } });
const PRIVATE = annotated({ 'nodevip.io/addresses': 'private' });
const OFFICE = { spec: { loadBalancerSourceRanges: ['192.168.1.0/24'] } };

/** As a user would write it, with NodePorts left at their default. */
function manifests(name) {
  const spec = { type: 'LoadBalancer', loadBalancerClass: DIRECT_CLASS, ports: portsOf(nextPort++) };
  const base = { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec };
  return (...patches) => JSON.stringify(patches.reduce(merge, base));
}

const guardsOf = ({ metadata, spec }) => ({
  ranges: spec.loadBalancerSourceRanges,
  hasNodePort: spec.ports.some(({ nodePort }) => nodePort),
  isRecorded: 'nodevip.io/filled-in' in (metadata.annotations ?? {}),
});
const OPEN = { ranges: undefined, hasNodePort: true, isRecorded: false };
const closedTo = (ranges) => ({ ranges, hasNodePort: false, isRecorded: true });

async function settles(t, name, guards, addresses, reason = 'Published') {
  const isDone = async () => {
    const service = await cluster.service(name);
    const isDisowned = !service.metadata.managedFields.some(
      ({ manager, fieldsV1 }) => manager.endsWith('-fill') && fieldsV1['f:spec'],
    );
    return isDisowned && JSON.stringify(guardsOf(service)) === JSON.stringify(guards);
  };
  await until('the fields', isDone).catch(() => {});
  const service = await direct.shows(t, name, addresses, reason);
  t.strictSame(guardsOf(service), guards);
  return service;
}

const kubectl = (verb, flags) => (input) => cluster.kubectl([verb, ...flags, '--filename=-'], { input });

async function helm(input, serverSide) {
  const { name } = JSON.parse(input).metadata;
  const chart = join(cluster.folder, name);
  mkdirSync(join(chart, 'templates'), { recursive: true });
  writeFileSync(join(chart, 'Chart.yaml'), `{apiVersion: v2, name: ${name}, version: 1.0.0}`);
  writeFileSync(join(chart, 'templates/service.yaml'), input);
  const env = { KUBECONFIG: cluster.kubeconfig, HOME: cluster.folder };
  await mustRun(await tool('helm'), ['upgrade', '--install', `--server-side=${serverSide}`, name, chart], {
    env,
  });
}

for (const [name, apply, diff] of [
  ['server-side', kubectl('apply', ['--server-side']), kubectl('diff', ['--server-side'])],
  ['client-side', kubectl('apply', []), kubectl('diff', [])],
  ['helm', (input) => helm(input, true)],
]) {
  await t.test(
    `${String(name)}: private is filled in and undone, with no conflict and no drift`,
    async (t) => {
      const manifest = manifests(name);
      await apply(manifest(PRIVATE));
      const stored = await settles(t, name, closedTo(PRIVATE_RANGES), [LAN]);
      await diff?.(manifest(PRIVATE));
      await apply(manifest(PRIVATE));
      t.strictSame((await cluster.service(name)).spec, stored.spec, 'the same manifest changes nothing');

      await apply(manifest(PRIVATE, OFFICE));
      await settles(t, name, closedTo(['192.168.1.0/24']), [LAN]);
      await t.rejects(apply(manifest(PRIVATE)), /would drop its source ranges/);
      await apply(manifest(PRIVATE, { spec: { loadBalancerSourceRanges: PRIVATE_RANGES } }));
      await settles(t, name, closedTo(PRIVATE_RANGES), [LAN]);
      await apply(manifest());
      await settles(t, name, OPEN, [RENTED, PUBLIC]);

      await apply(manifest(OFFICE));
      await settles(t, name, closedTo(['192.168.1.0/24']), [RENTED, PUBLIC]);
      await diff?.(manifest(OFFICE));
      await apply(manifest(OFFICE, { spec: { allocateLoadBalancerNodePorts: true } }));
      if (diff)
        await settles(
          t,
          name,
          { ...OPEN, ranges: ['192.168.1.0/24'] },
          [RENTED, PUBLIC],
          'SourceRangesBypassed',
        );
    },
  );
}

await t.test('a NodePort that the user chose stays, with a warning', async (t) => {
  const ports = [{ ...portsOf(80)[0], nodePort: 30080 }, ...portsOf(81)];
  await kubectl('create', [])(manifests('chosen')(OFFICE, { spec: { ports } }));
  await until('the other to go', async () => !(await cluster.service('chosen')).spec.ports[1].nodePort);
  const service = await direct.shows(t, 'chosen', [RENTED, PUBLIC], 'SourceRangesBypassed');
  t.equal(service.spec.ports[0].nodePort, 30080);
  t.match(conditionOf(service).message, /NodePort 30080 answers every client/);
});

await t.test("ServiceLB's annotation for source ranges is obeyed", async (t) => {
  const ranges = (text) => annotated({ 'service.beta.kubernetes.io/load-balancer-source-ranges': text });
  await kubectl('create', [])(manifests('annotated')(ranges('10.1.0.0/16, 10.2.0.0/16')));
  await settles(t, 'annotated', closedTo(['10.1.0.0/16', '10.2.0.0/16']), [RENTED, PUBLIC]);
  await cluster.patch('annotated', ranges(null));
  await settles(t, 'annotated', OPEN, [RENTED, PUBLIC]);
});

await t.test('private gives no address while it does not hold, paused or not', async (t) => {
  await direct.create('db', [5432]);
  await direct.shows(t, 'db', [RENTED, PUBLIC], 'Published');
  await cluster.patch('db', merge(PRIVATE, annotated({ 'nodevip.io/paused': 'true' })));
  await direct.shows(t, 'db', [], 'NotPrivate');
  await cluster.patch('db', annotated({ 'nodevip.io/paused': null }));
  await direct.shows(t, 'db', [LAN], 'Published');
  const open = { spec: { loadBalancerSourceRanges: ['0.0.0.0/0'] } };
  await cluster.patch('db', { ...open, ...annotated({ 'nodevip.io/addresses': null }) });
  await direct.shows(t, 'db', [RENTED, PUBLIC], 'Published');
  await cluster.patch('db', PRIVATE);
  t.match(conditionOf(await direct.shows(t, 'db', [], 'NotPrivate')).message, /"0.0.0.0\/0" lets in public/);
});

await t.test('if the fields cannot be filled in, the addresses go all the same', async (t) => {
  await controller.stop();
  await direct.create('locked', [9200], PRIVATE);
  const status = { loadBalancer: { ingress: [{ ip: RENTED }] } };
  await cluster.api.patch(`${servicePath('locked')}/status`, { status });
  const allow = await denyUpdates(cluster, 'locked', 'frozen by policy');
  controller = await start();
  await direct.shows(t, 'locked', [], 'NotPrivate');
  t.match((await cluster.event('locked', 'WriteRefused')).message, /frozen by policy/);
  await allow();
  await direct.shows(t, 'locked', [LAN], 'Published');
});

await t.test('a change of type needs the switch off first', async (t) => {
  const toClusterIp = { spec: { type: 'ClusterIP' } };
  await direct.create('moving', [6379], PRIVATE);
  await direct.shows(t, 'moving', [LAN], 'Published');
  await t.rejects(cluster.patch('moving', toClusterIp), /SourceRanges/i);
  await cluster.patch('moving', annotated({ 'nodevip.io/addresses': null }));
  await t.resolves(until('the ranges to go', () => cluster.patch('moving', toClusterIp)));
});

await t.test('a pin narrows, and one that is not met says why', async (t) => {
  await direct.create('pinned', [3306], { spec: { loadBalancerIP: RENTED } });
  await direct.shows(t, 'pinned', [RENTED], 'Published');
  await cluster.patch('pinned', { spec: { loadBalancerIP: '192.168.1.60' } });
  await direct.shows(t, 'pinned', [LAN], 'PinNotMet');
  await cluster.patch('pinned', { spec: { loadBalancerIP: '203.0.113.60' } });
  await direct.shows(t, 'pinned', [], 'PinNotMet');
});

await t.test("private as the install's default", async (t) => {
  await controller.stop();
  await cluster.api.delete(servicePath('db'));
  await direct.start(t, { args: ['--addresses=private'] });
  await kubectl('create', [])(manifests('quiet')());
  await kubectl('create', [])(manifests('loud')(annotated({ 'nodevip.io/addresses': 'auto' })));
  await settles(t, 'quiet', closedTo(PRIVATE_RANGES), [LAN]);
  await settles(t, 'loud', OPEN, [RENTED, PUBLIC]);
  await direct.shows(t, 'chosen', [], 'NotPrivate');
  t.strictSame(
    (await cluster.events('quiet')).filter(({ type }) => type === 'Warning'),
    [],
    'with no warning on the way',
  );
});
