// Plays one seed's schedule of changes and faults on a fake clock.
import { loadBalancer, merge } from '../../../dev/objects.js';
import { FAULTS, GAPS_MS, heal } from './faults.js';
import { addressesOf, addressFor, EXTRA_IPS, SELECTOR } from './judge.js';
import { seeded } from './seeded.js';
import { World } from './world.js';

const [NODES, SERVICES, REPLICAS] = [3, 5, 2];
/** Long enough for a dead watch to be noticed, a Lease to expire and a Node's history to be forgotten. */
const HEALING_MS = 100_000;

/** Each takes the world and these helpers. A name that is listed in `OFTEN` comes up more. */
const STEPS = {
  changeAddress: (world, { index, serial }) =>
    world.setNode(index, { external: [addressFor(index, serial)] }),
  deleteNode: (world, { node }) => node && world.store.delete('nodes', node.metadata.name),
  makeInternal(world, { index, node }) {
    const [address] = addressesOf(node, 'ExternalIP');
    if (!address) return;
    world.judge.guardedAt.set(address, Date.now());
    world.setNode(index, { external: [address], internal: [address] });
  },
  async hideInternal(world, helpers) {
    if (addressesOf(helpers.node, 'InternalIP').length === 0) return;
    world.setNode(helpers.index, { external: addressesOf(helpers.node, 'ExternalIP') });
    await helpers.tick(1000);
    STEPS.makeInternal(world, helpers);
  },
  create(world, { name, service, serial, reviewer, selector }) {
    if (service) world.store.delete('services', name);
    const metadata = { uid: `uid-${serial}`, annotations: { [SELECTOR]: selector } };
    world.submit(loadBalancer(name, { metadata, spec: { ports: [{ port: serial }] } }), reviewer);
  },
  editLabel: (_, { edit, serial }) => edit({ labels: { serial: String(serial) } }),
  editSelector: (_, { edit, selector }) => edit({ annotations: { [SELECTOR]: selector } }),
  editExtraIps: (_, { edit, pick }) =>
    edit({ annotations: { [EXTRA_IPS]: pick([null, '12.0.0.1', '12.0.0.2']) } }),
  ...FAULTS,
  cronJob: (world) => void world.runCronJob(),
  backUp: (world) => (world.restore = world.store.backUp()),
  restore(world, { pick }) {
    world.restore(pick([0, 0, 1000]));
    world.judge.restored();
    // A proxy in between may keep the watches open, and silent.
    const isSilent = pick([true, false]);
    for (const { link } of world.replicas)
      if (isSilent) ['nodes', 'services'].forEach((kind) => link.stall(kind));
      else link.cut();
  },
};
const OFTEN = [
  'changeAddress',
  'changeAddress',
  'makeInternal',
  'create',
  'editLabel',
  'editSelector',
  'editExtraIps',
];
const NAMES = [...Object.keys(STEPS), ...OFTEN, ...OFTEN];

function helpersFor(world, pick, serial) {
  const [index, name] = [NODES, SERVICES].map((length) => pick([...Array(length).keys()]));
  const service = world.store.get('services', `s${name}`);
  const reviewer = pick([...world.replicas, ...world.replicas, undefined]);
  return {
    pick,
    serial,
    index,
    node: world.store.get('nodes', `n${index}`),
    name: `s${name}`,
    service,
    reviewer,
    edit: (metadata) => service && world.submit(merge(service, { metadata }), reviewer),
    selector: pick([null, null, 'zone=z0', 'zone=z1']),
    link: pick(world.replicas).link,
    kind: pick(['nodes', 'nodes', 'services']),
  };
}

async function playOn({ clock, random, pick }, seed, length) {
  const tick = (ms) => clock.tickAsync(ms);
  const world = new World(random, seed % 4 === 0 ? {} : { flapLimit: '0' });
  const { judge } = world;
  const trace = [];
  for (let index = 0; index < NODES; index++) STEPS.changeAddress(world, { index, serial: 1 });
  for (let index = 0; index < REPLICAS; index++) world.restart(index);
  STEPS.backUp(world);
  await tick(3000);

  for (let serial = 2; serial < length + 2 && judge.faults.length === 0; serial++) {
    const [name, helpers] = [pick(NAMES), helpersFor(world, pick, serial)];
    trace.push(`${clock.now} ms: ${name} (serial ${serial}, n${helpers.index}, ${helpers.name})`);
    await STEPS[name](world, { ...helpers, tick });
    await tick(pick(GAPS_MS));
  }
  const restless = await heal(world, clock, HEALING_MS);
  return { faults: [...judge.faults, ...judge.unconverged(), ...restless], writes: judge.writes, trace };
}

export const play = (seed, length = 150) => seeded(seed, (tools) => playOn(tools, seed, length));
