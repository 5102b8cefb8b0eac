// node dev/record-release.js CHECKOUT FOLDER
// Runs the release that is built in CHECKOUT on a real API server, and writes what it stored and the names that it
// offers to FOLDER. test/api/promises.test.js holds every later version to them.
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parse, stringify } from 'yaml';
import { DAEMONS, hasSettled, namesInHelp, reportFields, seriesOf } from '../test/support/surface.js';

const [checkout, folder] = process.argv.slice(2).map((path) => resolve(path));
// The release's own helpers start its executable and apply its chart.
const load = (path) => import(pathToFileURL(join(checkout, path)).href);
const { aimWebhook, applyManifests, nodevip, startController, startDaemon, webhookPath } =
  await load('dev/install.js');
const { agentToken, reportOf } = await load('dev/agent.js');
const { tool } = await load('dev/tools.js');
const { servicePath } = await load('dev/objects.js');
const { mustRun, until } = await load('dev/processes.js');
const { startCluster } = await load('test/support/cluster.js');
const { startExampleServer, TOKEN } = await load('test/support/address-api.js');
const { conditionOf, directPatch, portsOf } = await load('test/support/direct.js');
const cilium = await load('test/support/cilium.js');
const tailscale = await load('test/support/tailscale.js');

const POOL = 'svccontroller.k3s.cattle.io/lbpool';
const VALUES = {
  settings: { defaultGateway: '10.147.17.1', denyCidrs: ['198.51.100.0/24'], notReadyGrace: '10m' },
  tailscale: { enabled: true, setExternalIps: true },
  allocator: { enabled: true, apiUrl: 'http://127.0.0.1:1' },
  ciliumEgress: { enabled: true },
  agent: { enabled: true },
  direct: { enabled: true },
};
const NODES = {
  a: { external: ['203.0.113.1', '2001:db8::1'], internal: ['10.0.0.1'] },
  b: { external: ['203.0.113.2'], labels: { [POOL]: 'blue', [cilium.HOST]: 'b' } },
  gone: { external: ['203.0.113.3'], labels: { zone: 'far' } },
  private: { internal: ['10.0.0.4'] },
  rented: { external: ['203.0.113.6'] },
  discovered: {},
  // The settings deny these two, so that nothing stored changes when their history is forgotten.
  silent: { external: ['198.51.100.10'], labels: { unsettled: '' } },
  flapping: { external: ['198.51.100.20'], internal: ['198.51.100.1'], labels: { unsettled: '' } },
  excluded: {
    external: ['203.0.113.5'],
    labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': '' },
  },
};
const address = (local, prefixlen, more) => ({ local, prefixlen, valid_life_time: 2 ** 32 - 1, ...more });
/** What `ip -json address` shows each agent on eth0. */
const HOSTS = {
  a: [address('10.0.0.1', 24)],
  b: [address('10.0.0.2', 24), address('203.0.113.2', 32, { deprecated: true })],
  gone: [address('10.0.0.3', 24)],
  private: [address('10.0.0.4', 24)],
  rented: [address('203.0.113.6', 24)],
  discovered: [address('203.0.113.7', 24)],
};
const DISCOVER = { discovered: 'interface', private: 'http://127.0.0.1:1' };
const annotated = (annotations, labels = {}) => ({ metadata: { annotations, labels } });
const SERVICES = {
  managed: {},
  generated: { metadata: { name: null, generateName: 'generated-' } },
  'dual-stack': { spec: { ipFamilyPolicy: 'RequireDualStack' } },
  'own-addresses': annotated(
    { 'nodevip.io/extra-ips': '192.0.2.200, 203.0.113.99 198.51.100.1' },
    { zlanip: '10.147.17.2' },
  ),
  pooled: annotated({}, { [POOL]: 'blue' }),
  held: annotated({ 'nodevip.io/node-selector': 'zone=far', 'nodevip.io/extra-ips': '203.0.113.98' }),
  paused: {},
  'opted-out': {},
  'opted-out-while-down': {},
};
const OPT_OUT = { metadata: { labels: { enablezlan: null } } };

const teardowns = [];
const t = { teardown: (stop) => teardowns.unshift(stop) };

/** The release's own agents, each with a script in place of `ip`, so that nothing of this machine is recorded. */
async function runAgents(cluster) {
  let series;
  for (const [name, addresses] of Object.entries(HOSTS)) {
    const bin = join(cluster.folder, `bin-${name}`);
    const links = JSON.stringify([{ ifname: 'eth0', flags: ['LOWER_UP'], addr_info: addresses }]);
    mkdirSync(bin);
    writeFileSync(join(bin, 'ip'), `#!/bin/sh\n[ "$1" = monitor ] && exec sleep 600\necho '${links}'\n`, {
      mode: 0o755,
    });
    const env = {
      PATH: `${bin}:${process.env.PATH}`,
      KUBECONFIG: cluster.writeKubeconfig({ token: await agentToken(cluster, name) }),
      NODEVIP_DISCOVER: DISCOVER[name] ?? '',
    };
    const agent = await startDaemon(['agent', `--node-name=${name}`], { env });
    await until(`the report of ${name}`, async () => {
      const { discovered, failures } = await reportOf(cluster, name);
      return !DISCOVER[name] || discovered.length + failures.length > 0;
    });
    series = await seriesOf(await agent.ready());
    await agent.stop();
  }
  return series;
}

async function startEverything(cluster, ipam) {
  const port = /port (\d+)\n/.exec(ipam.stdout)[1];
  const env = { KLOUD_LB_API_URL: `http://127.0.0.1:${port}`, KLOUD_LB_ACCESS_TOKEN: TOKEN };
  const daemons = { serve: await cluster.serve(t) };
  for (const name of DAEMONS.slice(1)) {
    daemons[name] = await startController(cluster, name, { env: { ...env, NODEVIP_ACCESS_TOKEN_FILE: '' } });
    await daemons[name].ready();
  }
  return daemons;
}

async function useTheWebhook(cluster) {
  for (const [name, patch] of Object.entries(SERVICES)) await cluster.create(name, patch);
  await cluster.patch('paused', annotated({ 'nodevip.io/paused': 'true' }));
  await cluster.patch('opted-out', OPT_OUT);
  await cluster.setNodes({ gone: null });
  await cluster.settlesOn('managed', '10.147.17.1,203.0.113.1,203.0.113.2');
}

/** The older of two Services asks for a port that the younger one holds. */
async function useDirect(cluster) {
  const reaches = (name, reason) =>
    until(`${name} to be ${reason}`, async () => conditionOf(await cluster.service(name)).reason === reason);
  async function create(name, ports, reason, labels) {
    await cluster.create(
      name,
      directPatch(ports, annotated({ 'nodevip.io/node-selector': '!unsettled' }, labels)),
    );
    await reaches(name, reason);
  }
  await create('direct-old', [8080], 'Published');
  await create('direct-paused', ['5353/UDP'], 'Published');
  await create('direct-reserved', [2379], 'ReservedPort');
  await create('direct-young', [8443], 'Published', { [POOL]: 'blue' });
  await cluster.patch('direct-old', { spec: { ports: portsOf(8080, 8443) } });
  await reaches('direct-old', 'PortConflict');
  await cluster.patch('direct-paused', annotated({ 'nodevip.io/paused': 'true' }));
}

/** Each kind of memory: an InternalIP that went, a Node that names no address, and one that keeps changing. */
async function unsettleNodes(cluster) {
  const setAddresses = (name, type, ...list) =>
    cluster.api.patch(`/api/v1/nodes/${name}/status`, {
      status: { addresses: list.map((address) => ({ type, address })) },
    });
  await setAddresses('silent', 'ExternalIP');
  for (let last = 21; last <= 30; last++) await setAddresses('flapping', 'ExternalIP', `198.51.100.${last}`);
  const hasAll = (notes) =>
    ['198.51.100.1"', '"silent":', '"damped":'].every((part) =>
      notes['nodevip.io/node-history'].includes(part),
    );
  return until('the leaders to share their history', async () => {
    const leases = await readLeases(cluster);
    return hasAll(leases.nodevip) && hasAll(leases['nodevip-direct']) && leases;
  });
}

async function useTheControllers(cluster) {
  const proxies = tailscale.createObserver(cluster.api);
  await proxies.create('tailnet');
  const { name } = await proxies.proxy('tailnet');
  // No pod runs here, so this plays the proxy's part.
  const stringData = { device_ips: '["100.64.0.2"]', device_fqdn: 'tailnet.example.ts.net.' };
  await cluster.api.patch(tailscale.childPath('secrets', name), { stringData });
  const status = { replicas: 1, readyReplicas: 1 };
  await cluster.api.patch(`${tailscale.childPath('deployments', name)}/status`, { status });
  await proxies.published('tailnet', '100.64.0.2');

  const spec = { loadBalancerClass: 'nodevip.io/allocator' };
  await cluster.create('allocated', { metadata: { labels: null }, spec });

  await cilium.createVip(cluster, 'egress', ['192.0.2.251'], 'b');
  await cilium.createPolicy(cluster, 'egress', cilium.gateway('192.0.2.251'));
  return tailscale.KINDS.map((kind) => tailscale.childPath(kind, name));
}

/** By path, in an order in which they can be created again. */
async function readStored({ api }, proxyPaths) {
  const namesAt = async (path) => (await api.get(path)).items.map(({ metadata }) => metadata.name);
  const paths = [
    ...(await namesAt('/api/v1/nodes')).map((name) => `/api/v1/nodes/${name}`),
    ...(await namesAt(servicePath()))
      .filter((name) => name !== 'kubernetes')
      .map((name) => servicePath(name)),
    ...proxyPaths,
    cilium.policyPath('egress'),
  ];
  const objects = {};
  for (const path of paths) {
    const object = (objects[path] = await api.get(path));
    // Who wrote which field matters to server-side apply, which users run on Services only.
    if (object.kind !== 'Service') delete object.metadata.managedFields;
  }
  return objects;
}

async function readLeases({ api }) {
  const { items } = await api.get('/apis/coordination.k8s.io/v1/namespaces/nodevip-system/leases');
  return Object.fromEntries(items.map(({ metadata }) => [metadata.name, metadata.annotations ?? {}]));
}

async function readCommands() {
  const help = (await nodevip(['--help'])).stdout;
  const commands = {};
  for (const name of help.split('Commands:')[1].match(/(?<=^ {2})(?!help)[-a-z]+/gm))
    commands[name] = namesInHelp((await nodevip([name, '--help'])).stdout);
  return commands;
}

try {
  const cluster = await startCluster(t);
  await tailscale.createProxyNamespace(cluster.api);
  await cluster.api.delete(webhookPath());
  await applyManifests(cluster, VALUES);
  await aimWebhook(cluster, cluster.webhookPort);
  await cilium.installCrd(cluster);
  await cluster.setNodes(NODES);
  const metrics = { agent: await runAgents(cluster) };
  const ipam = await startExampleServer(t, cluster.folder);
  const daemons = await startEverything(cluster, ipam);
  await useTheWebhook(cluster);
  await useDirect(cluster);
  const proxyPaths = await useTheControllers(cluster);

  for (const [name, daemon] of Object.entries(daemons)) {
    await until(`${name} to settle`, () => hasSettled(name, daemon));
    metrics[name] = await seriesOf(daemon);
  }
  const leases = await unsettleNodes(cluster);
  for (const daemon of Object.values(daemons)) await daemon.stop();
  await cluster.patch('opted-out-while-down', OPT_OUT);

  const stored = {
    values: VALUES,
    leases,
    tlsSecret: (await cluster.api.get('/api/v1/namespaces/nodevip-system/secrets/nodevip-tls')).data,
    caBundle: (await cluster.api.get(webhookPath())).webhooks[0].clientConfig.caBundle,
    allocations: ipam.held(),
    objects: await readStored(cluster, proxyPaths),
  };
  const surface = {
    commands: await readCommands(),
    json: await reportFields((args) => cluster.nodevip(args, { env: { KUBECONFIG: cluster.kubeconfig } })),
    metrics,
    values: parse(readFileSync(join(checkout, 'manifests/chart/values.yaml'), 'utf8')),
  };
  // One line for each entry keeps the files short, and YAML reads JSON.
  const lines = (entries) => entries.map(([key, value]) => `  ${key}: ${JSON.stringify(value)}\n`).join('');
  const { objects, ...rest } = stored;
  const header = '# Written by dev/record-release.js. Never edit it: it is what a release did.\n';
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    join(folder, 'stored.yaml'),
    `${header}# The keys were made for this file, and guard nothing.\n${stringify(rest)}objects:\n${lines(Object.entries(objects))}`,
  );
  writeFileSync(join(folder, 'surface.yaml'), header + stringify(surface));
  const chart = join(checkout, 'manifests/chart');
  const { stdout } = await mustRun(await tool('helm'), ['package', chart, `--destination=${folder}`]);
  renameSync(stdout.trim().split(': ').at(-1), join(folder, 'chart.tar.gz'));
} finally {
  for (const stop of teardowns) await stop();
}
