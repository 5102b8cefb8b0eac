// Ten times the Services: whether a controller's cost grows faster than that of bare calls.
import assert from 'node:assert/strict';
import { EXECUTABLE, kubeconfigFor } from '../install.js';
import { peakMiB } from '../process-usage.js';
import { mustRun } from '../processes.js';
import { barePatches, followNode, oneWriteEach } from './changes.js';
import { aside, figure, growthFigure, interleave, median, pluck, timed } from './figures.js';
import { withRig } from './rig.js';

/** `nodevip sweep` from its start to its exit. */
async function commandSweep(rig) {
  await rig.moveNode();
  const [before, KUBECONFIG] = [await rig.requests('PATCH', 'services'), await kubeconfigFor(rig.plane)];
  const elapsed = await timed(() =>
    mustRun(process.execPath, [rig.executable ?? EXECUTABLE, 'sweep'], { env: { KUBECONFIG } }),
  );
  assert.equal((await rig.requests('PATCH', 'services')) - before, rig.services);
  return elapsed / 1000;
}

/** The median seconds of each kind of work. */
async function costsAt(rig, size, rounds) {
  await rig.restart();
  await rig.growServices(size);
  const { sweeps } = await interleave(rounds, { sweeps: () => followNode(rig) });
  const peak = peakMiB(rig.replica);
  await rig.replica.stop();
  const { bare, command } = await interleave(rounds, {
    bare: () => barePatches(rig),
    command: () => commandSweep(rig),
  });
  return {
    sweeper: median(pluck(sweeps, 'seconds')),
    cpu: median(pluck(sweeps, 'clientCpu')),
    bare: median(pluck(bare, 'seconds')),
    command: median(command),
    peak,
    sweeps,
  };
}

export const growth = ({ isQuick, executable }) =>
  withRig(
    async (rig) => {
      const size = isQuick ? 100 : 2000;
      const few = await costsAt(rig, size, isQuick ? 1 : 3);
      const many = await costsAt(rig, size * 10, 1);
      return [
        aside(figure('A sweep of 20,000 Services', ' s', [many.sweeper], [many.bare])),
        growthFigure("A sweep's time", 'sweeper', few, many),
        growthFigure('Its CPU time', 'cpu', few, many),
        growthFigure('`nodevip sweep`', 'command', few, many),
        oneWriteEach([...few.sweeps, ...many.sweeps]),
        figure('Peak memory, beside 2,000', ' MiB', [many.peak], [few.peak]),
      ];
    },
    { executable },
  );
