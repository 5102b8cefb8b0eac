// The shortest schedules for faults that the random ones found, and would meet again only now and then.
import t from 'tap';
import { merge } from '../../dev/objects.js';
import { ingressOf, portsOf } from '../support/direct.js';
import { heal } from '../support/simulation/faults.js';
import { World } from '../support/simulation/direct/world.js';
import { addressFor } from '../support/simulation/judge.js';
import { seeded } from '../support/simulation/seeded.js';

process.setMaxListeners(0);

/** `web` has 443 on two Nodes, and the tenant's older Service has 7000. In the end `web` must have both Nodes. */
function survives(name, play) {
  const playOn = async ({ clock, random }) => {
    const world = new World(random, { flapLimit: '0' });
    const tick = (ms = 3000) => clock.tickAsync(ms);
    const service = (name) => world.store.get('services', name);
    for (const index of [0, 1]) world.setNode(index, 1);
    world.restart(0);
    world.create('older', 'tenant', [7000]);
    await tick();
    world.create('web', 'default', [443]);
    await tick();
    world.judge.holders.set(443, 'web');
    const [{ link }] = world.replicas;
    await play({ world, link, tick, service, edit: (patch) => world.edit(service('older'), patch) });
    for (const node of ['n0', 'n1']) world.setReady(node, true);
    return [await heal(world, clock, 100_000), world.judge.faults, world.judge.unconverged()].flat();
  };
  return t.test(name, async (t) => t.strictSame(await seeded(1, playOn), []));
}

const WANTS_WEB = { spec: { ports: portsOf(443) } };

await survives('the reply to the write of its only address is lost', async ({ world, link, tick, edit }) => {
  edit(WANTS_WEB);
  world.setReady('n1', false);
  await tick();
  Object.assign(link, { loss: 1, lag: { services: 2000 } });
  world.setNode(0, 2);
  await tick();
});

await survives('an older Service asks for a port whose grant went unanswered', async (helpers) => {
  const { world, link, tick, service, edit } = helpers;
  // The watch brings the older one's edit after the younger one's write was sent, and before that write's echo.
  Object.assign(link, { loss: 1, lag: { services: 1000 } });
  world.create('younger', 'default', [81]);
  await tick(500);
  edit({ spec: { ports: portsOf(81) } });
  const mergePatch = link.mergePatch.bind(link);
  const isRetry = (path) => path.includes('younger') && ingressOf(service('younger')).length > 0;
  link.mergePatch = (path, ...rest) =>
    isRetry(path) ? Promise.reject(new Error('refused')) : mergePatch(path, ...rest);
  await tick();
  link.mergePatch = mergePatch;
});

await survives('a paused Service on a former address adds its port', async ({ world, tick, edit }) => {
  edit({ metadata: { annotations: { 'nodevip.io/paused': 'true' } } });
  await tick();
  world.setNode(0, 2);
  await tick();
  edit(WANTS_WEB);
  await tick();
});

await survives("a rival's externalIPs name a Node that reboots", async ({ world, tick, edit }) => {
  edit({ spec: { ...WANTS_WEB.spec, externalIPs: [addressFor(0, 1)] } });
  await tick();
  world.setReady('n0', false);
  await tick();
});

/** The Node changes once more than the flap limit allows, unseen by the follower, which takes over `afterMs` later. */
const afterFailover = (afterMs) =>
  seeded(1, async ({ clock, random }) => {
    const world = new World(random, { flapLimit: '2', nodeWatchTimeout: '300' });
    world.setNode(0, 1);
    world.create('web', 'default', [443]);
    for (const index of [0, 1]) {
      world.restart(index);
      await clock.tickAsync(3000);
    }
    for (const serial of [2, 3, 4]) {
      if (serial === 4) world.replicas[1].link.stall('nodes');
      world.setNode(0, serial);
      await clock.tickAsync(1000);
    }
    await clock.tickAsync(afterMs);
    world.replicas[0].kill();
    world.store.put('leases', merge(world.store.list('leases')[0], { spec: { holderIdentity: '' } }));
    await clock.tickAsync(5000);
    world.replicas[1].kill();
    return [...world.judge.faults, ...ingressOf(world.store.get('services', 'web'))];
  });

await t.test('a new leader holds a flapping Node only if the last one still did', async (t) => {
  t.strictSame(await afterFailover(5000), [addressFor(0, 3)]);
  t.strictSame(await afterFailover(35_000), [addressFor(0, 4)]);
});
