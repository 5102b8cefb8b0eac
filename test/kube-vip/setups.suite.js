// The real kube-vip beside a busy tenant, with the policy Local, and under BGP.
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { reportOf, startAgentOn } from '../../dev/agent.js';
import { until } from '../../dev/processes.js';
import { asPerson } from '../support/reports.js';
import { createHost, floating, ROUTER } from './hosts.js';
import { BGP, ONE_LEADER } from './kube-vip.js';
import { withNoSelector } from './endpoints.js';
import { assertSettles, createSite, startLab } from './site.js';

const SLICES = '/apis/discovery.k8s.io/v1/namespaces';
const lab = await startLab(t);
const { cluster } = lab;
await cluster.api.post('/api/v1/namespaces', { metadata: { name: 'tenant' } });

const problemsOf = async (name) =>
  (await asPerson(cluster).json(['status'])).services.find((service) => service.name === name).problems;

/** It has an address of its own, so that the Nodes' changes pass it by. */
const createForTenant = (name, address, annotations) =>
  cluster.create(name, {
    metadata: {
      namespace: 'tenant',
      annotations: { 'nodevip.io/node-selector': 'no=node', 'nodevip.io/extra-ips': address, ...annotations },
    },
  });

async function followsChange(t, site) {
  const [wanted, start] = [floating(1, 2, 100), performance.now()];
  await site.setExternalIp(site.hosts[2], wanted[2]);
  const served = async () => {
    const { status, reached } = await site.look(wanted);
    return { status, reached };
  };
  const { status, reached } = site.wellWith(wanted);
  await assertSettles(t, served, { status, reached }, 'the change reaches clients');
  t.comment(`after ${Math.round(performance.now() - start)} ms`);
}

await t.test('a change is followed while a tenant creates a Service a second', async (t) => {
  const site = await createSite(t, lab, { services: ['web'], mode: ONE_LEADER });
  const stop = new AbortController();
  const tenant = (async () => {
    for (let n = 1; !stop.signal.aborted; n++) {
      const name = `new-${n}`;
      await cluster.api.post(`${SLICES}/tenant/endpointslices`, {
        metadata: { name, labels: { 'kubernetes.io/service-name': name } },
        addressType: 'IPv4',
        endpoints: [{ addresses: ['10.244.0.6'], conditions: { ready: true, serving: true } }],
      });
      await createForTenant(name, `198.51.100.${n}`);
      await sleep(1000);
    }
  })();
  await followsChange(t, site);
  stop.abort();
  await tenant;
});

await t.test('a change is followed while a tenant has 400 Services that are never served', async (t) => {
  const site = await createSite(t, lab, { services: ['web'], mode: ONE_LEADER });
  for (let n = 0; n < 400; n++)
    await createForTenant(`idle-${n}`, '198.51.100.200', {
      'kube-vip.io/vipHost': 'node-1',
      'kube-vip.io/ignore': 'true',
    });
  await followsChange(t, site);
});

await t.test(
  'under the policy Local, a pod that moves off the leader is a problem until it is back',
  async (t) => {
    const site = await createSite(t, lab, { services: ['web'], mode: ONE_LEADER, hasAgents: true });
    const [leader] = await site.announcers();
    const movePodTo = ({ name }) =>
      cluster.api.patch(`${SLICES}/default/endpointslices/web`, {
        endpoints: [
          { addresses: ['10.244.0.5'], nodeName: name, conditions: { ready: true, serving: true } },
        ],
      });
    await cluster.api.delete('/api/v1/namespaces/default/services/web');
    await movePodTo(leader);
    await cluster.create('web', { spec: { externalTrafficPolicy: 'Local' } });
    await site.assertAnnounces(t, floating(1, 2, 3), 'the leader serves it');
    await assertSettles(t, () => problemsOf('web'), [], 'all is well');

    await movePodTo(site.hosts.find((host) => host !== leader));
    await assertSettles(t, () => problemsOf('web'), ['NoPodOnLeader'], 'status names it');
    const warning = () => site.replica.metric('nodevip_services{reason="NoPodOnLeader"}');
    await t.resolves(until('the warning', warning, { timeoutMs: 60_000 }), 'and so does the sweeper');
    await movePodTo(leader);
    await assertSettles(t, () => problemsOf('web'), [], 'it ends with the pod back');
  },
);

await t.test('under BGP a change leads to no alarm and no reset', async (t) => {
  // The router only holds the connections: what is tested is what kube-vip does on its host.
  const router = createServer((socket) =>
    socket
      .unref()
      .resume()
      .on('error', () => {}),
  ).listen(179, ROUTER);
  const hosts = await Promise.all([1, 2].map((n) => createHost(`node-${n}`, `10.0.0.1${n}`)));
  t.teardown(async () => {
    router.close();
    for (const host of hosts) await host.remove();
  });
  const setAddress = (host, ending) =>
    cluster.api.patch(`/api/v1/nodes/${host.name}/status`, {
      status: {
        addresses: [
          { type: 'InternalIP', address: host.address },
          { type: 'ExternalIP', address: floating(ending)[0] },
        ],
      },
    });
  for (const [index, host] of hosts.entries()) {
    await cluster.setNodes({ [host.name]: { internal: [host.address], external: floating(index + 1) } });
    lab.startKubeVip(host, { ...BGP.settings, bgp_routerid: host.address });
  }
  await until(
    'both to peer',
    () => new Promise((resolve) => router.getConnections((_, count) => resolve(count === 2))),
  );
  for (const host of hosts) await startAgentOn(cluster, host);
  for (const { name } of hosts)
    await until('a report', async () => (await reportOf(cluster, name))?.bgpPeers);
  const replica = await cluster.serve(t);
  await cluster.webhookGives(floating(1, 2).join());
  await withNoSelector(t, cluster)('web', {});
  const status = async () => (await cluster.service('web')).status.loadBalancer.ingress?.map(({ ip }) => ip);
  await assertSettles(t, status, floating(1, 2), 'kube-vip serves it');

  await setAddress(hosts[1], 100);
  await assertSettles(t, status, floating(1, 100), 'and follows');
  // Past the reset and the warning that a miss would bring.
  await sleep(35_000);
  t.comment(`bound: ${JSON.stringify(await Promise.all(hosts.map((host) => host.addresses())))}`);
  t.strictSame(await problemsOf('web'), []);
  t.notMatch(replica.stderr, /"withReset":true|AddressLost|AddressDuplicated/);
});
