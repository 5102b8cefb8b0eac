// What one namespace can cost `direct`: by its ports, and by the size of its objects.
import { startControlPlane } from '../control-plane.js';
import { applyManifests, startController } from '../install.js';
import { loadBalancer, servicePath, setNode } from '../objects.js';
import { cpuTicks, peakMiB } from '../process-usage.js';
import { until } from '../processes.js';
import { figure, timed } from './figures.js';
import { inParallel, quiet, SSHD } from './rig.js';

const SLICES = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices';
/** The chart's limit. */
const MAX_MIB = 384;

const serviceOf = (name, ports, metadata) =>
  loadBalancer(name, {
    metadata: { labels: null, ...metadata },
    spec: {
      loadBalancerClass: 'nodevip.io/direct',
      ports: ports.map((port) => ({ name: `p${port}`, port })),
    },
  });

async function publish(api, service) {
  const { name, namespace } = service.metadata;
  await api.post(servicePath('', namespace), service);
  const isPublished = async () => (await api.get(servicePath(name, namespace))).status.loadBalancer.ingress;
  await until(`${name} to be published`, isPublished, { intervalMs: 10 });
}

/** Two Services with the same ports, of which the older also has the host's. Another namespace's comes meanwhile. */
async function costOfPorts({ api }, controller, count) {
  const ports = Array.from({ length: count }, (_, index) => 40_000 + index);
  await quiet(controller);
  const before = cpuTicks(controller);
  await api.post(servicePath(), serviceOf('older', [22, ...ports]));
  const younger = publish(api, serviceOf('younger', ports));
  const delay = await timed(() => publish(api, serviceOf('other', [80], { namespace: 'kube-public' })));
  await younger;
  await quiet(controller);
  const cpu = (cpuTicks(controller) - before) * 10;
  for (const path of [servicePath('older'), servicePath('younger'), servicePath('other', 'kube-public')])
    await api.delete(path);
  return { cpu, delay: delay / 1000 };
}

function sliceOf(index) {
  const endpoints = Array.from({ length: 1000 }, (_, at) => ({
    addresses: [`10.200.${at >> 8}.${at & 255}`],
    nodeName: `${index}-${at}${'.nodes-with-long-names'.repeat(11)}`,
  }));
  const metadata = { name: `slice-${index}`, labels: { 'kubernetes.io/service-name': 'none' } };
  return { metadata, addressType: 'IPv4', endpoints };
}

export async function tenant({ isQuick }) {
  const [ports, slices, services] = [10_000, 1100, 600].map((size) => (isQuick ? size / 10 : size));
  const plane = await startControlPlane();
  const { api } = plane;
  let controller;
  try {
    await applyManifests(plane, { direct: { enabled: true }, webhook: { enabled: false } });
    await setNode(api, 'edge', { external: ['203.0.113.1'], onInterface: true, report: { listening: SSHD } });
    controller = await (await startController(plane, 'direct')).ready();
    const rounds = [];
    for (let round = 0; round < 3; round++)
      rounds.push([
        await costOfPorts(plane, controller, ports / 10),
        await costOfPorts(plane, controller, ports),
      ]);
    await controller.stop();

    controller = await (await startController(plane, 'direct')).ready();
    await inParallel(0, slices, (index) => api.post(SLICES, sliceOf(index)), 2);
    const annotations = { 'nodevip.io/note': 'x'.repeat(250_000) };
    const bulky = (index) => serviceOf(`bulky-${index}`, [1000 + index], { annotations });
    await inParallel(0, services, (index) => api.post(servicePath(), bulky(index)), 2);
    await publish(api, serviceOf('other', [80], { namespace: 'kube-public' }));
    const [few, many] = [0, 1].map((side) => rounds.map((round) => round[side]));
    const cpuOf = (costs) => costs.map(({ cpu }) => cpu);
    const grouped = (number) => number.toLocaleString('en-US');
    return [
      figure(`CPU for ${grouped(ports)} contested ports, beside a tenth`, ' ms', cpuOf(many), cpuOf(few), {
        atMost: 10,
      }),
      figure(
        "Another namespace's Service meanwhile",
        ' s',
        many.map(({ delay }) => delay),
        undefined,
        { atMost: 2, absolute: true },
      ),
      figure(
        `Peak memory with ${grouped(slices + services)} objects of 250 KB`,
        ' MiB',
        [peakMiB(controller)],
        undefined,
        { atMost: MAX_MIB, absolute: true },
      ),
    ];
  } finally {
    await controller?.stop('SIGKILL');
    await plane.stop();
  }
}
