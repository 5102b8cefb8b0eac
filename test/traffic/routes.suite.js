// What the agent makes of a real kernel's routes. The sandbox itself is the host.
import t from 'tap';
import { register } from 'tsx/esm/api';
import { until } from '../../dev/processes.js';
import { ip, mountEmpty } from '../cluster/sandbox.js';
import { HAS_IPV6 } from './network.js';

// It refuses to go on outside a sandbox.
await mountEmpty('/run');
register();
const { monitorHost, readHost } = await import('../../src/agent/host.ts');

const plain = ({ gateway, source, ...rest }) => ({ gateway: gateway?.text, source: source?.text, ...rest });
const defaults = async (family) =>
  (await readHost()).routes.defaults.filter((route) => route.family === family).map(plain);

await t.test('a host with no route has none', async (t) => {
  t.strictSame((await readHost()).routes, { defaults: [], onLink: [] });
});

await t.test('default routes come best first, each with the address that it sends from', async (t) => {
  for (const name of ['eth0', 'wg0']) {
    await ip(`link add ${name} up type veth peer ${name}-peer`);
    await ip(`link set ${name}-peer up`);
  }
  await ip('address add 203.0.113.5/32 dev eth0');
  await ip('address add 10.0.0.2/24 dev eth0');
  await ip('address add 10.8.0.2/32 dev wg0');
  await ip('route add default dev wg0 table 51820');
  await ip('route add default metric 200 nexthop via 10.0.0.7 nexthop via 10.0.0.8');
  await ip('route add default via 10.0.0.1 src 203.0.113.5 metric 100');
  await ip('route add unreachable default metric 999');
  await ip('route add 10.9.0.0/16 via 10.0.0.9');
  const usual = { family: 'IPv4', device: 'eth0', table: 'main', source: '10.0.0.2', isSourcePinned: false };
  t.strictSame(await defaults('IPv4'), [
    { ...usual, gateway: '10.0.0.1', metric: 100, source: '203.0.113.5', isSourcePinned: true },
    { ...usual, gateway: '10.0.0.7', metric: 200 },
    { ...usual, gateway: '10.0.0.8', metric: 200 },
    { ...usual, gateway: undefined, metric: 0, device: 'wg0', table: '51820', source: '10.8.0.2' },
  ]);
  const { onLink } = (await readHost()).routes;
  t.strictSame(
    onLink.map(({ cidr, device }) => [cidr.text, device]),
    [['10.0.0.0/24', 'eth0']],
  );

  if (!HAS_IPV6) return;
  await ip('address add 2001:db8::2/64 dev eth0 nodad');
  await ip('address add 2001:db8::3/128 dev eth0 nodad preferred_lft 0');
  await ip('route add default via fe80::1 dev eth0');
  t.match(await defaults('IPv6'), [{ gateway: 'fe80::1', source: '2001:db8::2', metric: 1024 }]);
});

await t.test("a default route wakes the agent, and pods' routes do not", async (t) => {
  let calls = 0;
  // No more link-local addresses, whose coming would wake it too.
  await until('addresses to settle', async () => !(await ip('address show')).includes('tentative'));
  const stop = new AbortController();
  const monitoring = monitorHost(() => calls++, stop.signal).catch(() => {});
  await until('its second look', () => calls > 0);
  for (const route of ['10.244.1.5 dev eth0', '10.244.2.0/24 via 10.0.0.12', '0.0.0.0/1 dev wg0'])
    await ip(`route add ${route}`);
  await until('the last of them', () => calls > 1);
  await ip('route delete default metric 100');
  await until('the default route', () => calls > 2);
  t.equal(calls, 3);
  stop.abort();
  await monitoring;
});
