import t from 'tap';
import { contains, intendedAddress, parseAddress, parseCidr } from '../../src/model/address.ts';
import { FairSet } from '../../src/model/fair-set.ts';
import { MultiMap } from '../../src/model/multi-map.ts';
import { isDnsName, isQualifiedName, keyOf, namedBy } from '../../src/model/names.ts';
import { policyDigest } from '../../src/model/policy.ts';
import { isNewer } from '../../src/model/resource-version.ts';
import { slimService } from '../../src/model/service.ts';
import { count, fitList, printable, quote, shorten } from '../../src/model/text.ts';
import { policyOf } from '../support/decisions.js';
import { table } from '../support/table.js';

table(t, 'qualified names', isQualifiedName, [
  ...['a', 'A_b.c-9', 'example.com/a', 'a'.repeat(63), `${'a'.repeat(63)}.b/c`].map((name) => [name, true]),
  ...['', '/a', 'a/', '-a', 'a-', 'a b', 'a/b/c', 'A.com/a', '-a.com/a', 'a-.com/a', 'a..b/c'].map((name) => [
    name,
    false,
  ]),
  ['a'.repeat(64), false],
  [`${'a'.repeat(64)}/b`, false],
]);
table(t, 'a DNS name has at most 253 characters', (last) => isDnsName('a.'.repeat(126) + last), [
  ['a', true],
  ['aa', false],
]);
table(t, 'keys', (key) => [namedBy(key), keyOf(namedBy(key))], [
  ['shop/web', [{ namespace: 'shop', name: 'web' }, 'shop/web']],
  ['edge', [{ name: 'edge' }, 'edge']],
]);
table(t, 'versions compare as numbers', isNewer, [
  ['10', '9', true],
  ['9', '10', false],
  ['12', '11', true],
  ['11', '11', false],
  ['11', '12', false],
]);

table(t, 'invisible characters are escaped', printable, [
  ['é 😀', 'é 😀'],
  ['a\n\u001B\u202E\u2028\u2029', String.raw`a\u000a\u001b\u202e\u2028\u2029`],
  ['\u{E0041}', String.raw`\u{e0041}`],
]);
table(t, 'text is cut between characters', shorten, [
  ['abcdef', 6, 'abcdef'],
  ['abcdefg', 6, 'abc...'],
  ['ab😀cde', 6, 'ab...'],
  ['😀abcde', 6, '😀a...'],
]);
table(t, 'quoting', quote, [
  ['abcde', 5, '"abcde"'],
  ['abcdef', 5, '"ab..."'],
]);
table(t, 'counting', count, [
  [0, 'Node', '0 Nodes'],
  [1, 'Node', '1 Node'],
]);
table(
  t,
  'a list shows as many items as fit',
  (room, items = ['first', 'second', 'third', 'the fourth']) => fitList(items, room),
  [
    [29, 'first,second,third,the fourth'],
    [28, 'first,second,third + 1 more'],
    [26, 'first,second + 2 more'],
    [0, 'first + 3 more'],
    [80, [], '<none>'],
  ],
);

table(
  t,
  'a sloppy address is read for the guards only',
  (text) => [parseAddress(text), intendedAddress(text)?.text],
  [
    [' 010.001.0.100/24 ', [undefined, '10.1.0.100']],
    ['0010.0.0.1', [undefined, '10.0.0.1']],
    ['::ffff:10.0.0.1', [undefined, '10.0.0.1']],
    ['::ffff:a00:1', [undefined, '10.0.0.1']],
    ['fe80::0001%eth0', [undefined, 'fe80::1']],
    ['node-1', [undefined, undefined]],
  ],
);
table(t, 'ranges', (text) => parseCidr(text)?.text, [
  ['10.0.0.1', '10.0.0.1/32'],
  ['2001:DB8::/128', '2001:db8::/128'],
  ['::1', '::1/128'],
  ['0.0.0.0/0', '0.0.0.0/0'],
  ...['10.0.0.0/33', '::/129', '10.0.0.0/', '10.0.0.0/8x', 'x/10.0.0.0/8', '/8', ''].map((text) => [
    text,
    undefined,
  ]),
]);
table(t, 'what a range contains', (range, ip) => contains(parseCidr(range), parseAddress(ip)), [
  ['10.0.0.0/31', '10.0.0.1', true],
  ['10.0.0.0/31', '10.0.0.2', false],
  ['::/0', '10.0.0.1', false],
]);

t.test('the digest of the settings ignores spelling, and nothing else', async (t) => {
  const digestOf = (flags) => policyDigest(policyOf(flags));
  t.equal(
    digestOf({ nodeSelector: 'b in (y,x), a==1', watchNamespaces: 'b,a,b', denyCidrs: '::1,10.0.0.1' }),
    digestOf({ nodeSelector: 'a=1,b in (x,y)', watchNamespaces: 'a b', denyCidrs: '10.0.0.1/32,::1/128' }),
  );
  const released = { defaultGateway: '10.147.17.1', denyCidrs: '198.51.100.0/24', notReadyGrace: '10m' };
  t.equal(digestOf(released), 'cad69d10372b1ceb', 'as in test/fixtures/release-1');
  const variants = [
    {},
    { requireAgent: 'true' },
    { flapLimit: '0' },
    { flapLimit: '6' },
    { allowCidrs: '10.0.0.0/8' },
    { allowCidrs: '10.0.0.0/9' },
    { denyCidrs: '10.0.0.0/8' },
    { watchNamespaces: 'a' },
  ];
  t.equal(new Set(variants.map(digestOf)).size, variants.length);
});

table(t, 'the families that a Service names or implies', (spec) => slimService({ spec }).ipFamilies, [
  [{}, []],
  [{ clusterIP: 'None' }, []],
  [{ clusterIP: 'fd00::1', clusterIPs: [] }, ['IPv6']],
  [{ clusterIPs: ['10.0.0.1', 'fd00::1'] }, ['IPv4', 'IPv6']],
  [{ ipFamilies: ['IPv6'], clusterIPs: ['fd00::1', '10.0.0.1'] }, ['IPv6', 'IPv4']],
  [{ ipFamilies: ['IPv5'] }, []],
]);

t.test('a Service keeps only what is read of it', async (t) => {
  const raw = {
    metadata: { labels: { app: 'a', zone: 'x' }, annotations: { 'nodevip.io/paused': '', note: 'n' } },
    spec: {
      ports: [{ port: 53, protocol: 'UDP' }, { port: 80 }],
      loadBalancerIP: ' ',
      loadBalancerClass: '',
    },
    status: { loadBalancer: { ingress: [{ hostname: 'h' }, { ip: '192.0.2.1' }] } },
  };
  const { labels, annotations, ports, ingress, type, loadBalancerIP, loadBalancerClass } = slimService(raw, {
    labels: ['zone'],
  });
  t.strictSame([labels, annotations], [{ zone: 'x' }, { 'nodevip.io/paused': '' }]);
  t.strictSame([ports, ingress], [['53/UDP', '80/TCP'], ['192.0.2.1']]);
  t.strictSame([type, loadBalancerIP, loadBalancerClass], ['ClusterIP', undefined, undefined]);
  const bare = slimService({ status: {} });
  t.strictSame([bare.namespace, bare.name, bare.ports, bare.ingress], ['', '', [], []]);
});

t.test('namespaces take turns', async (t) => {
  const set = new FairSet();
  for (const key of ['a/1', 'a/2', 'a/1', 'a/3', 'b/1', 'node']) set.add(key);
  t.strictSame([set.size, set.countIn('a'), set.countIn(''), set.countIn('c')], [5, 3, 1, 0]);
  t.strictSame([set.take(), set.take(), set.size], ['a/1', 'b/1', 3]);
  t.equal(
    set.take((namespace) => namespace === 'a'),
    'a/2',
  );
  t.equal(
    set.take(() => false),
    undefined,
  );
  set.clear();
  t.strictSame([set.size, set.take()], [0, undefined]);
});

t.test('a key of a MultiMap goes with its last value', async (t) => {
  const map = new MultiMap();
  for (const value of [1, 2]) map.add('a', value);
  map.delete('b', 1);
  map.delete('a', 1);
  t.strictSame([[...map.keys()], [...map.get('a')], map.size], [['a'], [2], 1]);
  map.delete('a', 2);
  t.equal(map.size, 0);
});

t.test('a MultiMap treats the only value of a key like any other', async (t) => {
  const map = new MultiMap();
  map.add('a', '');
  map.add('a', '');
  map.delete('a', 'other');
  t.strictSame([...map.get('a')], ['']);
  map.delete('a', '');
  t.strictSame([map.size, map.get('a').size], [0, 0]);
});
