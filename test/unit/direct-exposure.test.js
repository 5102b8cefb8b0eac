import { test } from 'tap';
import { companionOf } from '../../src/direct/exposure/companion.ts';
import { planFill } from '../../src/direct/exposure/fill.ts';
import { readRanges } from '../../src/direct/exposure/ranges.ts';
import { PRIVATE_RANGES } from '../../src/model/private.ts';
import { conditionOf } from '../support/direct.js';
import { simulate } from '../support/direct-world.js';

const [A, A6, B, LAN_A, LAN_B, VPN] = [
  '203.0.113.1',
  '2001:db8::1',
  '203.0.113.2',
  '192.168.1.1',
  '192.168.1.2',
  '100.64.0.3',
];
const RENTED = '198.51.100.3';
const NODES = {
  a: { external: [A, A6], internal: [LAN_A], labels: { node: 'a' } },
  b: { external: [B], internal: [LAN_B] },
  c: { external: [VPN], internal: [RENTED] },
};
const annotated = (annotations) => ({ metadata: { annotations } });
const DUAL = { ipFamilyPolicy: 'PreferDualStack', ipFamilies: ['IPv4', 'IPv6'] };
const CLOSED = { loadBalancerSourceRanges: PRIVATE_RANGES };

/** The addresses and the reason of a published Service after an edit. */
function after(patch, flags = {}) {
  const world = simulate({ addresses: 'external', ...flags });
  world.setNodes(NODES);
  world.create('db', [5432]);
  world.edit('db', { spec: { ipFamilies: ['IPv4'] } });
  world.settle();
  world.edit('db', patch);
  world.settle();
  return Object.assign([world.addresses('db'), world.reason('db')], { world });
}
const gives = (t, patch, expected, flags) =>
  t.strictSame([...after(patch, flags)], expected, JSON.stringify(patch));

test('private gives private addresses of either type, and no other', async (t) => {
  const secret = (more) => ({
    ...annotated({ 'nodevip.io/addresses': ' Private\n', ...more }),
    spec: CLOSED,
  });
  gives(t, secret(), [[VPN, LAN_A, LAN_B], 'Published']);
  const extras = secret({ 'nodevip.io/extra-ips': '203.0.113.9, 10.0.0.9' });
  gives(t, extras, [['10.0.0.9', VPN, LAN_A, LAN_B], 'PublicAddressRefused'], { extraCidrs: '0.0.0.0/0' });
  gives(t, secret({ 'nodevip.io/node-selector': 'node=none' }), [[], 'NoAddress']);
  gives(t, secret({ 'metallb.io/loadBalancerIPs': A }), [[], 'PinNotMet']);
  gives(t, { ...secret(), spec: {} }, [[], 'NotPrivate']);
});

test('every spelling of a pin narrows', async (t) => {
  gives(t, { spec: { loadBalancerIP: ` ${B}` } }, [[B], 'Published']);
  for (const key of [
    'metallb.io/loadBalancerIPs',
    'metallb.universe.tf/loadBalancerIPs',
    'lbipam.cilium.io/ips',
    'io.cilium/lb-ipam-ips',
    'kube-vip.io/loadbalancerIPs',
    'kube-vip.io/loadBalancerIPs',
    'metallb.io/loadbalancerips',
  ])
    gives(t, annotated({ [key]: LAN_B }), [[LAN_B], 'Published']);
  for (const text of [`${A},${A6}`, `\ufeff${A}; 2001:DB8:0::1\r\n`, `["${A}/32", "${A6}"]`])
    gives(t, { ...annotated({ 'lbipam.cilium.io/ips': text }), spec: DUAL }, [[A, A6], 'Published']);
});

test('a pin that is not met opens nothing, and says why', async (t) => {
  const pin = (text, more) => annotated({ 'metallb.io/loadBalancerIPs': text, ...more });
  for (const text of ['192.168.1.60', '192.168.1.60/24', '192.168.001.060'])
    gives(t, pin(text), [[VPN, LAN_A, LAN_B], 'PinNotMet']);
  gives(t, pin('192.168.1.60'), [['192.168.1.60'], 'Published'], { extraCidrs: '192.168.1.0/24' });
  for (const text of ['203.0.113.60', '0.0.0.0', 'db.example.org']) gives(t, pin(text), [[], 'PinNotMet']);
  gives(t, pin(`${A},192.168.1.60`), [[A], 'PinNotMet']);
  gives(t, pin(LAN_B, { 'nodevip.io/node-selector': 'node=a' }), [[], 'PinNotMet']);
  const { message } = conditionOf(after(pin('x\u001b[2J')).world.stored.get('db'));
  t.equal(message, 'metallb.io/loadBalancerIPs asks for "x\\u001b[2J", but that is not a plain IP address');
});

test('what the webhook wrote is no pin, nor a field that a setting makes an extra', async (t) => {
  const all = [A, B, VPN];
  gives(t, annotated({ 'kube-vip.io/loadbalancerIPs': A, 'nodevip.io/owner-962ab207': '{}' }), [
    all,
    'Published',
  ]);
  const flags = { includeLoadBalancerIp: 'true', extraCidrs: '10.0.0.0/8' };
  gives(t, { spec: { loadBalancerIP: '10.0.0.9' } }, [[A, B, '10.0.0.9', VPN], 'Published'], flags);
});

test('a family with no source range gets no address, unless the ranges limit nobody', async (t) => {
  const ranges = (...texts) => ({ spec: { ...DUAL, loadBalancerSourceRanges: texts } });
  gives(t, ranges('198.51.100.0/24'), [[A, B, VPN], 'NoSourceRange']);
  for (const texts of [['0.0.0.0/0'], ['198.51.100.0/24', '::/0']])
    gives(t, ranges(...texts), [[A, B, A6, VPN], 'Published']);
});

test('a range is private only if all of it is', async (t) => {
  for (const text of [...PRIVATE_RANGES, ' 192.168.1.7/24 ', 'FD00::/8', '010.0.0.0/8'])
    t.equal(readRanges([text]).publicRange, undefined, text);
  for (const text of ['10.0.0.0/7', '172.32.0.0/16', '100.0.0.0/8', 'fc00::/6', '::ffff:10.0.0.0/104', 'lan'])
    t.equal(readRanges(['10.0.0.0/8', text]).publicRange, text);
});

test("the user's ranges are never undone, whatever the record says", async (t) => {
  const spec = { loadBalancerSourceRanges: ['10.1.0.0/16'], allocateLoadBalancerNodePorts: false };
  for (const text of ['', 'null', '[1]', '{', JSON.stringify(CLOSED), '{"loadBalancerSourceRanges":true}']) {
    const annotations = {
      'nodevip.io/filled-in': text,
      'kubectl.kubernetes.io/last-applied-configuration': '{"spec":{"ports":[null]}}',
    };
    const { patch } = planFill({ metadata: { annotations }, spec }, false, 'us');
    t.equal(
      JSON.stringify(patch),
      '{"metadata":{"annotations":{"nodevip.io/filled-in":null}},"spec":{}}',
      text,
    );
  }
});

test('companions have valid and distinct names', async (t) => {
  const names = ['nodevip', 'edge'].flatMap((install) =>
    ['web', `${'a'.repeat(62)}b`, 'a'.repeat(63)].map(
      (name) => companionOf({ name }, { name: install }).name,
    ),
  );
  t.equal(new Set(names).size, 6);
  for (const name of names) t.match(name, /^[a-z][-a-z\d]{0,61}[a-z\d]$/);
});
