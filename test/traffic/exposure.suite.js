// Who reaches what, through the real kube-proxy: a rented server, and a machine at home behind 1:1 NAT.
import t from 'tap';
import { startAgentOn } from '../../dev/agent.js';
import { servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { DIRECT_CLASS, ingressOf, portsOf, withDirect } from '../support/direct.js';
import { whoAnswers } from './client.js';
import { keepAsking } from './direct-client.js';
import { HAS_IPV6, HOME_UPLINK, OTHER_CLIENT, OUTSIDE, OUTSIDE_V6 } from './network.js';
import { assertBecomes, startRig } from './rig.js';

const rig = await startRig(t, { values: { direct: { enabled: true }, agent: { enabled: true } } });
const direct = withDirect(rig);
await direct.start(t);

const [RENTED, RENTED_V6, NAT] = ['203.0.113.1', '2001:db8:1::1', '203.0.113.100'];
const kind = (value) => ({ 'nodevip.io/addresses': value });

/** With Kubernetes' defaults, so each gets NodePorts. Gives them. */
async function create(name, port, annotations, spec) {
  const { spec: stored } = await rig.api.post(servicePath(), {
    metadata: { name, annotations },
    spec: {
      type: 'LoadBalancer',
      loadBalancerClass: DIRECT_CLASS,
      selector: { app: name },
      ipFamilyPolicy: 'PreferDualStack',
      ports: portsOf(port, `${port}/UDP`),
      ...spec,
    },
  });
  return stored.ports.map(({ nodePort }) => nodePort);
}

/** Tries every pair over TCP and UDP. Gives those that answer, marked if only one protocol does. */
async function scan(addresses, ports, from) {
  const tries = addresses.flatMap((address) =>
    [...new Set(ports)].map(async (port) => {
      const source = address.includes(':') ? OUTSIDE_V6 : from;
      const [tcp, udp] = await Promise.all(
        ['TCP', 'UDP'].map((protocol) => whoAnswers(address, port, { protocol, from: source })),
      );
      return tcp || udp ? `${address} ${port}${tcp && udp ? '' : ' in part'}` : [];
    }),
  );
  return (await Promise.all(tries)).flat().map(String).sort();
}
const pairs = (addresses, ports) => addresses.flatMap((address) => ports.map((port) => `${address} ${port}`));

for (const proxy of ['iptables', 'nftables']) {
  await t.test(proxy, async (t) => {
    const own = HAS_IPV6 ? [RENTED, RENTED_V6] : [RENTED];
    const rented = await rig.addNode(t, 'rented', { proxy, external: own });
    for (const address of own) await rented.configure(`address add ${address} dev eth0`);
    const router = await rig.addNatRouter(t, NAT);
    const home = await rig.addNode(t, 'home', { proxy, behind: router, external: [NAT] });
    await router.forwardTo(home.address);
    const [pod] = await Promise.all([
      rented.addPod('pod'),
      startAgentOn(rig, rented),
      startAgentOn(rig, home),
    ]);

    const nodePorts = {
      web: await create('web', 80),
      db: await create('db', 5432, kind('private')),
      office: await create('office', 8443, {}, { loadBalancerSourceRanges: [`${OTHER_CLIENT}/32`] }),
      pinned: await create(
        'pinned',
        25,
        {},
        { loadBalancerIP: RENTED, allocateLoadBalancerNodePorts: false },
      ),
    };
    for (const name of ['web', 'office'])
      await until('a companion', async () => ingressOf(await rig.service(`${name}-nodevip`)).length);
    for (const name of [...Object.keys(nodePorts), 'web-nodevip', 'office-nodevip'])
      await rig.setEndpoints(name, [pod]);
    await direct.shows(t, 'web', [RENTED, NAT, ...own.slice(1)], 'Published');

    const ports = [80, 5432, 8443, 25, ...Object.values(nodePorts).flat().filter(Boolean)];
    const [everywhere, webPorts] = [
      [...own, NAT],
      [80, nodePorts.web[0]],
    ];
    // In nftables mode a NodePort is open only on the Node's primary address, which is where the NAT leads.
    const withNodePorts = proxy === 'nftables' ? [NAT] : everywhere;
    const forAll = [...pairs(everywhere, [80]), ...pairs(withNodePorts, webPorts.slice(1)), `${RENTED} 25`];
    const finds = (addresses, from, expected, message) =>
      assertBecomes(t, () => scan(addresses, ports, from), expected.sort(), message);

    // In this order, so that every rule is in place by the time that silence counts.
    await finds(
      [home.address],
      HOME_UPLINK,
      pairs([home.address], [...webPorts, 5432]),
      'the LAN reaches the private one',
    );
    await finds(
      everywhere,
      OTHER_CLIENT,
      [...forAll, ...pairs([RENTED, NAT], [8443])],
      'the office reaches its own',
    );
    await finds(everywhere, OUTSIDE, forAll, 'a stranger reaches only what is public');

    const stop = keepAsking(NAT, 80);
    await rig.patch('web', { metadata: { annotations: kind('both') } });
    await until(
      'the companion to go',
      async () => (await rig.api.send('GET', servicePath('web-nodevip'))).status === 404,
    );
    await rig.patch('office', {
      metadata: { annotations: kind('private') },
      spec: { loadBalancerSourceRanges: ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10'] },
    });
    await finds(
      [home.address],
      HOME_UPLINK,
      pairs([home.address], [...webPorts, 5432, 8443]),
      'one more is private',
    );
    await finds(everywhere, OTHER_CLIENT, forAll, 'and no longer public');
    t.strictSame((await stop()).names, ['pod'], 'no request was lost as the private address moved');

    for (const name of Object.keys(nodePorts)) await rig.api.delete(servicePath(name));
    await rig.api.delete('/apis/discovery.k8s.io/v1/namespaces/default/endpointslices');
  });
}
