// A home: two nodes with the real kube-proxy behind miniupnpd, and a Service that asks to be forwarded.
import { startAgentOn } from '../../dev/agent.js';
import { until } from '../../dev/processes.js';
import { withDirect } from '../support/direct.js';
import { ask } from './client.js';
import { publicAddress, startHomeRouter } from './miniupnpd.js';

const SLICES = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices';

/** Those of the recipe for a home router. */
export const HOME_VALUES = {
  direct: { enabled: true, forwarding: true },
  agent: { enabled: true, discover: ['router'] },
};

/** `direct` must be running. The Service has the home's name, the ports 80/TCP and 53/UDP, and its pod on the first node. */
export async function createHome(t, rig, { name, protocol, ending, proxy = 'nftables', rules }) {
  const router = await startHomeRouter(t, rig, { outside: publicAddress(ending), protocol, rules });
  const labels = { home: name };
  const nodes = [];
  // The second is on a mesh VPN, as far as Kubernetes knows: the router has never heard of its InternalIP.
  for (const [letter, rest] of Object.entries({ a: {}, b: { internal: [`100.64.0.${ending}`] } }))
    nodes.push(await rig.addNode(t, `${name}-${letter}`, { behind: router, proxy, labels, ...rest }));
  for (const node of nodes) {
    node.pod = await node.addPod(`pod-${node.name}`);
    node.startAgent = async (options) => (node.agent = await startAgentOn(rig, node, options));
    await node.startAgent();
  }

  const home = {
    name,
    router,
    nodes,

    /** Creates a Service that is served from this home, with a pod on each of `on`. */
    async publish(service, ports, { on = nodes, annotations, spec = {} } = {}) {
      const ours = { 'nodevip.io/node-selector': `home=${name}`, 'nodevip.io/forward': 'true' };
      const metadata = { annotations: { ...ours, ...annotations } };
      await withDirect(rig).create(service, ports, {
        metadata,
        spec: { selector: { app: service }, ...spec },
      });
      await home.runOn(on, service);
    },

    /** As the EndpointSlice controller would, for the Service and for the companion that has its LAN addresses. */
    async runOn(on, service = name) {
      await rig.setEndpoints(
        service,
        on.map(({ pod }) => pod),
      );
      const companion = `${service}-nodevip`;
      const metadata = { name: `${companion}-ipv4`, labels: { 'kubernetes.io/service-name': companion } };
      const slice = { ...(await rig.api.get(`${SLICES}/${service}-ipv4`)), metadata };
      if ((await rig.api.send('POST', SLICES, slice)).status === 409)
        await rig.api.put(`${SLICES}/${metadata.name}`, slice);
    },

    /** Waits until a client outside is answered by the node's pod, over TCP and UDP. Gives both answers. */
    answeredBy: (node) =>
      until(`${node.name} to answer from outside`, async () => {
        const answers = await Promise.all([
          ask(router.outside, 80),
          ask(router.outside, 53, { protocol: 'UDP' }),
        ]);
        return answers.every((answer) => answer?.name === node.pod.name) && answers;
      }).catch((error) => {
        const logs = [router.log(), ...nodes.map(({ agent }) => agent.stderr)].map((log) => log.slice(-1500));
        throw new Error([error.message, ...logs].join('\n\n'));
      }),

    /** As at a power cut, but Kubernetes knows at once. */
    async kill(node) {
      await node.agent.stop('SIGKILL');
      await node.configure('link set eth0 down');
      const conditions = [{ type: 'Ready', status: 'Unknown', lastTransitionTime: new Date().toISOString() }];
      await rig.api.patch(`/api/v1/nodes/${node.name}/status`, { status: { conditions } });
    },
  };
  await home.publish(name, [80, '53/UDP'], { on: [nodes[0]], spec: { externalTrafficPolicy: 'Local' } });
  return home;
}
