// 5,000 Nodes: what listing them costs, beside the Go webhook, and what their agents cost the API server.
import { loadBalancer, servicePath } from '../objects.js';
import { peakMiB } from '../process-usage.js';
import { until } from '../processes.js';
import { aside, figure, interleave, pluck } from './figures.js';
import { measureFleet } from './fleet.js';
import { measureLatencyDuring } from './reviews.js';
import { bulkyNode, inParallel, quiet, withRig } from './rig.js';

/** How client-go lists before 1.35, and wherever the API server does not stream lists: all in one reply. */
const WITHOUT_STREAMING = { KUBE_FEATURE_WatchListClient: 'false' };

/** A record that claims a newer view makes the sweeper list the Nodes again before it corrects the value. */
async function relist(rig, probe) {
  const { api, replica } = rig;
  const { metadata } = await api.post(
    servicePath(),
    loadBalancer('relist', { metadata: { annotations: { 'nodevip.io/extra-ips': '198.51.100.1' } } }),
  );
  const [key, record] = Object.entries(metadata.annotations).find(([name]) =>
    name.startsWith('nodevip.io/owner-'),
  );
  const annotations = {
    [key]: JSON.stringify({ ...JSON.parse(record), view: '9'.repeat(18) }),
    'nodevip.io/extra-ips': null,
  };
  const listsBefore = await rig.requests('LIST', 'nodes');
  replica.stderr = '';
  const result = await probe(async () => {
    await rig.asSweeper.patch(servicePath('relist'), { metadata: { annotations } });
    await until('the correction', () => replica.stderr.includes('default/relist'));
  });
  if ((await rig.requests('LIST', 'nodes')) === listsBefore)
    throw new Error('The Nodes were not listed again.');
  await api.delete(servicePath('relist'));
  await quiet(replica);
  return result;
}

export const large = ({ isQuick, executable }) =>
  withRig(
    async (rig) => {
      const nodes = isQuick ? 500 : 5000;
      await inParallel(0, nodes, (index) => rig.api.post('/api/v1/nodes', bulkyNode(index)));
      const started = (side, restart) => async () => {
        const ms = await restart();
        await quiet(rig[side]);
        return { ms, peak: peakMiB(rig[side]) };
      };
      const { ours, go, unstreamed } = await interleave(isQuick ? 1 : 3, {
        ours: started('replica', () => rig.restart()),
        unstreamed: started('peer', () => rig.restartPeer(WITHOUT_STREAMING)),
        go: started('peer', () => rig.restartPeer()),
      });
      const [peaks, times] = ['peak', 'ms'].map((field) => (rounds) => pluck(rounds, field));
      const sizes = isQuick ? { rounds: 1, pools: 1 } : { rounds: 6, pools: 3 };
      return [
        figure('Peak memory, beside Go', ' MiB', peaks(ours), peaks(go), {
          atMost: 0.5,
        }),
        aside(
          figure('Beside Go without a streamed list', ' MiB', peaks(ours), peaks(unstreamed), {
            atMost: 0.5,
          }),
        ),
        figure('Start to ready, beside Go', ' ms', times(ours), times(go)),
        ...(await measureLatencyDuring(rig, 'a relist', (probe) => relist(rig, probe), sizes)),
        figure('Peak memory after relists', ' MiB', [peakMiB(rig.replica)]),
        ...(await measureFleet(rig, nodes)),
      ];
    },
    { executable },
  );
