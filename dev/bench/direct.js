// `nodevip direct`: how fast a change spreads, what churn costs, and its memory.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createApi } from '../api.js';
import { startControlPlane } from '../control-plane.js';
import { applyManifests, NAMESPACE, startController } from '../install.js';
import { loadBalancer, servicePath, setNode } from '../objects.js';
import { cpuTicks, peakMiB } from '../process-usage.js';
import { until } from '../processes.js';
import { trafficFigures } from './direct-traffic.js';
import { figure, interleave, never, pluck } from './figures.js';
import { timeChange } from './outside.js';
import { bulkyNode, inParallel, SSHD } from './rig.js';

const SLICES = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices';
const FIRST_PORT = 11_000;
const grouped = (number) => number.toLocaleString('en-US');

/** Every other Service is under policy Local. Each has a pod on each of the three selected Nodes. */
function serviceOf(index) {
  const spec = {
    loadBalancerClass: 'nodevip.io/direct',
    ports: [{ port: FIRST_PORT + index }],
    // Each takes a node port for its health check, and there are too few for all.
    externalTrafficPolicy: index % 2 && index < 2000 ? 'Local' : 'Cluster',
  };
  return loadBalancer(`web-${index}`, { metadata: { labels: null }, spec });
}

function sliceOf(index, generation = 0) {
  const endpoints = [1, 2, 3].map((edge) => ({
    addresses: [`10.${200 + generation * 4 + edge}.${index >> 8}.${index & 255}`],
    nodeName: `edge-${edge}`,
    conditions: { ready: true, serving: true, terminating: false },
    targetRef: { kind: 'Pod', namespace: 'default', name: `web-${index}-${generation}-${edge}` },
  }));
  const metadata = { name: `web-${index}`, labels: { 'kubernetes.io/service-name': `web-${index}` } };
  return { metadata, addressType: 'IPv4', ports: [{ port: 8080 }], endpoints };
}

const createServices = (api, from, to) =>
  inParallel(from, to, async (index) => {
    await api.post(servicePath(), serviceOf(index));
    await api.post(SLICES, sliceOf(index));
  });

const writesOf = (controller) => controller.metric('nodevip_patches_total{outcome="written"}');

/** Waits until it has published them all and has nothing left to do. */
const settled = (controller, count) =>
  until(
    `${count} published Services`,
    async () =>
      (await controller.metric('nodevip_direct_services{reason="Published"}')) === count &&
      (await controller.metric('nodevip_queue_depth')) === 0,
    { timeoutMs: 600_000, intervalMs: 250 },
  );

async function timeMoves(plane, count, rounds) {
  const { api } = plane;
  const token = await plane.tokenFor(NAMESPACE, 'nodevip-direct');
  const asDirect = createApi({ server: plane.server, ca: readFileSync(plane.caFile), token });
  const peaks = [];
  let moves = 0;

  /** In seconds. `client` takes the third Node's new address to every Service, by itself or in `spread`. */
  async function timeMove(client, spread) {
    const address = `203.0.113.${100 + moves++}`;
    const addresses = ['203.0.113.1', '203.0.113.2', address];
    const hasArrived = ({ status }) =>
      String(status.loadBalancer.ingress?.map(({ ip }) => ip)) === String(addresses);
    const change = async () => {
      await api.patch('/api/v1/nodes/edge-3/status', {
        status: { addresses: [{ type: 'ExternalIP', address }] },
      });
      await spread?.(addresses);
    };
    const before = cpuTicks(client);
    const elapsed = await timeChange({ api, count, hasArrived, change });
    return { seconds: elapsed / 1000, cpu: (cpuTicks(client) - before) / 100 };
  }

  const times = await interleave(rounds, {
    async ours() {
      const controller = await startController(plane, 'direct');
      await settled(controller, count);
      const before = await writesOf(controller);
      const cost = await timeMove(controller);
      await settled(controller, count);
      assert.equal((await writesOf(controller)) - before, count, 'one write for each Service');
      peaks.push(peakMiB(controller));
      await controller.stop();
      return cost;
    },
    floor() {
      const patchAll = (addresses) =>
        inParallel(0, count, (index) => {
          const ports = [{ port: FIRST_PORT + index, protocol: 'TCP' }];
          const ingress = addresses.map((ip) => ({ ip, ipMode: 'VIP', ports }));
          const path = `${servicePath(`web-${index}`)}/status?fieldManager=nodevip-direct`;
          return asDirect.patch(path, { status: { loadBalancer: { ingress } } });
        });
      return timeMove(process, patchAll);
    },
  });
  asDirect.close();
  return { ...times, peaks };
}

/** Gives the writes that it caused. A last, real change of each kind shows that the controller has seen all before it. */
async function churn(plane, count) {
  const { api } = plane;
  const controller = await startController(plane, 'direct');
  await settled(controller, count);
  const before = await writesOf(controller);
  for (let beat = 0; beat < 300; beat++) {
    const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date(beat * 1000) }];
    await api.patch(`/api/v1/nodes/edge-${1 + (beat % 3)}/status`, { status: { conditions } });
  }
  await inParallel(0, count, (index) => api.put(`${SLICES}/web-${index}`, sliceOf(index, 1)));
  await setNode(api, 'last', {
    internal: ['10.9.9.9'],
    labels: { 'svccontroller.k3s.cattle.io/enablelb': null },
  });
  const slice = sliceOf(1, 1);
  await api.put(`${SLICES}/web-1`, { ...slice, endpoints: slice.endpoints.slice(1) });
  await until(
    'the last change',
    async () => (await api.get(servicePath('web-1'))).status.loadBalancer.ingress.length === 2,
  );
  await settled(controller, count);
  const writes = (await writesOf(controller)) - before - 1;
  await controller.stop();
  return writes;
}

/** It starts with nothing published on most Services, so the peak covers the lists and a write to each. */
async function peakAtScale(plane, { from, services, nodes }) {
  await inParallel(0, nodes, (index) => plane.api.post('/api/v1/nodes', bulkyNode(index)));
  await createServices(plane.api, from, services);
  const controller = await startController(plane, 'direct');
  await settled(controller, services);
  const peak = peakMiB(controller);
  await controller.stop();
  return peak;
}

export async function direct({ isQuick }) {
  const [count, services, nodes] = [2000, 10_000, 5000].map((size) => (isQuick ? size / 10 : size));
  const traffic = await trafficFigures(isQuick ? 2 : 8);
  const plane = await startControlPlane();
  try {
    // The third Node moves more often than damping allows.
    await applyManifests(plane, {
      direct: { enabled: true },
      webhook: { enabled: false },
      settings: { flapLimit: 0 },
    });
    for (const edge of [1, 2, 3])
      await setNode(plane.api, `edge-${edge}`, {
        external: [`203.0.113.${edge}`],
        report: { listening: SSHD },
      });
    await createServices(plane.api, 0, count);
    const { ours, floor, peaks } = await timeMoves(plane, count, isQuick ? 1 : 3);
    const writes = await churn(plane, count);
    const peak = await peakAtScale(plane, { from: count, services, nodes });
    const atMost = (bound) => ({ atMost: bound, absolute: true });
    const large = `${grouped(nodes)} Nodes and ${grouped(services)} Services`;
    return [
      ...traffic,
      figure(
        `A Node change over ${grouped(count)} Services`,
        ' s',
        pluck(ours, 'seconds'),
        pluck(floor, 'seconds'),
        { atMost: 1.2 },
      ),
      figure('Its CPU time', ' s', pluck(ours, 'cpu'), pluck(floor, 'cpu'), { atMost: 2 }),
      never(`Writes for 300 heartbeats and ${grouped(count * 3)} replaced pods`, writes),
      figure('Peak memory', ' MiB', peaks, undefined, atMost(100)),
      figure(`With ${large}`, ' MiB', [peak], undefined, atMost(180)),
    ];
  } finally {
    await plane.stop();
  }
}
