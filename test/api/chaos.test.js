// Random changes and faults against two replicas.
import t from 'tap';
import { merge, servicePath, valueOf } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { isWatchOf, startApiProxy } from '../support/api-proxy.js';
import { chaosRun, watchServices } from '../support/chaos.js';
import { startCluster } from '../support/cluster.js';
import { startReplicaSet } from '../support/replicas.js';

const run = chaosRun(t, 300);
const cluster = await startCluster(t);
const set = await startReplicaSet(t, cluster);
const proxies = [await startApiProxy(t, cluster), await startApiProxy(t, cluster)];
const env = {
  NODE_REQUEST_TIMEOUT: '8',
  SERVICE_REQUEST_TIMEOUT: '8',
  NODEVIP_SETTLE: '50ms',
  NODEVIP_FLAP_LIMIT: '0',
};
const launch = (index) => set.add({ kubeconfig: proxies[index].kubeconfig, env });

// No address is used twice, so each value tells which state of the Nodes it was made from.
const addresses = [];
const states = [];
let serial = 0;
async function moveNode(index, isDeleted) {
  serial++;
  addresses[index] = isDeleted ? undefined : `10.${index}.${serial >> 8}.${serial & 255}`;
  states.push(addresses.filter(Boolean).join());
  await cluster.setNodes({ [`node-${index}`]: isDeleted ? null : { external: [addresses[index]] } });
}

/** By name, what users have written to each Service. */
const written = new Map();
const pick = (number) => [...written.keys()][number % written.size];
async function annotate(name, annotations) {
  await cluster.patch(name, { metadata: { annotations } });
  Object.assign(written.get(name), annotations);
}

await moveNode(0);
const replicas = await Promise.all([launch(0), launch(1)]);
await cluster.webhookGives(states[0]);
const history = [];
const stopWatching = await watchServices(cluster, ({ object }) => history.push(object));

const ACTIONS = {
  moveNode: [10, (number) => moveNode(number % 4)],
  deleteNode: [2, (number) => addresses[1 + (number % 3)] && moveNode(1 + (number % 3), true)],
  create: [
    2,
    () => cluster.create(`web-${written.size}`).then(({ body }) => written.set(body.metadata.name, {})),
  ],
  editInput: [
    8,
    (number) => annotate(pick(number), { 'nodevip.io/extra-ips': `198.51.100.${number % 250}` }),
  ],
  editOther: [5, (number) => annotate(pick(number), { [`note-${number % 5}`]: String(number) })],
  announce: [
    8,
    async (number) => {
      const [name, annotations] = [pick(number), { 'kube-vip.io/vipHost': `node-${number}` }];
      const sent = merge(await cluster.service(name), { metadata: { annotations } });
      const { status, body } = await cluster.api.send('PUT', servicePath(name), sent);
      if (status === 200) Object.assign(written.get(name), annotations);
      else if (status !== 409) throw new Error(`An update was refused: ${body.message}`);
    },
  ],
  reconnect: [5, set.dropConnections],
  freezeNodes: [2, (number) => proxies[number % 2].freeze(isWatchOf('nodes'))],
  freezeAll: [1, (number) => proxies[number % 2].freeze()],
  cut: [2, (number) => proxies[number % 2].cut()],
  kill: [
    1,
    async (number) => {
      const index = number % 2;
      await replicas[index].stop(number % 8 < 2 ? 'SIGKILL' : 'SIGTERM');
      set.remove(replicas[index]);
      replicas[index] = await launch(index);
    },
  ],
};

function faultsIn(versions) {
  const faults = [];
  let [state, hadValue] = [0, false];
  for (const version of versions) {
    const value = valueOf(version);
    // A create may miss a webhook that has just been killed.
    if (value === undefined && !hadValue) continue;
    hadValue = true;
    const fromNodes = value?.replace(/,198\.51\.100\.\d+$/, '');
    const found = states.indexOf(fromNodes, state);
    if (found < 0)
      faults.push(`${version.metadata.name} went from ${states[state]} to ${JSON.stringify(value)}`);
    else state = found;
  }
  return faults;
}

await t.test(run.name, { timeout: run.timeout }, async (t) => {
  await ACTIONS.create[1]();
  await run.play(ACTIONS);
  for (const [name, annotations] of written) {
    const expected = [states.at(-1), ...[annotations['nodevip.io/extra-ips'] ?? []].flat()].join();
    t.equal(await cluster.settlesOn(name, expected), expected, `${name} converges`);
    const { metadata } = await cluster.service(name);
    t.hasStrict(metadata.annotations, annotations, `${name} has lost no field`);
    await until('the watch', () =>
      history.some((version) => version.metadata.resourceVersion === metadata.resourceVersion),
    );
    t.strictSame(
      faultsIn(history.filter((version) => version.metadata.name === name)),
      [],
      `${name} was never empty and never went back`,
    );
  }
  t.ok(
    replicas.every((replica) => replica.isRunning()),
    'no replica ended by itself',
  );
  stopWatching();
});
