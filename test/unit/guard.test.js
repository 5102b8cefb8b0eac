// kube-vip deletes a listed address from its node, so no address that a node needs may be listed.
import t from 'tap';
import { loadBalancer, merge, NODE_LABEL, VALUE } from '../../dev/objects.js';
import { annotated, create, policyOf, sweep, update, viewOf } from '../support/decisions.js';
import { table } from '../support/table.js';

const [A, B, X] = ['203.0.113.1', '203.0.113.2', '198.51.100.7'];
const UNSELECTED = { labels: { [NODE_LABEL]: null } };
const WINDOWS = { labels: { 'kubernetes.io/os': 'windows' } };
const AGENTS = { requireAgent: 'true' };

table(t, 'what is guarded', (nodes, flags) => viewOf(nodes, policyOf(flags)).guard(A)?.[0], [
  [{ a: { external: [A] } }, {}, undefined],
  [{ a: { internal: [A], ...UNSELECTED } }, {}, 'InternalIP'],
  [{ a: { report: { own: [A] }, ...UNSELECTED } }, {}, 'OnInterface'],
  [{ a: { report: { ownRanges: ['10.0.0.0/8', '203.0.113.0/31'] } } }, {}, 'OnInterface'],
  [{ a: { report: { ownRanges: ['203.0.113.2/31'] } } }, {}, undefined],
  [{ a: { report: { own: [A], lapsed: [A] } } }, {}, 'WasOnInterface'],
  [{ a: { report: { gateways: [A] }, ...UNSELECTED } }, {}, 'NodeGateway'],
  [{ a: { report: { apiServers: [A] } } }, {}, 'ApiServerAddress'],
  [{ a: { report: { gateways: [A], apiServers: [A] } }, b: { floating: `${B}; ${A}/32` } }, {}, undefined],
  [{ a: { report: { own: [A] } }, b: { floating: A } }, {}, 'OnInterface'],
  [{ a: { internal: [A], report: { own: [A] } } }, { allowInternalIps: 'true' }, undefined],
]);

table(t, 'what kube-vip itself added is not', (nodes) => viewOf(nodes).guard(A)?.[0], [
  [{ a: { internal: [A], report: { announced: [A] } } }, undefined],
  [{ a: { report: { announced: [A], ownRanges: ['203.0.113.0/24'] } } }, undefined],
  [{ a: { internal: [A], report: {} } }, 'InternalIP'],
  [{ a: { internal: [A] }, b: { report: { announced: [A] } } }, 'InternalIP'],
  [{ a: { internal: [A], report: { own: [A] } }, b: { report: { announced: [A] } } }, 'InternalIP'],
  [{ a: { report: { own: [A] } }, b: { report: { announced: [A] } } }, 'OnInterface'],
]);

table(t, 'an address waits for its agent', (a) => viewOf({ a }, policyOf(AGENTS)).guard(A)?.[0], [
  [{ external: [` ${A}`, 'nonsense'] }, 'AwaitingAgent'],
  [{ manual: A, report: { checked: [B] } }, 'AwaitingAgent'],
  [{ external: [A], report: 'unreadable' }, 'AwaitingAgent'],
  [{ external: [A], report: { checked: [A] } }, undefined],
  [{ external: [A], ...UNSELECTED }, 'AwaitingAgent'],
  [{ external: [A], manual: B }, 'AwaitingAgent'],
  [{ external: [A], ...WINDOWS }, 'AwaitingAgent'],
  [{ external: [A], floating: A, ...WINDOWS }, undefined],
  [{ external: [A], floating: B }, 'AwaitingAgent'],
]);

table(
  t,
  'one that no Node names waits for all that can report',
  (b) => viewOf({ a: { report: {} }, b }, policyOf(AGENTS)).guard(A)?.[0],
  [
    [{}, 'AwaitingAgent'],
    [{ report: {} }, undefined],
    [{ notReadyFor: 60 }, undefined],
    [{ floating: '' }, undefined],
    [WINDOWS, undefined],
  ],
);

t.test('the Service says why no agent has looked, and the way out', async (t) => {
  const said = (a) => create({ a: { external: [A], ...a } }, {}, AGENTS).messages.at(-1);
  t.match(said({}), 'no agent has reported from Node a; if that lasts, nodevip status says why');
  t.match(said(WINDOWS), /no agent can run on Node a \(windows\).*nodevip.io\/floating-ips/);
});

t.test("a listed gateway goes, and the API server's address stays", async (t) => {
  const stored = create({ a: { external: [A, B] } }).after;
  const needing = (report) => ({ a: { external: [A, B], report } });
  t.equal(sweep(stored, { nodes: needing({ gateways: [B] }) }).value, A);
  t.equal(sweep(stored, { nodes: needing({ apiServers: [B] }) }).isUntouched, true);
  t.equal(create(needing({ apiServers: [B] })).value, A);
});

t.test("a list stays as it is while kube-vip holds a host's own /32 for it", async (t) => {
  const listed = create({ a: { external: [A] }, b: { external: [B] } }).after;
  const on = (host) => merge(listed, annotated({ 'kube-vip.io/vipHost': host }));
  const nodes = { a: { external: [A], report: { own: [A], replaceable: [A] } }, b: { external: [X] } };
  t.hasStrict(sweep(on('a'), { nodes }), { reason: 'Held', isUntouched: true });
  t.strictSame(sweep(on('a'), { nodes }).reasons, ['UnsafeValue']);
  t.equal(
    update(on('a'), annotated({ 'nodevip.io/extra-ips': X, [VALUE]: null }), { nodes }).value,
    `${A},${B}`,
  );
  t.equal(sweep(on('a.example.com'), { nodes }).isUntouched, true, 'a host that is no Node may be that one');
  t.equal(sweep(on('b'), { nodes }).value, X, 'another Node announces it');
  t.equal(sweep(listed, { nodes }).value, X, 'kube-vip never had it');
  t.equal(sweep(on('a'), { nodes, flags: { denyCidrs: A } }).value, X, 'a person has denied it');
  const subnet = { ...nodes, a: { external: [A], report: { own: [A] } } };
  t.equal(sweep(on('a'), { nodes: subnet }).value, X, 'kube-vip leaves a /24 that is not in the new list');
});

t.test('the guard holds for every source, and names the Node', async (t) => {
  const nodes = { a: { external: [A] }, host: { report: { own: [X] } } };
  const sources = {
    'Node b': create({ ...nodes, b: { manual: X } }),
    'label zlanip': create(nodes, { metadata: { labels: { zlanip: X } } }),
    'nodevip.io/extra-ips': create(nodes, annotated({ 'nodevip.io/extra-ips': X })),
    'the default gateway': create(nodes, {}, { defaultGateway: X }),
    'spec.loadBalancerIP': create(nodes, { spec: { loadBalancerIP: X } }, { includeLoadBalancerIp: 'true' }),
  };
  for (const [source, { value, messages }] of Object.entries(sources)) {
    const why = 'it is on an interface of Node host, where kube-vip would delete it';
    t.strictSame([value, messages[0]], [A, `left out "${X}" of ${source}: ${why}`], source);
  }
});

t.test('turning the agents on takes no listed address away', async (t) => {
  const stored = create({ a: { external: [A] } }).after;
  const swept = (nodes) => sweep(stored, { nodes, flags: AGENTS });
  const [a, b] = [{ external: [A] }, { external: [B] }];
  t.hasStrict(swept({ a }), { reason: 'Managed', isUntouched: true });
  t.strictSame(swept({ a }).reasons, []);
  t.strictSame([swept({ a, b }).value, swept({ a, b }).reasons], [A, ['AwaitingAgent']]);
  const checked = { ...b, report: { checked: [B] } };
  t.equal(swept({ a, b: checked }).value, `${A},${B}`);
  t.equal(
    swept({ a: { ...a, report: { own: [A], checked: [A] } }, b: checked }).value,
    B,
    'unless it is unsafe',
  );
  t.equal(create({ a }, annotated({ [VALUE]: A }), AGENTS).value, undefined, 'a request is not a listing');
});

t.test('a guarded address that is held for want of another is a problem', async (t) => {
  const held = (value, nodes, flags) =>
    sweep(loadBalancer('web', annotated({ [VALUE]: value })), { nodes, flags });
  const nodes = { a: { internal: [A] } };
  t.hasStrict(held(A, nodes), { reason: 'Held', value: A, reasons: ['Held', 'UnsafeValue'] });
  t.match(
    held(`x, ${A}/32`, nodes).messages[1],
    `${A} stays listed for want of another, but it is the InternalIP of Node a`,
  );
  t.strictSame(
    [held(`${A},${B}`, nodes).value, held(`${A},${B}`, nodes).reasons],
    [B, ['ValueReplaced', 'Held', 'InternalIP']],
  );
  t.strictSame(held(B, nodes, { denyCidrs: B }).reasons, ['Held', 'DeniedAddress']);
});

t.test('a listed address need not await an agent, whatever its source', async (t) => {
  const extra = (text) => annotated({ 'nodevip.io/extra-ips': text });
  const nodes = { a: { external: [A], report: { checked: [A] } }, b: { external: [B, X], ...UNSELECTED } };
  const edited = merge(create(nodes, extra(B)).after, extra(`${B},${X}`));
  t.equal(sweep(edited, { nodes, flags: AGENTS }).value, `${A},${B}`);
  t.equal(sweep(edited, { nodes: { ...nodes, c: { internal: [B] } }, flags: AGENTS }).value, A);
});
