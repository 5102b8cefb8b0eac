// Failover behind a home router, as a client outside sees it. This file runs itself in a sandbox.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { requirePrograms, requireRootOnLinux } from '../../test/cluster/requirements.js';
import { runInSandbox, scratchFolder } from '../../test/cluster/sandbox.js';
import { ingressOf, withDirect } from '../../test/support/direct.js';
import { whoAnswers } from '../../test/traffic/client.js';
import { createHome, HOME_VALUES } from '../../test/traffic/home.js';
import { publicAddress } from '../../test/traffic/miniupnpd.js';
import { startRig } from '../../test/traffic/rig.js';
import { reportOf, startAgentOn } from '../agent.js';
import { peakMiB } from '../process-usage.js';
import { until } from '../processes.js';
import { tool } from '../tools.js';
import { aside, figure, timed } from './figures.js';

const PROTOCOLS = ['NAT-PMP', 'UPnP'];
const MOVES = 6;
// The sandbox ends everything in it.
const scope = { teardown() {} };

async function measure(rig, protocol, ending) {
  const home = await createHome(scope, rig, { name: protocol.toLowerCase(), protocol, ending });
  const { name, router, nodes } = home;
  const isAnswering = async ({ pod }) =>
    (await whoAnswers(router.outside, 80, { timeoutMs: 200 })) === pod.name;
  const secondsUntil = async (change, isDone) =>
    (await timed(() => change().then(() => until(`${name} to recover`, isDone, { intervalMs: 20 })))) / 1000;
  await home.answeredBy(nodes[0]);
  const idle = await rig.addNode(scope, `${name}-off`, { behind: router });
  const off = await startAgentOn(rig, idle, { env: { NODEVIP_FORWARDING: '', NODEVIP_DISCOVER: '' } });
  await until('its report', () => reportOf(rig, idle.name));

  const moves = [];
  for (let move = 1; move <= MOVES; move++) {
    const node = nodes[move % 2];
    moves.push(
      await secondsUntil(
        () => home.runOn([node]),
        () => isAnswering(node),
      ),
    );
  }

  // The second comes just after the reading that found the first, so it waits for almost a whole interval.
  const changes = [];
  const isFollowed = async () =>
    ingressOf(await rig.service(name)).includes(router.outside) && isAnswering(nodes[0]);
  for (const step of [1, 2])
    changes.push(await secondsUntil(() => router.setOutside(publicAddress(ending + step)), isFollowed));

  await home.runOn(nodes);
  await until(
    'the second to serve too',
    async () => (await whoAnswers(nodes[1].address, 80)) === nodes[1].pod.name,
  );
  const peak = { on: peakMiB(nodes[0].agent), off: peakMiB(off) };
  // Just after a renewal, when the lease has longest to run.
  const renewals = () =>
    router.log().match(/port 80 tcp .*replacing|updating existing port mapping 80 /g)?.length ?? 0;
  const before = renewals();
  await until('a renewal', () => renewals() > before, { intervalMs: 5 });
  const death = await secondsUntil(
    () => home.kill(nodes[0]),
    () => isAnswering(nodes[1]),
  );
  for (const agent of [nodes[1].agent, off]) await agent.stop();
  return { move: Math.max(...moves), change: Math.max(...changes), death, peak };
}

export async function router() {
  requireRootOnLinux();
  requirePrograms({
    ip: 'iproute2',
    nft: 'nftables',
    conntrack: 'conntrack',
    miniupnpd: 'miniupnpd-nftables',
  });
  for (const name of ['kube-apiserver', 'kube-proxy', 'helm']) await tool(name);
  const folder = scratchFolder();
  assert.ok(await runInSandbox(new URL(import.meta.url), { folder }), 'the run in the sandbox');
  const results = JSON.parse(readFileSync(join(folder, 'result'), 'utf8'));
  const worst = (work, unit, pick, atMost) =>
    figure(work, unit, [Math.max(...results.map(pick))], undefined, atMost && { atMost, absolute: true });
  return [
    worst('A moved pod answers', ' s', ({ move }) => move, 5),
    worst("A dead node's ports answer", ' s', ({ death }) => death, 10),
    worst('A changed address answers', ' s', ({ change }) => change, 10),
    worst("The agent's peak memory", ' MiB', ({ peak }) => peak.on),
    aside(worst('With forwarding and `router` off', ' MiB', ({ peak }) => peak.off, 65)),
  ];
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const rig = await startRig(scope, { values: HOME_VALUES });
  await withDirect(rig).start(scope);
  const results = [];
  for (const [at, protocol] of PROTOCOLS.entries()) results.push(await measure(rig, protocol, 10 + 10 * at));
  writeFileSync(join(tmpdir(), 'result'), JSON.stringify(results));
  process.exit(0);
}
