// Which Services are ours, and which values.
import t from 'tap';
import { loadBalancer, merge, VALUE } from '../../dev/objects.js';
import {
  encodeOwn,
  formatRecord,
  readRecords,
  recordKey,
  withoutOwn,
} from '../../src/kube-vip/plan/record.ts';

import { concernsUs, slimAnnotated } from '../../src/kube-vip/plan/service.ts';
import { annotated, ask, create, policyOf, sweep, update } from '../support/decisions.js';
import { table } from '../support/table.js';

const [A, B, X, Y] = ['203.0.113.1', '203.0.113.2', '198.51.100.7', '198.51.100.8'];
const [nodes, moved] = [{ a: { external: [A] } }, { a: { external: [B] } }];
const OPT_OUT = { metadata: { labels: { enablezlan: null } } };
const SECOND = { name: 'second' };
const extra = (text) => annotated({ 'nodevip.io/extra-ips': text });
const stored = (patch, flags) => create(nodes, patch, flags).after;

table(t, 'the type and the class', (spec) => create(nodes, { spec }).reason, [
  [{ type: 'NodePort' }, 'NotLoadBalancer'],
  [{ loadBalancerClass: 'example.com/other' }, 'OtherClass'],
  [{ loadBalancerClass: 'kube-vip.io/kube-vip-class' }, 'Managed'],
]);

t.test('a Service out of scope concerns us while it has our record', async (t) => {
  const concerns = (service) => concernsUs(slimAnnotated(service, policyOf()), policyOf());
  const optedOut = [stored(), stored({}, SECOND), loadBalancer('web')].map((service) =>
    merge(service, OPT_OUT),
  );
  t.strictSame([loadBalancer('web'), ...optedOut].map(concerns), [true, true, false, false]);
});

t.test('a value that changed behind the webhook is not ours', async (t) => {
  const overwritten = merge(stored(), annotated({ [VALUE]: X }));
  t.hasStrict(sweep(overwritten, { nodes }), { value: A, wasOurs: false, reasons: ['ValueReplaced'] });
  t.equal(update(overwritten, {}, { nodes }).value, A);
  t.equal(sweep(merge(overwritten, OPT_OUT), { nodes }).value, X);
  const followed = sweep(stored(), { nodes: moved });
  t.strictSame([followed.wasOurs, followed.reasons], [true, []]);
  t.equal(
    sweep(loadBalancer('web', annotated({ [VALUE]: A })), { nodes }).edits.size,
    1,
    'a right one gets a record',
  );
});

t.test('a record made for a generated name holds for the stored Service', async (t) => {
  const named = merge(stored({ metadata: { name: null, generateName: 'web-' } }), {
    metadata: { name: 'web-x' },
  });
  t.hasStrict(sweep(named, { nodes }), { wasOurs: true, isUntouched: true });
});

t.test('a value that two installs claim is left as it is', async (t) => {
  const first = stored();
  const both = merge(first, annotated(stored({}, SECOND).metadata.annotations));
  const contested = sweep(both, { nodes: moved });
  t.hasStrict(contested, { isUntouched: true, reasons: ['OwnedByAnotherInstall'] });
  t.match(contested.messages[0], '"nodevip-system/second"');
  t.equal(sweep(merge(both, OPT_OUT), { nodes }).value, A, 'even when one lets go');
  const ownKey = sweep(first, { nodes, flags: { ...SECOND, annotationKey: 'example.com/ips' } }).after;
  t.equal(sweep(merge(ownKey, OPT_OUT), { nodes }).value, undefined, 'but not one under another key');
  const arriving = sweep(ownKey, { nodes, flags: SECOND }).after;
  t.strictSame(
    arriving.metadata.annotations,
    first.metadata.annotations,
    'which goes when its install moves to a taken key',
  );
});

t.test("another cluster's value is not held", async (t) => {
  t.hasStrict(ask({ service: stored(), nodes: {} }), { reason: 'NoAddress', value: undefined });
  t.match(create({}, annotated({ [VALUE]: A })).messages[0], 'so those that came with the request stay');
});

t.test('a Service that is resumed gets the present addresses at once', async (t) => {
  const paused = merge(stored(), annotated({ 'nodevip.io/paused': 'true' }));
  t.equal(update(paused, annotated({ 'nodevip.io/paused': null }), { nodes: moved }).value, B);
});

t.test("a hold keeps a Node's address that the Service also names, and none that only it did", async (t) => {
  const both = stored(extra(`${X},${Y},${A}`));
  t.equal(update(both, extra(null), { nodes: {} }).value, A);
  t.equal(
    create({}, { metadata: { labels: { zlanip: X } } }).reason,
    'NoAddress',
    'a gateway alone is not enough',
  );
});

t.test('spec.loadBalancerIP is warned of unless it is listed', async (t) => {
  const warned = (loadBalancerIP) =>
    create({ a: { external: ['203.0.113.12'] } }, { spec: { loadBalancerIP } }).reasons.join();
  t.strictSame(['203.0.113.12', A, 'nonsense'].map(warned), [
    '',
    'LoadBalancerIPIgnored',
    'LoadBalancerIPIgnored',
  ]);
});

table(
  t,
  "the positions of a Service's own addresses",
  (own) => {
    const positions = encodeOwn('a,b,c,d,e', new Set(own));
    return [positions, withoutOwn('a,b,c,d,e', positions).join('')];
  },
  [
    ['', ['', 'abcde']],
    ['acd', ['0,2-3', 'be']],
    ['abce', ['0-2,4', 'd']],
  ],
);

table(
  t,
  'an unsound record counts for nothing',
  (change, install = 'ns/one') => {
    const record = {
      install: 'ns/one',
      service: 'default/web',
      key: VALUE,
      sum: '0',
      own: '0-1',
      view: '1',
      ...change,
    };
    return readRecords({ [recordKey(install)]: formatRecord(record) }).length;
  },
  [
    [{}, 1],
    [{}, 'ns/two', 0],
    ...[{ view: 1 }, { key: 'a b' }, { key: 'nodevip.io/paused' }, { own: 'x0' }, { own: '0x' }].map(
      (change) => [change, 0],
    ),
  ],
);
