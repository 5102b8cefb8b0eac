// What idle agents cost the API server. Each is the agent's own watch, with a token and a connection of its own.
import assert from 'node:assert/strict';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { tsImport } from 'tsx/esm/api';
import { agentToken } from '../agent.js';
import { cpuTicks } from '../process-usage.js';
import { figure } from './figures.js';
import { inParallel } from './rig.js';

const source = (path) => tsImport(`../../src/${path}.ts`, import.meta.url);

/** What the API server uses over `seconds`. */
async function usageOf(rig, seconds) {
  const requests = async () => (await rig.requests('LIST', 'nodes')) + (await rig.requests('WATCH', 'nodes'));
  const [requestsBefore, ticksBefore] = [await requests(), cpuTicks(rig.plane.apiserver)];
  await sleep(seconds * 1000);
  const cpu = (cpuTicks(rig.plane.apiserver) - ticksBefore) / seconds;
  const rate = ((await requests()) - requestsBefore) / seconds;
  // A collection first, so that only what is in use counts.
  await rig.api.get('/debug/pprof/heap?gc=1');
  const inUse = (await rig.api.get('/metrics')).matchAll(/^go_memstats_(?:heap|stack)_inuse_bytes (.*)/gm);
  return { cpu, rate, memory: [...inUse].reduce((sum, [, bytes]) => sum + bytes / 2 ** 20, 0) };
}

export async function measureFleet(rig, count) {
  const { KubeClient } = await source('kube/client');
  const { WatchCache } = await source('kube/watch-cache');
  const { ownNodeWatch } = await source('agent/own-node');
  const { timeoutSeconds } = ownNodeWatch('');
  const kubeconfigs = [];
  await inParallel(0, count, async (index) => {
    kubeconfigs[index] = rig.plane.writeKubeconfig({ token: await agentToken(rig.plane, `worker-${index}`) });
  });
  const without = await usageOf(rig, timeoutSeconds / 2);

  const [end, failures, startedAt] = [new AbortController(), [], performance.now()];
  setMaxListeners(0, end.signal);
  const log = { info() {}, warn: (_, message) => failures.push(message) };
  for (const [index, kubeconfig] of kubeconfigs.entries()) {
    const cache = new WatchCache(new KubeClient({ kubeconfig }), log, ownNodeWatch(`worker-${index}`));
    void cache.run(end.signal);
    // Spread over the life of a watch, as their renewals then are.
    await sleep(Math.max(startedAt + (index / count) * timeoutSeconds * 1000 - performance.now(), 0));
  }
  const withAgents = await usageOf(rig, timeoutSeconds);
  end.abort();
  assert.deepEqual(failures, []);

  const row = (work, unit, field) => figure(work, unit, [withAgents[field] - without[field]]);
  return [
    row(`${count.toLocaleString('en-US')} idle agents: requests a second`, '', 'rate'),
    row("API server's share of a core", '%', 'cpu'),
    row("API server's memory", ' MiB', 'memory'),
  ];
}
