// A changed address as a client sees it, through the real kube-proxy. This file runs itself in a sandbox.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { requirePrograms, requireRootOnLinux } from '../../test/cluster/requirements.js';
import { runInSandbox, scratchFolder } from '../../test/cluster/sandbox.js';
import { withDirect } from '../../test/support/direct.js';
import { whoAnswers } from '../../test/traffic/client.js';
import { keepAsking } from '../../test/traffic/direct-client.js';
import { startRig } from '../../test/traffic/rig.js';
import { startAgentOn } from '../agent.js';
import { until } from '../processes.js';
import { tool } from '../tools.js';
import { figure, never, timed } from './figures.js';

const STEADY = '203.0.113.1';
const answering = (address) =>
  until(`${address} to answer`, () => whoAnswers(address, 80), { intervalMs: 10 });

async function measure(moves) {
  // The sandbox ends everything in it.
  const scope = { teardown() {} };
  const rig = await startRig(scope, { values: { direct: { enabled: true }, settings: { flapLimit: 0 } } });
  const direct = withDirect(rig);
  await direct.start(scope);
  const steady = await rig.addNode(scope, 'steady', { proxy: 'iptables', external: [STEADY] });
  const moving = await rig.addNode(scope, 'moving', { proxy: 'iptables' });
  await steady.configure(`address add ${STEADY} dev eth0`);
  for (const node of [steady, moving]) await startAgentOn(rig, node);
  await direct.create('web', [80]);
  await rig.setEndpoints('web', [await steady.addPod('pod')]);
  await answering(STEADY);

  const stop = keepAsking(STEADY, 80);
  const seconds = [];
  for (let move = 0; move < moves; move++) {
    const address = `203.0.113.${100 + move}`;
    await moving.configure(`address add ${address} dev eth0`);
    // Varied, so that the changes fall at different points of kube-proxy's sync period.
    await sleep((move * 137) % 1000);
    const status = { addresses: [{ type: 'ExternalIP', address }] };
    const change = () => rig.api.patch('/api/v1/nodes/moving/status', { status });
    seconds.push((await timed(() => change().then(() => answering(address)))) / 1000);
  }
  const { answers } = await stop();
  return { seconds, requests: answers.length, failures: answers.filter((name) => name !== 'pod').length };
}

export async function trafficFigures(moves) {
  requireRootOnLinux();
  requirePrograms({ ip: 'iproute2', iptables: 'iptables', conntrack: 'conntrack' });
  for (const name of ['kube-proxy', 'helm']) await tool(name);
  const folder = scratchFolder();
  writeFileSync(join(folder, 'moves'), String(moves));
  assert.ok(await runInSandbox(new URL(import.meta.url), { folder }), 'the run in the sandbox');
  const { seconds, requests, failures } = JSON.parse(readFileSync(join(folder, 'result'), 'utf8'));
  const atMost = (bound) => ({ atMost: bound, absolute: true });
  return [
    figure(
      `A changed address answers, slowest of ${moves}`,
      ' s',
      [Math.max(...seconds)],
      undefined,
      atMost(2),
    ),
    never(`Failures among ${requests} requests to another address meanwhile`, failures),
  ];
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const result = await measure(Number(readFileSync(join(tmpdir(), 'moves'), 'utf8')));
  writeFileSync(join(tmpdir(), 'result'), JSON.stringify(result));
  process.exit(0);
}
