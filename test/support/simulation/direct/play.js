// Plays one seed's schedule against `direct`: Services that contest ports, or one tenant against everybody.
import { merge } from '../../../../dev/objects.js';
import { companionFor } from '../../../../src/direct/exposure/companion.ts';
import { DIRECT_CLASS, ingressOf, portsOf } from '../../direct.js';
import { FAULTS, GAPS_MS, heal } from '../faults.js';
import { addressesOf, SELECTOR } from '../judge.js';
import { seeded } from '../seeded.js';
import { HOST_PORTS } from './judge.js';
import { World } from './world.js';

const NODES = [0, 1, 2];
const NAMES = ['s0', 's1', 's2', 's3'];
/** Long enough for a reboot to end, a dead watch to be noticed, and a pause for a rival to pass. */
const HEALING_MS = 400_000;
const WEB = 443;
const SELECTORS = [null, null, 'zone=z0', 'zone=z1'];

const NODE_STEPS = {
  changeAddress: (world, { index, serial }) => world.setNode(index, serial),
  reboot(world, { index, pick }) {
    world.setReady(`n${index}`, false);
    setTimeout(() => world.setReady(`n${index}`, true), pick([1000, 20_000, 90_000]));
  },
};

const OWNER_STEPS = {
  /** Each zone keeps a Node. */
  deleteNode: (world) => world.store.get('nodes', 'n2') && world.store.delete('nodes', 'n2'),
  create: (world, { name, ports, pick }) =>
    world.create(name, 'default', ports, { metadata: { annotations: { [SELECTOR]: pick(SELECTORS) } } }),
  delete: (world, { name, service }) => service && world.store.delete('services', name),
  editPorts: (_, { edit, ports }) => edit({ spec: { ports: portsOf(...ports) } }),
  editSelector: (_, { annotate, pick }) => annotate(SELECTOR, pick(SELECTORS)),
};

/** Whatever the right to edit Services allows. No admission policy stands in the way here. */
const TENANT_STEPS = {
  create(world, { name, service, ports, pick }) {
    if (!service?.metadata.finalizers)
      world.create(name, 'tenant', ports, { spec: { loadBalancerClass: pick([DIRECT_CLASS, null]) } });
  },
  delete: (world, { name, service, edit }) => {
    if (service?.metadata.finalizers) edit({ metadata: { deletionTimestamp: new Date().toISOString() } });
    else if (service) world.store.delete('services', name);
  },
  finalize: (world, { name, service, edit, pick }) => {
    if (service?.metadata.deletionTimestamp) world.store.delete('services', name);
    else edit({ metadata: { finalizers: pick([null, ['example.com/stay']]) } });
  },
  editPorts: OWNER_STEPS.editPorts,
  editSelector: (_, { annotate, pick }) => annotate(SELECTOR, pick([...SELECTORS, 'zone=none', '=!'])),
  editKind: (_, { annotate, pick }) =>
    annotate('nodevip.io/addresses', pick([null, null, 'both', 'internal', 'lan'])),
  pause: (_, { annotate, pick }) => annotate('nodevip.io/paused', pick([null, 'true'])),
  ignore: (_, { annotate, pick }) => annotate('kube-vip.io/ignore', pick([null, 'true', 'false'])),
  extraIps: (_, { annotate, pick, address }) => annotate('nodevip.io/extra-ips', pick([null, address])),
  pin: (_, { edit, pick, address }) => edit({ spec: { loadBalancerIP: pick([null, null, address]) } }),
  externalIps: (_, { edit, pick, address }) => edit({ spec: { externalIPs: pick([null, null, [address]]) } }),
  local: (_, { edit, pick }) =>
    edit({ spec: { externalTrafficPolicy: pick(['Cluster', 'Cluster', 'Local']) } }),
  optIn: (_, { edit, pick }) => edit({ metadata: { labels: { enablezlan: pick([null, 'true']) } } }),
  /** The class can change only with the type. */
  retype(_, { service, edit, pick }) {
    if (service?.spec.type === 'LoadBalancer') edit({ spec: { type: 'ClusterIP', loadBalancerClass: null } });
    else
      edit({ spec: { type: 'LoadBalancer', loadBalancerClass: pick([DIRECT_CLASS, DIRECT_CLASS, null]) } });
  },
  renameManager: (_, { service, edit, pick }) => {
    const manager = pick(['metallb', 'other-direct', 'nodevip-direct']);
    const renamed = service?.metadata.managedFields?.map((entry) => pick([entry, { ...entry, manager }]));
    edit({ metadata: { managedFields: pick([renamed, renamed, null]) } });
  },
};

/** What a tenant may do to a companion: the admission policy keeps only its ports and its type. */
const COMPANION_STEPS = {
  delete: TENANT_STEPS.delete,
  finalize: TENANT_STEPS.finalize,
  externalIps: TENANT_STEPS.externalIps,
  pause: TENANT_STEPS.pause,
  renameManager: TENANT_STEPS.renameManager,
  reselect: (_, { edit, pick }) => edit({ spec: { selector: pick([null, { app: 'other' }]) } }),
  disown: (_, { edit }) => edit({ metadata: { ownerReferences: null } }),
  forge(world, { name, service, owner, ports }) {
    if (!owner || service?.metadata.finalizers) return;
    const { metadata, spec } = companionFor(owner, { name: 'nodevip' });
    world.create(name, 'tenant', ports, {
      metadata,
      spec: Object.assign(spec, { ports: portsOf(...ports) }),
    });
  },
};

const onCompanion = (step) => (world, helpers) =>
  step(world, { ...helpers, ...aimedAt(world, `${helpers.name}-nodevip`), owner: helpers.service });

function hinderCompanions({ replicas }, { pick }) {
  const companions = { delayMs: pick([0, 500, 3000, 8000]), loss: pick([0, 0, 0.5, 1]) };
  for (const { link } of replicas) link.companions = companions;
}

/** Only a Service that has addresses has a companion, and most of a tenant's edits cost it those. */
async function startOver(world, { name, service, tick }) {
  if (service?.metadata.finalizers) return;
  world.create(name, 'tenant', [7000 + NAMES.indexOf(name)]);
  await tick(3000);
}

/** A follower misses the last changes, and then takes over. */
async function failOver(world, helpers) {
  const { kind, pick, tick, ports } = helpers;
  const lease = world.store.list('leases')[0];
  const leader = world.replicas.findIndex(({ link }) => link.identity === lease.spec.holderIdentity);
  if (leader < 0) return;
  world.replicas[1 - leader].link.stall(kind);
  for (const name of kind === 'services' ? [pick(NAMES), pick(NAMES)] : []) {
    const service = world.store.get('services', name);
    if (service) world.edit(service, { spec: { ports: portsOf(...ports) } });
    await tick(500);
  }
  NODE_STEPS.changeAddress(world, helpers);
  await tick(pick([300, 1500]));
  world.replicas[leader].kill();
  world.store.put('leases', merge(world.store.list('leases')[0], { spec: { holderIdentity: '' } }));
  await tick(2000);
  world.restart(leader);
}

const times = (count, steps) => Array(count).fill(Object.entries(steps)).flat();

const CONTEST = {
  steps: [...times(1, { ...FAULTS, failOver }), ...times(2, { ...OWNER_STEPS, ...NODE_STEPS })],
  ports: [80, 81, 82, 83],
  async begin() {},
};

const TENANT = {
  steps: [
    ...times(1, { ...FAULTS, failOver }),
    ...times(2, NODE_STEPS),
    ...times(1, TENANT_STEPS),
    ...times(4, { editPorts: TENANT_STEPS.editPorts }),
  ],
  ports: [7000, 7001, 7002, 7003, 7004, WEB, WEB, ...HOST_PORTS],
  flags: { claimClassless: 'true' },
  /** The tenant's Services are the older ones, so that age is on their side. */
  async begin(world, clock) {
    world.create('s0', 'tenant', [7000]);
    world.create('s1', 'tenant', [7001], { spec: { loadBalancerClass: null } });
    await clock.tickAsync(3000);
    world.create('web', 'default', [WEB]);
    await clock.tickAsync(3000);
    if (ingressOf(world.store.get('services', 'web')).length < NODES.length)
      throw new Error('web is not served');
    world.judge.holders.set(WEB, 'web');
  },
};

const TENANT_BEHIND_NAT = {
  ...TENANT,
  behindNat: [1, 2],
  names: ['s0', 's1'],
  steps: [
    ...TENANT.steps,
    ...times(6, { hinderCompanions, editPorts: TENANT_STEPS.editPorts, startOver }),
    ...Object.entries(COMPANION_STEPS).map(([name, step]) => [`${name} (companion)`, onCompanion(step)]),
  ],
};

function aimedAt(world, name) {
  const service = world.store.get('services', name);
  const edit = (patch) => service && world.edit(service, patch);
  return {
    name,
    service,
    edit,
    annotate: (key, value) => edit({ metadata: { annotations: { [key]: value } } }),
  };
}

function helpersFor(world, { ports, names = NAMES }, pick, serial) {
  const [index, name] = [pick(NODES), pick(names)];
  return {
    pick,
    serial,
    index,
    ...aimedAt(world, name),
    ports: [...new Set([pick(ports), pick(ports)].slice(pick([0, 1])))],
    address: addressesOf(world.store.get('nodes', `n${index}`), 'ExternalIP')[0],
    link: pick(world.replicas).link,
    kind: pick(['nodes', 'services']),
  };
}

async function playOn({ clock, random, pick }, seed, scenario, length = 150) {
  const world = new World(random, { ...scenario.flags, ...(seed % 4 !== 0 && { flapLimit: '0' }) });
  const { judge } = world;
  const trace = [];
  world.behindNat = scenario.behindNat ?? [];
  for (const index of NODES) world.setNode(index, 1);
  for (const index of [0, 1]) world.restart(index);
  await clock.tickAsync(3000);
  await scenario.begin(world, clock);

  for (let serial = 2; serial < length + 2 && judge.faults.length === 0; serial++) {
    const [[name, step], helpers] = [pick(scenario.steps), helpersFor(world, scenario, pick, serial)];
    const replica = world.replicas.findIndex(({ link }) => link === helpers.link);
    const about = `n${helpers.index}, ${helpers.name}, ports ${helpers.ports.join()}, replica ${replica}, ${helpers.kind}`;
    trace.push(`${clock.now} ms: ${name} (serial ${serial}, ${about})`);
    await step(world, { ...helpers, tick: (ms) => clock.tickAsync(ms) });
    await clock.tickAsync(pick(GAPS_MS));
  }
  const restless = await heal(world, clock, HEALING_MS);
  return {
    faults: [...judge.faults, ...judge.unconverged(), ...restless],
    writes: judge.writes,
    trace,
  };
}

export const playContest = (seed) => seeded(seed, (tools) => playOn(tools, seed, CONTEST));
export const playTenant = (seed) => seeded(seed, (tools) => playOn(tools, seed, TENANT));
export const playBehindNat = (seed) => seeded(seed, (tools) => playOn(tools, seed, TENANT_BEHIND_NAT, 60));
