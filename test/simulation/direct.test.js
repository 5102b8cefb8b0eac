// Random schedules through the real `direct`, its caches and its election, on a fake clock.
import t from 'tap';
import { Pairs } from '../../src/direct/exposure/pairs.ts';
import { Rivals } from '../../src/direct/plan/claims.ts';
import { HostPorts } from '../../src/direct/plan/host-ports.ts';
import { WatchCache } from '../../src/kube/watch-cache.ts';
import { playBehindNat, playContest, playTenant } from '../support/simulation/direct/play.js';
import { finds, seeds } from '../support/simulation/seeded.js';

const SEEDS = seeds(25);
t.setTimeout(600_000 + SEEDS.length * 10_000);
// Each replica that is started listens for signals.
process.setMaxListeners(0);

async function holds(t, play) {
  let total = 0;
  for (const seed of SEEDS) {
    const { faults, writes, trace } = await play(seed);
    total += writes;
    t.strictSame(faults, [], `SIMULATION_SEED=${seed}`, { lastSteps: trace.slice(-20) });
  }
  t.ok(total > SEEDS.length * 10, 'direct had work to do');
}

await t.test('no address goes backwards, no port is given twice, and all converge', (t) =>
  holds(t, playContest),
);

await t.test("a tenant never ends up with a port of the host's or of an earlier Service", (t) =>
  holds(t, playTenant),
);

await t.test('nor does it behind NAT, whatever becomes of its companions', (t) => holds(t, playBehindNat));

await t.test('it finds a new leader that trusts its stalled watches', async (t) => {
  t.capture(WatchCache.prototype, 'refresh', async () => {});
  await finds(t, playContest, /came back/);
  await finds(t, playContest, /^\d+ ms: .* is given to/);
});

await t.test("it finds a plan that overlooks the host's ports", async (t) => {
  t.capture(HostPorts.prototype, 'at', () => undefined);
  await finds(t, playTenant, /is the host's/);
});

await t.test('it finds claims that are on addresses and not on Nodes', async (t) => {
  const winnerOf = Reflect.get(Rivals.prototype, 'winnerOf');
  t.capture(Rivals.prototype, 'winnerOf', function (places, ...rest) {
    return winnerOf.call(
      this,
      places.filter((place) => !place.includes('/')),
      ...rest,
    );
  });
  await finds(t, playTenant, /belongs to the earlier web/);
});

await t.test('it finds a lagging companion that makes an added port look first', async (t) => {
  const joined = Reflect.get(Pairs.prototype, 'joined');
  t.capture(Pairs.prototype, 'joined', function (owner) {
    return { ...joined.call(this, owner), addedPorts: owner.addedPorts };
  });
  await finds(t, playBehindNat, /is the host's|belongs to the earlier web/);
});
