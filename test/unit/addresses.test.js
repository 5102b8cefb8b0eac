// Which Nodes serve a Service, and with which of their addresses.
import t from 'tap';
import { loadBalancer, NODE_LABEL } from '../../dev/objects.js';
import { causeOfChange } from '../../src/addresses/causes.ts';
import { familiesOf } from '../../src/addresses/families.ts';
import { slimService } from '../../src/model/service.ts';
import { annotated, create, policyOf, sweep, update, viewOf } from '../support/decisions.js';
import { table } from '../support/table.js';

const [A, B, C, X, INSIDE] = ['203.0.113.1', '203.0.113.2', '203.0.113.3', '198.51.100.7', '10.0.0.1'];
const [A6, B6, C6] = ['2001:db8::1', '2001:db8::2', '2001:db8::3'];
const POOL = 'svccontroller.k3s.cattle.io/lbpool';
const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';
const DEDICATED = 'nodevip.io/dedicated';
const DUAL = { spec: { ipFamilyPolicy: 'RequireDualStack' } };
const found = (...addresses) => ({
  discovered: addresses.map((address) => ({ address, source: 'stun:s:1' })),
});
const selecting = (text) => annotated({ 'nodevip.io/node-selector': text });
const extra = (text) => annotated({ 'nodevip.io/extra-ips': text });
const inPool = (pool) => ({ metadata: { labels: { [POOL]: pool } } });
const nodeQuery = (more) => ({ families: ['IPv4'], pool: undefined, selector: '', ...more });

table(
  t,
  "in each family a person's word comes first, then the agent's, then the status",
  (description) => create({ a: { external: [A, A6], ...description } }, DUAL).value,
  [
    [{ report: found() }, `${A},${A6}`],
    [{ report: found(B) }, `${B},${A6}`],
    [{ report: found(B6) }, `${A},${B6}`],
    [{ manual: C }, `${C},${A6}`],
    [{ manual: C, report: found(B, B6) }, `${C},${B6}`],
    [{ manual: ` ${C6.toUpperCase()},\r\n${C} ${X},`, report: found(B, B6) }, `${X},${C},${C6}`],
    [{ manual: ' ' }, `${A},${A6}`],
    [{ manual: 'nonsense' }, `${A},${A6}`],
    [{ manual: C6, external: [` ${A6} `, A] }, `${A},${C6}`],
    [{ report: '{"v":2}' }, `${A},${A6}`],
  ],
);

table(
  t,
  'a dedicated Node serves only the Services that ask for it',
  (labels, patch) => {
    const home = { external: [B], labels: { [DEDICATED]: 'true', [POOL]: 'games', site: 'home', ...labels } };
    return create({ a: { external: [A] }, home }, patch).value;
  },
  [
    [{}, {}, A],
    [{}, inPool('games'), B],
    [{}, inPool(''), A],
    [{}, inPool('other'), undefined],
    [{}, selecting('site=home'), B],
    [{}, selecting('site, !gpu'), B],
    [{}, selecting('site!=office'), A],
    [{}, selecting('!gpu'), A],
    [{ [NODE_LABEL]: null }, selecting('site=home'), B],
    [{ [EXCLUDED]: '' }, selecting('site=home'), undefined],
    [{ [DEDICATED]: 'True' }, {}, A],
    [{ [DEDICATED]: 'false' }, {}, `${A},${B}`],
  ],
);

t.test('with no address, the obstacle is that of the Node that came closest', async (t) => {
  const wanted = { [POOL]: 'blue', zone: 'x' };
  const like = (labels, rest) => ({ external: [A], labels: { ...wanted, ...labels }, ...rest });
  const closestFirst = Object.entries({
    UnusableAddress: like({}, { external: [A6, '127.0.0.1'] }),
    OtherFamily: like({}, { external: [A6] }),
    NoExternalIP: like({}, { external: [] }),
    NodeNotReady: like({}, { notReadyFor: 61 }),
    NodeExcluded: like({ [EXCLUDED]: '' }),
    NodeScalingDown: like({}, { taints: [{ key: 'a' }, { key: 'ToBeDeletedByClusterAutoscaler' }] }),
    NodeNotMatched: like({ zone: 'y' }),
    NodeInOtherPool: like({ [POOL]: 'green' }),
    NodeNotSelected: like({ [NODE_LABEL]: null }),
  });
  for (const [index, [reason]] of closestFirst.entries()) {
    const view = viewOf(Object.fromEntries(closestFirst.slice(index)), policyOf({ notReadyGrace: '1m' }));
    t.equal(view.select(nodeQuery({ pool: 'blue', selector: 'zone=x' })).obstacle, reason);
  }
  t.match(create({ a: {} }).messages, [/^no Node gives an address\. Closest cause: NoExternalIP\. \w/]);
  t.strictSame(sweep(create({ a: like() }).after, { nodes: {} }).messages, [
    'no Node gives an address, so the stored ones stay. There are no Nodes.',
  ]);
});

t.test('a view lasts until the next Node passes its grace', async (t) => {
  const nodes = { gone: { external: [A], notReadyFor: 900 }, b: { external: [B], notReadyFor: 5 }, c: {} };
  const view = viewOf(nodes, policyOf({ notReadyGrace: '10m' }));
  t.equal(view.select(nodeQuery()).value, B);
  t.equal(view.expiresAt, view.named('b').notReadySince + 600_000);
  t.equal(viewOf(nodes).expiresAt, Infinity);
});

t.test('no nodeQuery gets the remembered answer of another', async (t) => {
  const nodes = {
    a: { external: [A, A6], labels: { zone: 'x', [POOL]: 'blue' } },
    b: { external: [B], internal: [INSIDE], labels: { [POOL]: '-' }, notReadyFor: 5 },
  };
  const answers = [
    [{}, `${A},${B}`],
    [{ pool: ' zone in', selector: '(x)' }, ''],
    [{ pool: 'zone in', selector: '(x)' }, ''],
    [{ selector: ' zone in' }, ''],
    [{ selector: 'zone in (x)' }, A],
    [{ selector: 'blue' }, ''],
    [{ pool: 'blue' }, A],
    [{ pool: '-' }, B],
    [{ families: ['IPv6'] }, A6],
    [{ families: ['IPv4', 'IPv6'] }, `${A},${B},${A6}`],
    [{ kind: 'internal' }, INSIDE],
    [{ prefersReady: true }, A],
    [{ among: [] }, ''],
    [{ among: ['a', 'gone'] }, A],
    [{ among: ['b'] }, B],
    [{ among: ['b'], prefersReady: true }, B],
  ];
  for (const order of [answers, answers.toReversed()]) {
    const view = viewOf(nodes, policyOf({ allowInternalIps: 'true' }));
    for (const [asked, value] of order)
      t.equal(view.select(nodeQuery(asked)).value, value, JSON.stringify(asked));
  }
});

t.test('a view remembers the answers in use, and not all that it was ever asked', async (t) => {
  const view = viewOf({ a: { external: [A] } });
  const [common, rare] = [nodeQuery(), nodeQuery({ pool: 'rare' })].map((asked) => view.select(asked));
  for (let index = 0; index < 200; index++) {
    view.select(nodeQuery({ pool: `p${index}` }));
    view.select(nodeQuery());
  }
  t.equal(view.select(nodeQuery()), common);
  t.not(view.select(nodeQuery({ pool: 'rare' })), rare);
});

table(
  t,
  'the kinds of address',
  (kind, description) => {
    const view = viewOf(
      { a: { external: [A], internal: [INSIDE], ...description } },
      policyOf({ allowInternalIps: 'true' }),
    );
    return view.select(nodeQuery({ kind })).value;
  },
  [
    ['external', { external: [] }, ''],
    ['internal', {}, INSIDE],
    ['both', {}, `${INSIDE},${A}`],
    ['auto', {}, A],
    ['auto', { external: [] }, INSIDE],
    ['auto', { report: { checked: [A], own: [A] } }, A],
    ['auto', { external: [` ${A}`, 'nonsense'], report: { checked: [A] } }, `${INSIDE},${A}`],
  ],
);

t.test('past a limit a Service keeps what it has, and is told which', async (t) => {
  const nodes = { a: { external: [A] } };
  const addresses = (length) => Array.from({ length }, (_, index) => `10.1.${index >> 8}.${index & 255}`);
  const terms = (length) => Array.from({ length }, (_, index) => `k${index} notin (x,y)`);
  t.equal(create(nodes, extra(` ${addresses(256).join(', ')},`)).value, [...addresses(256), A].join());
  t.equal(create(nodes, selecting(`${terms(64).join()}, `)).value, A);

  const stored = create(nodes).after;
  for (const [limit, patch] of Object.entries({
    'nodevip.io/extra-ips has more than 256 addresses': extra(` ${addresses(257).join(', ')}`),
    'nodevip.io/node-selector has more than 64 terms': selecting(terms(65).join()),
  })) {
    const over = update(stored, patch, { nodes: { b: { external: [B] } } });
    t.strictSame(
      [over.reason, over.value, over.messages],
      ['OverLimit', A, [`the addresses are left as they are: ${limit}`]],
    );
    t.equal(create(nodes, patch).value, undefined);
  }
});

t.test('a value is written only if the annotations then fit in 256 KiB', async (t) => {
  const nodes = { a: { external: [A] } };
  const ours = Object.entries(create(nodes).after.metadata.annotations).flat().join('').length;
  const filled = (over) => annotated({ f: `é${'x'.repeat(256 * 1024 - ours - 3 + over)}` });
  t.hasStrict(create(nodes, filled(1)), { reason: 'TooLarge', reasons: ['TooLarge'], isUntouched: true });
  const full = create(nodes, filled(0));
  t.equal(full.value, A);
  t.equal(sweep(full.after, { nodes: { b: { external: [B] } } }).value, B);
  t.hasStrict(sweep(full.after, { nodes: { a: { external: [A, B] } } }), { reason: 'TooLarge', value: A });
});

table(
  t,
  'the families that the API server will give a Service',
  (spec, stored, cluster) =>
    familiesOf(slimService({ spec }), stored && slimService({ spec: stored }), cluster).join(),
  [
    [{}, undefined, ['IPv6', 'IPv4'], 'IPv6'],
    [{}, undefined, [], 'IPv4'],
    [{}, { ipFamilies: ['IPv6'] }, ['IPv4', 'IPv6'], 'IPv6'],
    [{}, { ipFamilyPolicy: 'RequireDualStack' }, ['IPv4'], 'IPv4,IPv6'],
    [{ ipFamilyPolicy: 'PreferDualStack' }, undefined, ['IPv6'], 'IPv6'],
    [{ ipFamilyPolicy: 'PreferDualStack' }, { ipFamilies: ['IPv4'] }, ['IPv4', 'IPv6'], 'IPv4,IPv6'],
    [{}, { ipFamilyPolicy: 'PreferDualStack', ipFamilies: ['IPv4'] }, ['IPv4', 'IPv6'], 'IPv4'],
    [{}, { ipFamilyPolicy: 'PreferDualStack', ipFamilies: ['IPv6', 'IPv4'] }, ['IPv4', 'IPv6'], 'IPv4,IPv6'],
  ],
);

table(
  t,
  'a change names its cause',
  (before, nodes, patch) => {
    const list = sweep(loadBalancer('web', patch), { nodes }).list;
    return causeOfChange(before, list, viewOf(nodes), (address) => ({ [B]: 'b' })[address]);
  },
  [
    [undefined, { a: { external: [A] } }, {}, `Node a now gives ${A}`],
    ['', { a: { manual: A } }, {}, `Node a now gives ${A} (from nodevip.io/external-ips)`],
    ['', { a: { report: found(A) } }, {}, `Node a now gives ${A} (from stun:s:1)`],
    [
      '',
      { a: { external: [A], labels: { [EXCLUDED]: '' } }, b: { external: [` ${A}`] } },
      {},
      `Node b now gives ${A}`,
    ],
    [A, { a: { external: [A] } }, extra(X), `nodevip.io/extra-ips gives ${X}`],
    [`${A},${B}`, { a: { external: [A] } }, {}, `Node b with ${B} was deleted`],
    [B, { b: { external: [A] } }, {}, `Node b no longer has ${B}; Node b now gives ${A}`],
    [
      B,
      { b: { external: [B], labels: { [EXCLUDED]: '' } } },
      {},
      `Node b no longer serves with ${B} (NodeExcluded)`,
    ],
    [A6, { a: { external: [A6] } }, {}, `${A6} of Node a is left out: the Service is not IPv6`],
    [A6, {}, extra(A6), `${A6} of nodevip.io/extra-ips is left out: the Service is not IPv6`],
    ['w,x,y', {}, {}, 'no Node has "w"; no Node has "x"; no Node has "y"'],
    ['w,x,y,z', {}, {}, 'no Node has "w"; no Node has "x"; no Node has "y"; and 1 more'],
    [` ${A},`, { a: { external: [A] } }, {}, 'the same addresses, written plainly'],
  ],
);

table(
  t,
  'one warning for each kind of bad address',
  (text) => create({ a: { external: [A] } }, extra(text)).messages,
  [
    ['v', ['left out "v" of nodevip.io/extra-ips: it is not a plain IP address']],
    [
      'v,127.0.0.1,w,x',
      [
        'left out "v" of nodevip.io/extra-ips: it is not a plain IP address; likewise "w", "x"',
        'left out "127.0.0.1" of nodevip.io/extra-ips: loopback addresses cannot be announced',
      ],
    ],
    [
      'v w x y z',
      ['left out "v" of nodevip.io/extra-ips: it is not a plain IP address; likewise "w", "x" and 2 more'],
    ],
  ],
);
