// Random schedules on a real API server. CHAOS_SEED and CHAOS_STEPS make other and longer runs.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { servicePath } from '../../dev/objects.js';

export function chaosRun(t, defaultLength) {
  const seed = Number(process.env.CHAOS_SEED ?? 1);
  const length = Number(process.env.CHAOS_STEPS ?? defaultLength);
  const timeout = 600_000 + length * 1000;
  t.setTimeout(timeout);
  return {
    name: `CHAOS_SEED=${seed} CHAOS_STEPS=${length}`,
    timeout,
    /** Each action is its weight, and a function of a random number. */
    async play(actions) {
      const action = fc.oneof(
        ...Object.values(actions).map(([weight, run]) => ({ weight, arbitrary: fc.constant(run) })),
      );
      const options = { seed, numRuns: length, unbiased: true };
      for (const [run, number, pauseMs] of fc.sample(fc.tuple(action, fc.nat(9999), fc.nat(80)), options)) {
        await run(number);
        // Part of the input: it varies how the steps interleave with the controller.
        await sleep(pauseMs);
      }
    },
  };
}

/** Calls `onEvent` for every change to a Service from now on. Gives the function that ends it. */
export async function watchServices({ api }, onEvent) {
  const { resourceVersion } = (await api.get(servicePath())).metadata;
  const watch = await api.open('GET', `${servicePath()}?watch=true&resourceVersion=${resourceVersion}`);
  createInterface({ input: watch })
    .on('line', (line) => onEvent(JSON.parse(line)))
    .on('error', () => {});
  return () => watch.destroy();
}
