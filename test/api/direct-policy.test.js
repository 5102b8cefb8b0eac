// The admission policy that keeps edits off the nodes' own ports. No controller runs here.
import t from 'tap';
import { startControlPlane } from '../../dev/control-plane.js';
import { applyManifests } from '../../dev/install.js';
import { loadBalancer, servicePath } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { renderChart } from '../../dev/render-manifests.js';
import {
  DEFAULT_RESERVED_PORTS,
  parseReservedPorts,
  reservedAmong,
  splitPort,
} from '../../src/ports/reserved-ports.ts';

const plane = await startControlPlane();
t.teardown(() => plane.stop());
const { api } = plane;

const portsOf = (texts) => texts.map((text, index) => ({ name: `p${index}`, ...splitPort(text) }));
const range = (first, length) => Array.from({ length }, (_, index) => `${first + index}/TCP`);

function create(name, ports, { loadBalancerClass = 'nodevip.io/direct', namespace = 'default' } = {}) {
  const patch = { metadata: { namespace }, spec: { loadBalancerClass, ports: portsOf(ports) } };
  return api.post(servicePath('', namespace), loadBalancer(name, patch));
}

/** The refusal, or undefined if the edit would pass. */
async function refusal(name, patch, namespace) {
  const path = `${servicePath(name, namespace)}?dryRun=All`;
  const { status, body } = await api.send('PATCH', path, patch, 'application/merge-patch+json');
  return status < 400 ? undefined : body.message;
}
const withPorts = (...ports) => ({ spec: { ports: portsOf(ports) } });

/** Tries both ends of every range, and their neighbours, on the policy and on the controller's own reading. */
async function agreesWithController(t, text) {
  const reserved = parseReservedPorts(text);
  const probes = reserved
    .flatMap(({ first, last }) => [...new Set([first - 1, first, last, last + 1])])
    .flatMap((port) => [`${port}/TCP`, `${port}/UDP`]);
  const refused = [];
  for (const port of probes) if (await refusal('web', withPorts(port))) refused.push(port);
  t.same(refused, reservedAmong(probes, reserved));
}

await applyManifests(plane, { direct: { enabled: true } });
await create('web', ['80/TCP']);
await until('the policy', () => refusal('web', withPorts('22/TCP')));

await t.test('adding a reserved port is refused, with the port and the setting', async (t) => {
  t.match(await refusal('web', withPorts('80/TCP', '22/TCP')), /22\/TCP is reserved.*direct\.reservedPorts/);
  await create('tunnel', ['8472/TCP']);
  t.match(await refusal('tunnel', withPorts('8472/UDP')), /8472\/UDP/, 'by a change of protocol too');
});

await t.test("the default is the controller's", async (t) => {
  const renderWith = (reservedPorts) => renderChart({ direct: { enabled: true, reservedPorts } });
  const policyOf = (text) => text.slice(text.indexOf('served-by-direct')).split('---')[0];
  t.equal(policyOf(await renderWith('')), policyOf(await renderWith(DEFAULT_RESERVED_PORTS)));
  await agreesWithController(t, DEFAULT_RESERVED_PORTS);
});

await t.test('every other edit passes', async (t) => {
  await create('ssh', ['22/TCP']);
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
  await create('classless', ['80/TCP'], { loadBalancerClass: null });
  t.equal(await refusal('classless', withPorts('22/TCP')), undefined);
  const condition = { type: 'nodevip.io/Published', status: 'True', reason: 'Published', message: '' };
  const conditions = [{ ...condition, lastTransitionTime: '2026-01-01T00:00:00Z' }];
  await api.patch(`${servicePath('classless')}/status`, { status: { conditions } });
  t.match(await refusal('classless', { ...withPorts('22/TCP'), status: { conditions: null } }), /reserved/);
});

await t.test('thousands of ports neither hide a reserved one nor block an edit', async (t) => {
  await create('wide', range(11_000, 3000));
  t.match(await refusal('wide', withPorts(...range(11_000, 3000), '22/TCP')), /22\/TCP is reserved/);
  t.equal(await refusal('wide', withPorts(...range(11_000, 3001))), undefined);
  await create('media', range(30_000, 2000));
  t.equal(await refusal('media', withPorts(...range(30_000, 1999))), undefined);
});

await t.test('your own list replaces the default, in the watched namespaces', async (t) => {
  const reservedPorts = ' 0443, 5000-5002/Udp\r\n9000/tcp,';
  const settings = { watchNamespaces: ['default'] };
  await applyManifests(plane, { direct: { enabled: true, reservedPorts }, settings });
  await until('the new policy', () => refusal('web', withPorts('443/TCP')));
  t.equal(await refusal('web', withPorts('22/TCP')), undefined);
  await agreesWithController(t, reservedPorts);
  await create('elsewhere', ['80/TCP'], { namespace: 'kube-public' });
  t.equal(await refusal('elsewhere', withPorts('443/TCP'), 'kube-public'), undefined);
});

await t.test('the chart refuses what the flag refuses, and `none` needs no policy', async (t) => {
  const renderWith = (reservedPorts) => renderChart({ direct: { enabled: true, reservedPorts } });
  t.notMatch(await renderWith('None'), /served-by-direct/);
  t.match(await renderWith(22), /p\.port == 22\n/);
  for (const text of ['ssh', '0', '70000', '90-80', '22/icmp', 'none,22', ',']) {
    t.throws(() => parseReservedPorts(text));
    await t.rejects(renderWith(text), /direct\.reservedPorts: /);
  }
});
