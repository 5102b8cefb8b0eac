// 2,000 Services: one Node change, what reviews feel of it, and changes that should cost nothing.
import { peakMiB } from '../process-usage.js';
import { until } from '../processes.js';
import { barePatches, followNode, oneWriteEach } from './changes.js';
import { aside, figure, interleave, never, pluck } from './figures.js';
import { measureLatencyDuring } from './reviews.js';
import { quiet, without, withRig } from './rig.js';

const looks = ({ replica }) => replica.metric('nodevip_reconciles_total{outcome="done"}');

async function patchWithoutUs(rig) {
  const before = await looks(rig);
  const cost = await without(rig.replica, () => barePatches(rig));
  // TCP backs off while the replica is frozen, so its watch can take seconds to flow again.
  await until('the replica to catch up', async () => (await looks(rig)) >= before + rig.services, {
    intervalMs: 250,
  });
  await quiet(rig.replica);
  return cost;
}

/** Nodes seldom change, so the code of a sweep has seldom run before, and V8 has yet to compile it. */
async function followAfterStart(rig) {
  await rig.restart();
  await until('a first look at each Service', async () => (await looks(rig)) >= rig.services);
  await quiet(rig.replica);
  return followNode(rig).finally(() => rig.replica.stop());
}

function beside(work, { ours, bare }, cpuTarget) {
  const row = (text, field, target) => figure(text, ' s', pluck(ours, field), pluck(bare, field), target);
  return [
    row(work, 'seconds', { atMost: 1.2 }),
    row('Its CPU time', 'clientCpu', cpuTarget),
    aside(row("The API server's CPU time", 'serverCpu')),
  ];
}

/** Ends by the replica's log, since reading a watch here would delay the probes. */
async function probeSweep(rig, probe) {
  const { replica } = rig;
  replica.stderr = '';
  const result = await probe(async () => {
    await rig.moveNode();
    await until('the sweep', () => replica.stderr.split('"Patched"').length > rig.services, {
      intervalMs: 200,
    });
  });
  await quiet(replica);
  return result;
}

async function measureHeartbeats(rig) {
  const writes = async () =>
    (await rig.requests('PATCH', 'services')) + (await rig.requests('POST', 'events'));
  const [looksBefore, writesBefore] = [await looks(rig), await writes()];
  for (let beat = 0; beat < 200; beat++) {
    const conditions = [
      { type: 'Ready', status: 'True', lastHeartbeatTime: new Date(beat * 1000).toISOString() },
    ];
    await rig.api.patch('/api/v1/nodes/edge-0/status', { status: { conditions } });
    if (beat % 10 === 0)
      await rig.api.patch('/api/v1/nodes/edge-1', {
        metadata: { labels: { beat: `${beat}` } },
        spec: { unschedulable: beat % 20 === 0 },
      });
  }
  await quiet(rig.replica, 1000);
  return [
    never('Writes after 200 heartbeats and 20 changes that move no address', (await writes()) - writesBefore),
    never('The same, Services looked at', (await looks(rig)) - looksBefore),
  ];
}

export const sweep = ({ isQuick, executable }) =>
  withRig(
    async (rig) => {
      await rig.growServices(isQuick ? 200 : 2000);
      const idle = await measureHeartbeats(rig);
      const warm = await interleave(isQuick ? 1 : 5, {
        bare: () => patchWithoutUs(rig),
        ours: () => followNode(rig),
      });
      await rig.restartPeer();
      const sizes = isQuick ? { rounds: 1, pools: 1 } : { rounds: 3, pools: 3 };
      const latency = await measureLatencyDuring(rig, 'a sweep', (probe) => probeSweep(rig, probe), sizes);
      const peak = peakMiB(rig.replica);
      await rig.replica.stop();
      const cold = await interleave(isQuick ? 1 : 4, {
        bare: () => barePatches(rig),
        ours: () => followAfterStart(rig),
      });
      return [
        ...beside('The first sweep', cold, { atMost: 2 }),
        ...beside('A later sweep', warm),
        oneWriteEach([...cold.ours, ...warm.ours]),
        ...latency,
        figure('Peak memory', ' MiB', [peak]),
        ...idle,
      ];
    },
    { executable },
  );
