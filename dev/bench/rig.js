// A control plane with nodevip installed and running.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createApi } from '../api.js';
import { startControlPlane } from '../control-plane.js';
import { aimWebhook, applyManifests, NAMESPACE, startServe } from '../install.js';
import { loadBalancer, NODE_LABEL, reportingNode, servicePath, valueOf } from '../objects.js';
import { cpuTicks } from '../process-usage.js';
import { freePort, until } from '../processes.js';
import { timed } from './figures.js';
import { FOR_PEER, installPeer } from './peer.js';

export async function inParallel(from, to, work, width = 16) {
  let next = from;
  const worker = async () => {
    while (next < to) await work(next++);
  };
  await Promise.all(Array.from({ length: width }, worker));
}

/** For a report. On a Node whose ports are known, all others are free. */
export const SSHD = [{ address: '::', tcp: [22], udp: [] }];

/** What an agent says of an ordinary worker, beside its addresses. */
const WORKER_REPORT = {
  gateways: ['10.1.255.254'],
  apiServers: ['10.1.255.1', '10.96.0.1'],
  listening: [
    { address: '0.0.0.0', tcp: [111], udp: [68, 111, 8472] },
    { address: '::', tcp: [22, 9100, 10_250, 10_256], udp: [] },
  ],
};

/** About 10 KB, mostly the list of images, as on a real cluster. It is not selected. */
export function bulkyNode(index) {
  const host = `${index >> 8}.${index & 255}`;
  const labels = {
    [NODE_LABEL]: null,
    'kubernetes.io/hostname': `worker-${index}`,
    'kubernetes.io/os': 'linux',
  };
  const bulky = reportingNode(`worker-${index}`, {
    internal: [`10.1.${host}`],
    external: [`100.64.${host}`],
    labels,
    report: WORKER_REPORT,
  });
  bulky.status.images = Array.from({ length: 50 }, (_, image) => ({
    names: [
      `registry.example/team/app-${image}@sha256:${String(index * 50 + image).padStart(64, '0')}`,
      `registry.example/team/app-${image}:v1.${index}.0`,
    ],
    sizeBytes: 100_000_000 + image,
  }));
  return bulky;
}

/** Waits until a process has nothing left to do, Events included, which shows as next to no CPU time. */
export async function quiet(daemon, forMs = 400) {
  for (let before = -Infinity; cpuTicks(daemon) - before > 1; await sleep(forMs)) before = cpuTicks(daemon);
}

/** Freezes a process meanwhile, so that what it is compared with pays for none of its watching. */
export function without({ pid }, work) {
  process.kill(pid, 'SIGSTOP');
  return work().finally(() => process.kill(pid, 'SIGCONT'));
}

async function startRig(plane, { executable, nodes = 3 }) {
  const [{ api }, port] = [plane, await freePort()];
  await applyManifests(plane);
  await aimWebhook(plane, port);
  const token = await plane.tokenFor(NAMESPACE, 'nodevip');
  const addresses = Array.from({ length: nodes }, (_, index) => `203.0.113.${index + 1}`);
  const edge = (index) => reportingNode(`edge-${index % nodes}`, { external: [addresses[index]] });
  for (const index of addresses.keys()) await api.post('/api/v1/nodes', edge(index));
  let startPeer;

  async function timeStart(daemon, patch) {
    const elapsed = await timed(() => until('readiness', daemon.isReady, { intervalMs: 10 }));
    await until('a webhook', async () =>
      valueOf(await api.post(`${servicePath()}?dryRun=All`, loadBalancer('probe', patch))),
    );
    return elapsed;
  }

  const rig = {
    plane,
    api,
    executable,
    /** Exempt from the webhook, and with the sweeper's rights and priority. */
    asSweeper: createApi({ server: plane.server, ca: readFileSync(plane.caFile), token }),
    services: 0,
    value: addresses.join(),

    /** One write. The selected Nodes take turns, so that none counts as flapping. */
    async moveNode() {
      const moved = edge(addresses.push(`203.0.113.${addresses.length + 1}`) - 1);
      rig.value = addresses.slice(-nodes).join();
      await api.put(`/api/v1/nodes/${moved.metadata.name}/status`, moved);
    },

    /** Replaces the replica. Gives the milliseconds from its start until it was ready. */
    async restart(options) {
      await rig.replica?.stop();
      rig.replica = await startServe(plane, { port, executable, ...options });
      return timeStart(rig.replica);
    },

    /** The same for the Go webhook. */
    async restartPeer(env) {
      await rig.peer?.stop();
      startPeer ??= await installPeer(plane);
      rig.peer = startPeer(env);
      return timeStart(rig.peer, FOR_PEER);
    },

    async growServices(count) {
      await inParallel(rig.services, count, async (index) => {
        assert.equal(valueOf(await api.post(servicePath(), loadBalancer(`web-${index}`))), rig.value);
      });
      rig.services = count;
      await quiet(rig.replica);
    },

    /** The API server's own count of requests. */
    async requests(verb, resource) {
      const lines = (await api.get('/metrics')).match(
        new RegExp(`^apiserver_request_total.*resource="${resource}".*verb="${verb}".*`, 'gm'),
      );
      return (lines ?? []).reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
    },
  };
  return rig;
}

/** `options` may give the `executable`, and the number of selected `nodes`. */
export async function withRig(work, options = {}) {
  const plane = await startControlPlane();
  let rig;
  try {
    rig = await startRig(plane, options);
    await rig.restart();
    return await work(rig);
  } finally {
    rig?.asSweeper.close();
    await Promise.all([rig?.replica?.stop('SIGKILL'), rig?.peer?.stop('SIGKILL')]);
    await plane.stop();
  }
}
