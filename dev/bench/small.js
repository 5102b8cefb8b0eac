// One Node: what a create and a review cost, beside the Go webhook and a bare Fastify server.
import assert from 'node:assert/strict';
import { loadBalancer, servicePath, valueOf } from '../objects.js';
import { figure, interleave, median, pooledP99s, timed } from './figures.js';
import { FOR_PEER } from './peer.js';
import { measureThroughput } from './reviews.js';
import { quiet, without, withRig } from './rig.js';

const CREATES_IN_A_ROUND = 100;

/** Through the API server, one at a time. Gives the time of each. */
async function create({ api, replica, value }, patch) {
  const times = [];
  for (let index = 0; index < CREATES_IN_A_ROUND; index++) {
    const service = loadBalancer(`created-${index}`, patch);
    times.push(await timed(async () => assert.equal(valueOf(await api.post(servicePath(), service)), value)));
  }
  await api.delete(`${servicePath()}?fieldSelector=metadata.name!=kubernetes`);
  await quiet(replica, 50);
  return times;
}

async function measureCreates(rig, rounds) {
  const sides = {
    ours: () => create(rig),
    go: () => without(rig.replica, () => create(rig, FOR_PEER)).finally(() => quiet(rig.replica, 50)),
  };
  await interleave(2, sides);
  const { ours, go } = await interleave(rounds, sides);
  return [
    figure("A create's p50, beside Go", ' ms', ours.map(median), go.map(median), {
      atMost: 1.02,
    }),
    figure('Its p99', ' ms', pooledP99s(ours, 5), pooledP99s(go, 5), { atMost: 1.1 }),
  ];
}

export const small = ({ isQuick, executable }) =>
  withRig(
    async (rig) => {
      const starts = await interleave(isQuick ? 1 : 7, {
        ours: () => rig.restart(),
        go: () => rig.restartPeer(),
      });
      return [
        ...(await measureCreates(rig, isQuick ? 2 : 50)),
        ...(await measureThroughput(rig, isQuick ? 2 : 7)),
        figure('Start to ready, beside Go', ' ms', starts.ours, starts.go),
      ];
    },
    { executable, nodes: 1 },
  );
