// One Node change over all of a rig's Services, and as many bare patches. Both are timed from outside.
import { servicePath, valueOf } from '../objects.js';
import { cpuTicks } from '../process-usage.js';
import { never, pluck } from './figures.js';
import { timeChange } from './outside.js';
import { inParallel, quiet } from './rig.js';

const SETTLE_MS = 250;

/** In seconds: until the last Service has changed, and the CPU time of the `client` and the API server until then. */
async function costOf({ api, plane, services: count }, client, hasArrived, change) {
  const ticks = () => [client, plane.apiserver].map(cpuTicks);
  const before = ticks();
  const seconds = (await timeChange({ api, count, hasArrived, change })) / 1000;
  const [clientCpu, serverCpu] = ticks().map((after, index) => (after - before[index]) / 100);
  return { seconds, clientCpu, serverCpu };
}

export async function followNode(rig) {
  const before = await rig.requests('PATCH', 'services');
  const cost = await costOf(rig, rig.replica, (service) => valueOf(service) === rig.value, rig.moveNode);
  await quiet(rig.replica);
  const extraPatches = (await rig.requests('PATCH', 'services')) - before - rig.services;
  return { ...cost, seconds: cost.seconds - SETTLE_MS / 1000, extraPatches };
}

export function oneWriteEach(sweeps) {
  const most = Math.max(...pluck(sweeps, 'extraPatches'));
  return never('Patches beyond one for each Service, in the worst sweep', most);
}

/** Of another annotation than ours, which we would put back. */
export function barePatches(rig) {
  const bare = `${rig.value} ${Date.now()}`;
  const patch = (index) =>
    rig.asSweeper.patch(servicePath(`web-${index}`), { metadata: { annotations: { bare } } });
  const hasArrived = ({ metadata }) => metadata.annotations.bare === bare;
  return costOf(rig, process, hasArrived, () => inParallel(0, rig.services, patch));
}
