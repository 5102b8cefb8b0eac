// Random schedules through the real handler, sweeper, caches and election, on a fake clock.
// SIMULATION_SEED gives the first seed and SIMULATION_RUNS their number.
import t from 'tap';
import { NodeHistory } from '../../src/addresses/history.ts';
import { NodeTracker } from '../../src/reconcile/node-tracker.ts';
import { FreshNodes } from '../../src/reconcile/fresh-nodes.ts';
import { play } from '../support/simulation/play.js';

const first = Number(process.env.SIMULATION_SEED ?? 1);
const seeds = Array.from({ length: Number(process.env.SIMULATION_RUNS ?? 40) }, (_, index) => first + index);
/** In these a Service is deleted and made again while the leader's Nodes are stale. */
const MADE_AGAIN_UNSEEN = [315, 345];
const STEPS = 150;
t.setTimeout(600_000 + seeds.length * 5000);
// Each replica that is started listens for signals.
process.setMaxListeners(0);

await t.test('nothing guarded is written, no value goes backwards, and all converge', async (t) => {
  let total = 0;
  for (const seed of [...seeds, ...MADE_AGAIN_UNSEEN]) {
    const { faults, writes, trace } = await play(seed, STEPS);
    total += writes;
    t.strictSame(faults, [], `SIMULATION_SEED=${seed}`, { lastSteps: trace.slice(-20) });
  }
  t.ok(total > seeds.length * 10, 'the sweeper had work to do');
});

await t.test('a seed gives the same run each time', async (t) => {
  t.strictSame(await play(first, STEPS), await play(first, STEPS));
});

async function finds(t, pattern) {
  for (let seed = 1; seed <= 100; seed++) {
    const fault = (await play(seed, STEPS)).faults.find((text) => pattern.test(text));
    if (fault) return t.pass(`seed ${seed}: ${fault}`);
  }
  return t.fail(`no seed gives ${pattern}`);
}

await t.test('it finds a sweeper that decides on the Nodes as they last settled', async (t) => {
  const [view, current] = ['view', 'current'].map((name) => NodeTracker.prototype[name]);
  const views = new WeakMap();
  let isReviewing = false;
  t.capture(NodeTracker.prototype, 'current', function () {
    isReviewing = true;
    const cluster = current.call(this);
    isReviewing = false;
    return cluster;
  });
  t.capture(NodeTracker.prototype, 'view', function () {
    const newest = view.call(this);
    if (!views.has(this)) {
      views.set(this, newest);
      let timer;
      this.onChange(undefined, () => {
        clearTimeout(timer);
        timer = setTimeout(() => views.set(this, view.call(this)), 249);
      });
    }
    return isReviewing ? newest : views.get(this);
  });
  await finds(t, /guarded/);
});

await t.test('it finds a sweeper that trusts a stalled watch', async (t) => {
  t.capture(FreshNodes.prototype, 'areNewerThan', () => true);
  await finds(t, /came back|taken away/);
});

await t.test('it finds a guard that forgets an InternalIP at once', async (t) => {
  t.capture(NodeHistory.prototype, 'apply', (nodes) => [...nodes]);
  await finds(t, /guarded/);
});
