// Ten times the Services, for each optional controller: whether its cost grows faster than that of bare calls.
// Not for `tailscale`, which the API server bounds long before: see docs/tailscale.md.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import {
  createPolicy,
  gateway,
  HOST,
  installCrd,
  OPT_IN,
  policyPath,
  VIP_HOST,
} from '../../test/support/cilium.js';
import { startControlPlane } from '../control-plane.js';
import { applyManifests, startController } from '../install.js';
import { loadBalancer, servicePath, setNode } from '../objects.js';
import { cpuTicks, peakMiB } from '../process-usage.js';
import { barePatches } from './changes.js';
import { aside, figure, growthFigure } from './figures.js';
import { timeChange } from './outside.js';
import { inParallel, SSHD } from './rig.js';

const hostPart = (index) => `${(index >> 7) + 1}.${(index & 127) + 1}`;
const addressOf = (index) => `198.18.${hostPart(index)}`;
const hasAddress = ({ status }) => status.loadBalancer.ingress?.length > 0;

/** Each has a port of its own. */
function serviceOf(index, loadBalancerClass) {
  const ports = [{ port: 42_000 + index }];
  const metadata = { labels: null, annotations: { [OPT_IN]: 'true', [VIP_HOST]: 'edge' } };
  return loadBalancer(`web-${index}`, {
    metadata,
    spec: { loadBalancerClass, ports, clusterIP: `10.96.${hostPart(index)}` },
  });
}

/** The example server searches its pool for each address, which would be measured too. */
async function startAddressApi() {
  let allocated = 0;
  async function allocate(request, response) {
    const { namespace, name } = await json(request);
    const body = { id: name, ip: addressOf(allocated++), namespace, name };
    response.writeHead(201, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  }
  const server = createServer((request, response) => void allocate(request, response));
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

/** `prepare` gives the chart's values. A controller is done when all objects at `path` satisfy `hasArrived`. */
const CONTROLLERS = {
  direct: { prepare: () => ({ direct: { enabled: true } }), hasArrived: hasAddress },
  allocator: {
    prepare: async () => ({ allocator: { enabled: true, apiUrl: await startAddressApi() } }),
    env: { NODEVIP_ACCESS_TOKEN_FILE: undefined, KLOUD_LB_ACCESS_TOKEN: 'token' },
    hasArrived: hasAddress,
  },
  'cilium-egress': {
    async prepare(plane, count) {
      await installCrd(plane);
      await inParallel(0, count, async (index) => {
        const status = { loadBalancer: { ingress: [{ ip: addressOf(index) }] } };
        await plane.api.patch(`${servicePath(`web-${index}`)}/status`, { status });
        await createPolicy(plane, `web-${index}`, gateway(addressOf(index)));
      });
      return { ciliumEgress: { enabled: true } };
    },
    path: policyPath(),
    hasArrived: ({ spec }) => spec.egressGateway.nodeSelector.matchLabels[HOST] === 'edge',
  },
};

/** From the controller's start until it has served every Service, on a cluster of its own. */
async function costsAt(name, count) {
  const { prepare, env, path, hasArrived } = CONTROLLERS[name];
  const plane = await startControlPlane();
  const { api } = plane;
  let controller;
  try {
    await setNode(api, 'edge', {
      external: ['203.0.113.1'],
      labels: { [HOST]: 'edge' },
      report: { listening: SSHD },
    });
    await inParallel(0, count, (index) => api.post(servicePath(), serviceOf(index, `nodevip.io/${name}`)));
    await applyManifests(plane, { ...(await prepare(plane, count)), webhook: { enabled: false } });
    const { seconds: bare } = await barePatches({ api, plane, services: count, asSweeper: api, value: name });
    const change = async () => (controller = await startController(plane, name, { env })).ready();
    const time = await timeChange({ api, count, path, hasArrived, change });
    return { bare, time, cpu: cpuTicks(controller), peak: peakMiB(controller) };
  } finally {
    await controller?.stop('SIGKILL');
    await plane.stop();
  }
}

function figuresOf(name, few, many) {
  return [
    growthFigure(`\`${name}\``, 'time', few, many),
    aside(growthFigure('Its CPU time', 'cpu', few, many)),
    figure('Peak memory', ' MiB', [many.peak], [few.peak]),
  ];
}

export async function controllers({ isQuick }) {
  const size = isQuick ? 50 : 2000;
  const figures = [];
  for (const name of Object.keys(CONTROLLERS))
    figures.push(...figuresOf(name, await costsAt(name, size), await costsAt(name, size * 10)));
  return figures;
}
