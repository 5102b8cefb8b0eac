// The admission policy that keeps edits off the nodes' own ports. It holds while the controller is stopped.
import t from 'tap';
import { loadBalancer, servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { renderChart } from '../../dev/render-manifests.js';
import { isAmong, parsePorts, splitPort, VITAL_PORTS } from '../../src/ports/reserved-ports.ts';
import { startCluster } from '../support/cluster.js';
import { conditionOf, withDirect } from '../support/direct.js';

const plane = await startCluster(t, { values: { direct: { enabled: true, claimClassless: true } } });
const { api } = plane;
const API_PORT = `${new URL(plane.server).port}/TCP`;
const listening = [{ address: '::', tcp: [22, 25, 10_250], udp: [8472] }];
await plane.setNodes({
  known: { external: ['203.0.113.1'], labels: { known: '' }, report: { listening } },
  unknown: { external: ['203.0.113.2'] },
});

const portsOf = (texts) => texts.map((text, index) => ({ name: `p${index}`, ...splitPort(text) }));
const range = (first, length) => Array.from({ length }, (_, index) => `${first + index}/TCP`);

function create(
  name,
  ports,
  { loadBalancerClass = 'nodevip.io/direct', namespace = 'default', on = '' } = {},
) {
  const metadata = {
    namespace,
    labels: { enablezlan: null },
    annotations: { 'nodevip.io/node-selector': on },
  };
  return api.post(
    servicePath('', namespace),
    loadBalancer(name, { metadata, spec: { loadBalancerClass, ports: portsOf(ports) } }),
  );
}

/** The refusal, or undefined if the edit would pass. */
async function refusal(name, patch, namespace) {
  const path = `${servicePath(name, namespace)}?dryRun=All`;
  const { status, body } = await api.send('PATCH', path, patch, 'application/merge-patch+json');
  return status < 400 ? undefined : body.message;
}
const withPorts = (...ports) => ({ spec: { ports: portsOf(ports) } });

async function refusedAmong(name, probes) {
  const refused = [];
  for (const port of probes) if (await refusal(name, withPorts(port))) refused.push(port);
  return refused;
}

await create('web', ['80/TCP']);
await create('tunnel', ['8472/TCP']);
await create('git', ['2222/TCP'], { on: 'known' });
await create('ssh', ['22/TCP']);
await create('classless', ['81/TCP'], { loadBalancerClass: null });
await create('wide', range(11_000, 3000));
const controller = await withDirect(plane).start(t);
await until('every Service to be checked', async () =>
  (await api.get(servicePath())).items.every(
    (service) => service.metadata.name === 'kubernetes' || conditionOf(service),
  ),
);
await controller.stop();
await until('the policy', () => refusal('web', withPorts('22/TCP')));

await t.test('adding a reserved port is refused, with the port and the setting', async (t) => {
  t.match(await refusal('web', withPorts('80/TCP', '22/TCP')), /22\/TCP is reserved.*direct\.reservedPorts/);
  t.match(await refusal('tunnel', withPorts('8472/UDP')), /8472\/UDP/, 'by a change of protocol too');
});

await t.test("the list is the controller's, for the Service's own Nodes", async (t) => {
  const probes = [...VITAL_PORTS, API_PORT, '25/TCP', '2/TCP', '220/TCP', '22/UDP'];
  t.same(
    await refusedAmong('web', probes),
    [...VITAL_PORTS, API_PORT],
    'all of them on a Node whose ports are unknown',
  );
  t.same(await refusedAmong('git', probes), ['22/TCP', '10250/TCP', '8472/UDP', API_PORT]);
});

await t.test('every other edit passes', async (t) => {
  t.equal(await refusal('ssh', { metadata: { labels: { a: 'b' } } }), undefined);
  t.equal(await refusal('ssh', withPorts('443/TCP', '22/TCP')), undefined, 'beside a port that it had');
  t.equal(await refusal('ssh', withPorts('2222/TCP')), undefined);
  t.equal(await refusal('web', { spec: { ports: [{ port: 2222, targetPort: 22 }] } }), undefined);
  const inward = { spec: { type: 'ClusterIP', ports: [{ port: 22 }] } };
  t.equal(await refusal('web', inward), undefined, 'as it stops being a LoadBalancer');
  await create('foreign', ['80/TCP'], { loadBalancerClass: 'example.com/other' });
  t.equal(await refusal('foreign', withPorts('22/TCP')), undefined);
});

await t.test('a Service without a class is guarded once direct has taken it', async (t) => {
  await create('untaken', ['80/TCP'], { loadBalancerClass: null });
  t.equal(await refusal('untaken', withPorts('22/TCP')), undefined);
  t.match(await refusal('classless', { ...withPorts('22/TCP'), status: { conditions: null } }), /reserved/);
});

await t.test('addresses that direct has yet to check take no new port', async (t) => {
  await create('inherited', ['80/TCP', '81/TCP']);
  await api.patch(`${servicePath('inherited')}/status`, {
    status: { loadBalancer: { ingress: [{ ip: '203.0.113.1' }] } },
  });
  t.match(await refusal('inherited', withPorts('80/TCP', '22/TCP')), /yet to check/);
  t.equal(await refusal('inherited', withPorts('80/TCP')), undefined);
});

await t.test('thousands of ports neither hide a reserved one nor block an edit', async (t) => {
  t.match(await refusal('wide', withPorts(...range(11_000, 3000), '22/TCP')), /22\/TCP is reserved/);
  t.equal(await refusal('wide', withPorts(...range(11_000, 3001))), undefined);
});

await t.test('your own list adds to it, in the watched namespaces', async (t) => {
  const reservedPorts = ' 0443, 5000-5002/Udp\r\n9000/tcp,30000-32767';
  const settings = { watchNamespaces: ['default'] };
  const input = await renderChart({ direct: { enabled: true, reservedPorts }, settings });
  await plane.kubectl(['apply', '--selector=app.kubernetes.io/component=direct', '--filename=-'], { input });
  await until('the new policy', () => refusal('web', withPorts('443/TCP')));
  t.match(await refusal('web', withPorts('22/TCP')), /reserved/);
  const reserved = parsePorts(reservedPorts);
  const probes = reserved
    .flatMap(({ first, last }) => [...new Set([first - 1, first, last, last + 1])])
    .flatMap((port) => [`${port}/TCP`, `${port}/UDP`]);
  t.same(
    await refusedAmong('web', probes),
    probes.filter((port) => isAmong(port, reserved)),
  );
  await create('media', range(30_000, 2000));
  t.equal(await refusal('media', withPorts(...range(30_000, 1999))), undefined);
  await create('elsewhere', ['80/TCP'], { namespace: 'kube-public' });
  t.equal(await refusal('elsewhere', withPorts('443/TCP'), 'kube-public'), undefined);
});

await t.test('the chart refuses what the flag refuses', async (t) => {
  const renderWith = (reservedPorts) => renderChart({ direct: { enabled: true, reservedPorts } });
  t.notMatch(await renderWith('None'), /p\.port [>=]= /);
  t.match(await renderWith(22), /p\.port == 22 /);
  for (const text of ['ssh', '0', '70000', '90-80', '22/icmp', 'none,22', ',']) {
    t.throws(() => parsePorts(text));
    await t.rejects(renderWith(text), /direct\.reservedPorts: /);
  }
});
