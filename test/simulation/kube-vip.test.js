// Random schedules through the real handler, sweeper, caches and election, on a fake clock.
import t from 'tap';
import { NodeHistory } from '../../src/addresses/history.ts';
import { NodeTracker } from '../../src/reconcile/node-tracker.ts';
import { FreshNodes } from '../../src/reconcile/fresh-nodes.ts';
import { play } from '../support/simulation/play.js';
import { finds, seeds } from '../support/simulation/seeded.js';

const SEEDS = seeds(40);
/** In these a Service is deleted and made again while the leader's Nodes are stale. */
const MADE_AGAIN_UNSEEN = [315, 345];
t.setTimeout(600_000 + SEEDS.length * 5000);
// Each replica that is started listens for signals.
process.setMaxListeners(0);

await t.test('nothing guarded is written, no value goes backwards, and all converge', async (t) => {
  let total = 0;
  for (const seed of [...SEEDS, ...MADE_AGAIN_UNSEEN]) {
    const { faults, writes, trace } = await play(seed);
    total += writes;
    t.strictSame(faults, [], `SIMULATION_SEED=${seed}`, { lastSteps: trace.slice(-20) });
  }
  t.ok(total > SEEDS.length * 10, 'the sweeper had work to do');
});

await t.test('a seed gives the same run each time', async (t) => {
  t.strictSame(await play(SEEDS[0]), await play(SEEDS[0]));
});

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
  await finds(t, play, /guarded/);
});

await t.test('it finds a sweeper that trusts a stalled watch', async (t) => {
  t.capture(FreshNodes.prototype, 'areNewerThan', () => true);
  await finds(t, play, /came back|taken away/);
});

await t.test('it finds a guard that forgets an InternalIP at once', async (t) => {
  t.capture(NodeHistory.prototype, 'apply', (nodes) => [...nodes]);
  await finds(t, play, /guarded/);
});
