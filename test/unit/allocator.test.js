// Cases that the API server would not store.
import { test } from 'tap';
import { loadBalancer } from '../../dev/objects.js';
import {
  addressOf,
  formatPorts,
  intentOf,
  statusWith,
  statusWithout,
} from '../../src/addons/allocator/plan.ts';
import { slimAllocated } from '../../src/addons/allocator/service.ts';

const rule = { claimClassless: true, serviceSelector: [], watchNamespaces: ['none'] };
const service = (patch) => slimAllocated(loadBalancer('web', patch), rule);

test('no ports is a warning and no allocation', async (t) => {
  t.match(intentOf(service({ spec: { ports: [] } })), { action: 'warn', warning: { reason: 'NoPorts' } });
});

test('the order of ports is no change', async (t) => {
  const ports = [{ port: 443 }, { port: 53, protocol: 'UDP' }, { port: 53 }];
  for (const order of [ports, ports.toReversed()])
    t.equal(formatPorts(service({ spec: { ports: order } }).ports), '53/tcp,53/udp,443/tcp');
});

test('only a plain, usable address is published', async (t) => {
  t.equal(addressOf({ ip: ' 192.0.2.7/24\n' }), '192.0.2.7');
  for (const ip of [
    '',
    '192.0.2.7/33',
    '192.0.2.07',
    '192.0.2.7:80',
    '224.0.0.1',
    'fe80::1',
    'lb.example.com',
  ])
    t.equal(addressOf({ ip }), undefined, ip);
});

test("others' conditions stay, and so do their addresses at a release", async (t) => {
  const allocation = { id: 'one', ip: '192.0.2.7' };
  const [condition, theirs] = [{ type: 'example.com/Ready' }, { ip: '198.51.100.1' }];
  const status = statusWith(
    service({ status: { conditions: [condition] } }),
    allocation,
    '80/tcp',
    new Date(),
  );
  t.strictSame(
    status.conditions.map(({ type }) => type),
    [condition.type, 'nodevip.io/Allocated'],
  );
  t.equal(statusWith(service({ status }), allocation, '80/tcp', new Date()), undefined);
  status.loadBalancer.ingress.push(theirs);
  t.strictSame(statusWithout(service({ status }), allocation), {
    loadBalancer: { ingress: [theirs] },
    conditions: [condition],
  });
});
