// Random changes and faults against two replicas of `direct`, whose Services contest three ports.
import t from 'tap';
import { startController } from '../../dev/install.js';
import { servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { isWatchOf, startApiProxy } from '../support/api-proxy.js';
import { chaosRun, watchServices } from '../support/chaos.js';
import { startCluster } from '../support/cluster.js';
import { ingressOf, portsOf, withDirect } from '../support/direct.js';
import { leaderAmong } from '../support/replicas.js';
import { Judge } from '../support/simulation/direct/judge.js';
import { addressFor } from '../support/simulation/judge.js';

const run = chaosRun(t, 120);
const cluster = await startCluster(t, { values: { direct: { enabled: true } } });
const direct = withDirect(cluster);
const proxyFor = () => startApiProxy(t, cluster, 'nodevip-direct');
const proxies = [await proxyFor(), await proxyFor()];
const env = { NODE_REQUEST_TIMEOUT: '8', SERVICE_REQUEST_TIMEOUT: '8', NODEVIP_FLAP_LIMIT: '0' };
const launch = async (index) =>
  (await startController(cluster, 'direct', { kubeconfig: proxies[index].kubeconfig, env })).ready();

// The judge sees every version of every Service, in the order in which they were stored.
const services = new Map();
let nodes = [];
const judge = new Judge({ list: (kind) => (kind === 'nodes' ? nodes : [...services.values()]) });
const stopWatching = await watchServices(cluster, ({ type, object }) => {
  const { name } = object.metadata;
  if (type === 'MODIFIED') judge.writeBegins()(services.get(name), object);
  if (type === 'DELETED') services.delete(name);
  else services.set(name, object);
});

let serial = 0;
async function moveNode(index) {
  const address = addressFor(index, ++serial);
  await cluster.setNodes({ [`n${index}`]: { external: [address] } });
  return address;
}

const existing = new Set();
const portsFor = (number) => [...new Set([80 + (number % 3), 80 + ((number >> 4) % 3)])];
async function createOrEdit(number) {
  const name = `web-${number % 5}`;
  if (existing.has(name)) await cluster.patch(name, { spec: { ports: portsOf(...portsFor(number)) } });
  else await direct.create(name, portsFor(number));
  existing.add(name);
}

for (const index of [0, 1, 2]) await moveNode(index);
await direct.create('witness', [443]);
const replicas = await Promise.all([launch(0), launch(1)]);
t.teardown(() => Promise.all(replicas.map((replica) => replica.stop('SIGKILL'))));
async function restart(index, signal) {
  await replicas[index].stop(signal);
  replicas[index] = await launch(index);
}

const ACTIONS = {
  moveNode: [10, (number) => moveNode(number % 3)],
  createOrEdit: [14, createOrEdit],
  delete: [
    3,
    (number) => existing.delete(`web-${number % 5}`) && cluster.api.delete(servicePath(`web-${number % 5}`)),
  ],
  freeze: [3, (number) => proxies[number % 2].freeze(isWatchOf(number % 4 < 2 ? 'nodes' : 'services'))],
  cut: [2, (number) => proxies[number % 2].cut()],
  kill: [1, (number) => restart(number % 2, number % 8 < 2 ? 'SIGKILL' : 'SIGTERM')],
  failOver: [1, failOver],
};

/** The follower misses a change, and then takes over. */
async function failOver(number) {
  const leader = replicas.indexOf(await leaderAmong(replicas));
  await proxies[1 - leader].stallWatchOf('nodes');
  const address = await moveNode(number % 3);
  await until('the new address', () => ingressOf(services.get('witness')).includes(address));
  await replicas[leader].stop();
  await leaderAmong(replicas);
  replicas[leader] = await launch(leader);
}

await t.test(run.name, { timeout: run.timeout }, async (t) => {
  await until('the first addresses', () => ingressOf(services.get('witness')).length === 3);
  await failOver(0);
  await run.play(ACTIONS);
  nodes = (await cluster.api.get('/api/v1/nodes')).items;
  const versions = (list) =>
    String(list.map(({ metadata }) => metadata.resourceVersion).toSorted((a, b) => a - b));
  const hasConverged = async () => {
    const stored = (await cluster.api.get(servicePath())).items.filter(({ spec }) => spec.loadBalancerClass);
    return versions(stored) === versions([...services.values()]) && judge.unconverged().length === 0;
  };
  await t.resolves(until('every Service to have what is free', hasConverged));
  t.strictSame(judge.unconverged(), []);
  t.strictSame(judge.faults, [], 'no address went backwards, and no port was given twice');
  t.ok(
    replicas.every((replica) => replica.isRunning()),
    'no replica ended by itself',
  );
  stopWatching();
});
