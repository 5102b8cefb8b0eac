// What a release stored is still read, and what it offered still exists. Only the built executable is asked.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { parse } from 'yaml';
import { nodevip, startController } from '../../dev/install.js';
import { merge, REPORT, reportText, servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { CHART, renderChart } from '../../dev/render-manifests.js';
import { startAddressApi, TOKEN } from '../support/address-api.js';
import { startApiProxy } from '../support/api-proxy.js';
import { conditionOf, ingressOf } from '../support/direct.js';
import {
  HISTORY,
  leasePath,
  readFixture,
  redate,
  startUpgradedCluster,
  versionsSince,
} from '../support/release.js';
import { DAEMONS, fieldsOf, hasSettled, namesInHelp, reportFields, seriesOf } from '../support/surface.js';
import { createObserver } from '../support/tailscale.js';

const lost = (then, now) => then.filter((name) => !now.includes(name));

async function readsTheNodesNotes(t, cluster, asAdmin) {
  await t.test("the agents' reports are read whole", async (t) => {
    const { nodes, findings } = JSON.parse((await asAdmin(['status', '-o', 'json'])).stdout);
    const row = (name) => JSON.stringify(nodes.find((node) => node.name === name));
    t.match(row('rented'), /"directOnly":true/, 'its own address');
    t.match(row('discovered'), /203\.0\.113\.7/, 'what it discovered');
    t.match(
      findings.find(({ reason }) => reason === 'DiscoveryFailing'),
      { message: /ECONNREFUSED/ },
    );
  });

  await t.test("the Lease's history of the Nodes is read whole", async (t) => {
    // The recorded settings deny the addresses that have a history.
    const args = ['sweep', '--dry-run', '--deny-cidrs=192.0.2.1/32', '--require-agent=false', '-o', 'json'];
    const { services } = JSON.parse((await cluster.nodevip(args)).stdout);
    t.strictSame(
      services.find(({ name }) => name === 'own-addresses').to.match(/198\.51\.100\.\d+/g),
      ['198.51.100.10', '198.51.100.25'],
      'a silent and a flapping Node keep their addresses, and the former InternalIP .1 is still guarded',
    );
  });
}

/** The upgrade turns them on. Afterwards the Nodes have their reports. */
async function waitsForTheNewAgents(t, cluster) {
  await t.test('until the agents report, what is listed stays', async (t) => {
    const { services } = JSON.parse((await cluster.nodevip(['sweep', '--dry-run', '-o', 'json'])).stdout);
    t.strictSame(
      services.filter(({ result }) => result !== 'unchanged').map(({ name }) => name),
      ['opted-out-while-down'],
    );
  });
  for (const { metadata, status } of (await cluster.api.get('/api/v1/nodes')).items) {
    const [external, internal] = ['ExternalIP', 'InternalIP'].map((kind) =>
      (status.addresses ?? []).filter(({ type }) => type === kind).map(({ address }) => address),
    );
    const annotations = { [REPORT]: reportText({ external, internal }) };
    await cluster.api.patch(`/api/v1/nodes/${metadata.name}`, { metadata: { annotations } });
  }
}

function keepsDirectsHolders(t, cluster, stored) {
  return t.test("direct's addresses stay with their holders, though an older Service waits", async (t) => {
    const recorded = Object.values(stored.objects).filter(({ metadata }) =>
      metadata.name.startsWith('direct-'),
    );
    const addresses = (service) => ingressOf(service).toSorted().join();
    const versions = await versionsSince(cluster, cluster.restoredAt);
    for (const then of recorded) {
      const { name } = then.metadata;
      const now = await cluster.service(name);
      const since = [...versions.filter(({ metadata }) => metadata.name === name), now];
      t.strictSame([...new Set(since.map(addresses))], [addresses(then)], `${name}, at every moment`);
      const { status, reason, lastTransitionTime } = conditionOf(then);
      t.hasStrict(conditionOf(now), { status, reason, lastTransitionTime }, `${name}'s condition`);
    }
    await cluster.api.delete(servicePath('direct-young'));
    const all = ingressOf(stored.objects[servicePath('direct-paused')]);
    const isFreed = async () => ingressOf(await cluster.service('direct-old')).length === all.length;
    await t.resolves(until('the port to be freed', isFreed), 'the status is known as ours');
  });
}

async function keepsItsPromises(t, release) {
  const [stored, surface] = ['stored', 'surface'].map((name) => readFixture(release, name));
  const names = DAEMONS.filter((name) => surface.metrics[name]);

  const cluster = await startUpgradedCluster(t, stored);
  const ipam = await startAddressApi(t, cluster.folder);
  const tailnet = createObserver(cluster.api);
  const asAdmin = (args) => cluster.nodevip(args, { env: { KUBECONFIG: cluster.kubeconfig } });
  const daemons = {};
  const proxies = [];

  async function startDaemons() {
    const env = { KLOUD_LB_API_URL: ipam.url, KLOUD_LB_ACCESS_TOKEN: TOKEN, NODEVIP_ACCESS_TOKEN_FILE: '' };
    for (const name of names) {
      const proxy = await startApiProxy(t, cluster, name === 'serve' ? 'nodevip' : `nodevip-${name}`);
      const { kubeconfig } = proxy;
      proxies.push(proxy);
      daemons[name] = await (name === 'serve'
        ? cluster.serve(t, { kubeconfig })
        : startController(cluster, name, { kubeconfig, env }));
    }
    for (const name of names) await until(`${name} to settle`, () => hasSettled(name, daemons[name]));
  }
  t.teardown(() => Promise.all(Object.values(daemons).map((daemon) => daemon.stop())));

  await t.test('every command has its flags and variables', async (t) => {
    for (const [command, names] of Object.entries(surface.commands))
      t.strictSame(lost(names, namesInHelp((await nodevip([command, '--help'])).stdout)), [], command);
  });

  await t.test("the chart has every value, and takes the release's own values.yaml", async (t) => {
    const pathsOf = (values) => fieldsOf(values).filter((field) => !field.includes(':'));
    const values = parse(readFileSync(`${CHART}/values.yaml`, 'utf8'));
    t.strictSame(lost(pathsOf(surface.values), pathsOf(values)), []);
    await t.resolves(renderChart(surface.values));
  });

  await t.test('the certificates differ from the recorded ones in their dates only', async (t) => {
    const { 'ca.crt': ca, 'ca.key': key, 'tls.crt': serving } = stored.tlsSecret;
    for (const certificate of [ca, serving, stored.caBundle]) t.equal(redate(certificate, key), certificate);
  });

  const hadAgents = Boolean(stored.values.agent);
  // The changelog's step for Nodes that run no agent.
  if (hadAgents)
    await cluster.kubectl(['annotate', 'node', 'excluded', 'flapping', 'silent', 'nodevip.io/floating-ips=']);
  else await waitsForTheNewAgents(t, cluster);

  await t.test('the reports have every field', async (t) => {
    const fields = await reportFields(asAdmin);
    for (const [command, then] of Object.entries(surface.json))
      t.strictSame(lost(then, fields[command]), [], command);
  });

  if (hadAgents) await readsTheNodesNotes(t, cluster, asAdmin);

  await t.test(
    "a sweep finds nothing to do but an opt-out, and the release's leader is no rival",
    async (t) => {
      const { services } = JSON.parse((await cluster.nodevip(['sweep', '--dry-run', '-o', 'json'])).stdout);
      t.strictSame(
        services.filter(({ result }) => result !== 'unchanged').map(({ name, to }) => [name, to]),
        [['opted-out-while-down', null]],
      );

      const renewTime = new Date().toISOString().replace('Z', '000Z');
      const spec = { holderIdentity: release, leaseDurationSeconds: 3600, renewTime };
      await cluster.api.patch(leasePath('nodevip'), { spec });
      const asThen = ['status', `--require-agent=${hadAgents}`, '-o', 'json'];
      const { checks } = JSON.parse((await asAdmin(asThen)).stdout);
      t.match(
        checks.find(({ name }) => name === 'settings'),
        { state: 'ok' },
      );
      await cluster.api.patch(leasePath('nodevip'), { spec: { holderIdentity: '' } });
    },
  );

  await t.test('everything is taken over with no write, but for the opt-out that nobody saw', async (t) => {
    await startDaemons();
    // direct may add to its conditions. Its addresses have a test of their own.
    const writes = proxies
      .flatMap(({ requests }) => requests.map((request) => request.split('?')[0]))
      .filter((request) => !/^GET |\/leases\b|\/events\b|\/services\/direct-\w+\/status$/.test(request));
    t.strictSame(writes, [`PATCH ${servicePath('opted-out-while-down')}`]);
    t.strictSame((await cluster.service('opted-out-while-down')).metadata.annotations, undefined);
    t.strictSame(
      [...new Set(ipam.calls.map(({ method }) => method))],
      ['GET'],
      'the allocation is only read',
    );
    for (const [name, annotations] of Object.entries(stored.leases))
      t.has(
        (await cluster.api.get(leasePath(name))).metadata.annotations ?? {},
        // Waiting for the agents is a setting, and so part of the digest.
        merge(annotations, { [HISTORY]: null, ...(hadAgents ? {} : { 'nodevip.io/settings-digest': null }) }),
        `Lease ${name}`,
      );
    t.equal(
      (await cluster.dryRun()).value,
      '10.147.17.1,203.0.113.1,203.0.113.2',
      'the API server trusts the stored certificate',
    );
  });

  if (daemons.direct) await keepsDirectsHolders(t, cluster, stored);

  await t.test('every route and metric is served', async (t) => {
    for (const [name, daemon] of Object.entries(daemons)) {
      for (const route of ['/healthz', '/readyz'])
        t.equal((await fetch(daemon.opsUrl + route)).status, 200, `${name} ${route}`);
      t.strictSame(lost(surface.metrics[name], await seriesOf(daemon)), [], `${name} /metrics`);
    }
  });

  await t.test(
    "a record is read whole: whose the value is, and which addresses are the Service's own",
    async (t) => {
      const annotations = { 'nodevip.io/extra-ips': '203.0.113.97' };
      const held = await cluster.patch('held', { metadata: { annotations } });
      t.equal(held.value, '10.147.17.1,203.0.113.3,203.0.113.97', "the hold keeps only the Node's address");

      const resumed = await cluster.patch('paused', {
        metadata: { annotations: { 'nodevip.io/paused': null } },
      });
      t.notMatch(resumed.warnings.join(), /ValueReplaced/);
      const current = '10.147.17.1,203.0.113.1,203.0.113.2';
      t.equal(await cluster.settlesOn('paused', current), current);

      const generated = Object.values(stored.objects).find(({ metadata }) => metadata.generateName).metadata
        .name;
      for (const name of ['managed', generated, 'dual-stack', 'own-addresses', 'pooled']) {
        const { value } = await cluster.patch(name, { metadata: { labels: { enablezlan: null } } });
        t.equal(value, undefined, `${name} loses the value when it opts out, so it was known as ours`);
      }
    },
  );

  await t.test('the optional controllers give back what the release took', async (t) => {
    await cluster.patch('tailnet', { spec: { type: 'ClusterIP' } });
    await cluster.api.delete(servicePath('allocated'));
    await until('the finalizer to go', async () => !(await cluster.service('tailnet')).metadata.finalizers);
    await until('the Service to go', () => tailnet.isGone('allocated'));
    t.strictSame(await tailnet.children('tailnet'), []);
    t.equal((await cluster.service('tailnet')).spec.externalIPs, undefined);
    t.strictSame(ipam.held(), []);
  });
}

for (const release of ['release-1', 'release-2'])
  await t.test(release, { timeout: 300_000 }, (t) => keepsItsPromises(t, release));
