import { syncBuiltinESMExports } from 'node:module';
import FakeTimers from '@sinonjs/fake-timers';
import fc from 'fast-check';

/** Runs `play` on a fake clock. The same seed gives the same run, since the jitter in the code under test is drawn from it too. */
export async function seeded(seed, play) {
  const numbers = fc.sample(fc.infiniteStream(fc.noBias(fc.nat(2 ** 30 - 1))), { seed, numRuns: 1 })[0];
  const [random, realRandom] = [() => numbers.next().value / 2 ** 30, Math.random];
  const pick = (choices) => choices[Math.floor(random() * choices.length)];
  const clock = FakeTimers.install({ now: 0, toNotFake: ['nextTick', 'queueMicrotask'] });
  syncBuiltinESMExports();
  Math.random = random;
  try {
    return await play({ clock, random, pick });
  } finally {
    Math.random = realRandom;
    clock.uninstall();
    syncBuiltinESMExports();
  }
}

/** SIMULATION_SEED gives the first seed, and SIMULATION_RUNS their number. */
export function seeds(runs) {
  const first = Number(process.env.SIMULATION_SEED ?? 1);
  return Array.from({ length: Number(process.env.SIMULATION_RUNS ?? runs) }, (_, index) => first + index);
}

/** For a test that breaks the code on purpose: some seed must show it. */
export async function finds(t, play, pattern) {
  for (let seed = 1; seed <= 100; seed++) {
    const fault = (await play(seed)).faults.find((text) => pattern.test(text));
    if (fault) return t.pass(`seed ${seed}: ${fault}`);
  }
  return t.fail(`no seed gives ${pattern}`);
}
