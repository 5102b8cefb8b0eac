// `nodevip status` at 5,000 Nodes and 10,000 Services, beside merely listing them.
import assert from 'node:assert/strict';
import { loadBalancer, servicePath } from '../objects.js';
import { peakMiB } from '../process-usage.js';
import { run } from '../processes.js';
import { figure, interleave, timed } from './figures.js';
import { bulkyNode, inParallel, quiet, withRig } from './rig.js';

/** Every fifth is for `direct`. Nothing announces any, so each has a finding, which is the most work. */
async function addService(api, index) {
  const name = `web-${index}`;
  const spec = { selector: { app: name }, loadBalancerClass: index % 5 === 0 ? 'nodevip.io/direct' : null };
  await api.post(servicePath(), loadBalancer(name, { spec }));
  await api.post('/apis/discovery.k8s.io/v1/namespaces/default/endpointslices', {
    metadata: { name, labels: { 'kubernetes.io/service-name': name } },
    addressType: 'IPv4',
    endpoints: [{ addresses: [`10.42.${index >> 8}.${index & 255}`], nodeName: 'edge-0' }],
  });
}

/** In pages of kubectl's size. */
async function list(api, plural) {
  let token = '';
  do token = (await api.get(`/api/v1/${plural}?limit=500&continue=${token}`)).metadata.continue;
  while (token);
}

/** The higher of two replicas': the one that saw the cluster grow, and one that has to list it. */
async function peakOfServe(rig) {
  const grown = peakMiB(rig.replica);
  await rig.restart();
  await quiet(rig.replica, 2000);
  return Math.max(grown, peakMiB(rig.replica));
}

export const status = ({ isQuick, executable }) =>
  withRig(
    async (rig) => {
      const { api, plane } = rig;
      const [nodes, services] = isQuick ? [500, 1000] : [5000, 10_000];
      await inParallel(0, nodes, (index) => api.post('/api/v1/nodes', bulkyNode(index)));
      await inParallel(0, services, (index) => addService(api, index));
      await quiet(rig.replica);
      const report = async (format) => {
        const env = { KUBECONFIG: plane.kubeconfig };
        const { stdout } = await run(process.execPath, [executable, 'status', '-o', format], { env });
        return stdout;
      };
      assert.equal(JSON.parse(await report('json')).services.length, services);
      const { ours, bare } = await interleave(isQuick ? 1 : 5, {
        ours: () => timed(async () => assert.match(await report('text'), /problems found/)),
        bare: () => timed(() => list(api, 'services').then(() => list(api, 'nodes'))),
      });
      const beyond = ours.map((ms, round) => ms - bare[round]);
      const peak = await peakOfServe(rig);
      return [
        figure('`nodevip status`, beside listing them', ' ms', ours, bare),
        figure('The difference', ' ms', beyond, undefined, { atMost: 3000, absolute: true }),
        figure('Peak memory of `serve`', ' MiB', [peak], undefined, {
          atMost: 180,
          absolute: true,
        }),
      ];
    },
    { executable },
  );
