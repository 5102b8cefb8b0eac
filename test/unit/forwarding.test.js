// To which Node a router is to forward, and what a Service is told.
import { test } from 'tap';
import { loadBalancer } from '../../dev/objects.js';
import { NodeView } from '../../src/addresses/node-view.ts';
import { followForwards } from '../../src/agent/router/follow.ts';
import { assignments } from '../../src/direct/forwarding/assignments.ts';
import { deadEnds, placeForwards } from '../../src/direct/forwarding/placement.ts';
import { allForwards } from '../../src/model/forwards.ts';
import { slimService } from '../../src/model/service.ts';
import { policyOf, slimOf } from '../support/decisions.js';
import { portsOf } from '../support/direct.js';

const [HOME, NEW, OFFICE] = ['203.0.113.1', '203.0.113.2', '203.0.113.3'];
const WEB = ['80/TCP'];
const many = (count, from = 1000) => Array.from({ length: count }, (_, at) => `${from + at}/TCP`);

/** Nodes a, b, c... are 192.168.1.1, .2, .3... and behind HOME, unless their description says otherwise. */
function published(nodes, { ports = WEB, setting = 'true', addresses, ...query } = {}) {
  const slim = Object.entries(nodes).map(
    ([name, { outside = HOME, forwarded, forwards, report, ...rest }], at) => {
      const uplink = `192.168.1.${at + 1}`;
      const discovered = outside ? [{ address: outside, source: 'router' }] : [];
      const told = {
        uplink,
        discovered,
        checked: [outside ?? HOME],
        forwards: { open: [], refused: [], ...forwards },
        ...report,
      };
      return { ...slimOf(name, { internal: [uplink], report: told, ...rest }), forwarded };
    },
  );
  const view = new NodeView(slim, policyOf(), Date.now());
  const nodeQuery = { families: ['IPv4'], selector: '', kind: 'auto', prefersReady: true, ...query };
  const metadata = { annotations: { 'nodevip.io/forward': setting } };
  const service = slimService(loadBalancer('web', { metadata, spec: { ports: portsOf(...ports) } }));
  return [
    { service, nodeQuery, addresses: addresses ?? view.select(nodeQuery).addresses.map(({ text }) => text) },
    view,
  ];
}

function place(nodes, { isAllowed = true, ...options } = {}) {
  const [subject, view] = published(nodes, options);
  return placeForwards(subject, isAllowed, view);
}

const chosen = (...given) => place(...given).nodes.map(({ name }) => name);
const told = (...given) => place(...given).notices.map(({ message }) => message);

test('one Node for each router, which stays unless there is a reason', async (t) => {
  const holder = { forwarded: WEB };
  t.strictSame(chosen({ a: {}, b: {}, c: { outside: OFFICE } }), ['a', 'c']);
  t.strictSame(chosen({ a: {}, b: holder }), ['b']);
  t.strictSame(chosen({ a: {}, b: holder }, { ports: [80, 443] }), ['b'], 'not for a new port');
  t.strictSame(chosen({ a: {}, b: { ...holder, notReadyFor: 1 } }), ['a'], 'NotReady');
  t.strictSame(chosen({ a: {}, b: holder }, { among: ['a'] }), ['a'], 'no endpoint');
  t.strictSame(
    chosen({ a: { report: { forwards: undefined } }, b: {} }),
    ['b'],
    'an agent that would not act',
  );
  const down = { a: { notReadyFor: 1 }, b: { ...holder, notReadyFor: 1 } };
  t.strictSame(chosen(down), ['b'], 'not when no Node is better');
  t.strictSame(
    chosen({ a: {}, b: holder }, { among: [], addresses: [HOME, '192.168.1.2'] }),
    ['b'],
    'nor in a hold',
  );
  t.strictSame(
    chosen({ a: holder, b: { ...holder, forwards: { open: WEB } } }),
    ['b'],
    'of two, the one that has it',
  );
});

test('a new public address, which one Node learns first, is no reason', async (t) => {
  const forwards = { router: 'one' };
  t.strictSame(chosen({ a: { outside: NEW, forwards }, b: { forwarded: WEB, forwards } }), ['b']);
  t.strictSame(chosen({ a: { outside: OFFICE, forwards: { router: 'two' } }, b: { forwards } }), ['b', 'a']);
});

test('a Node of another house with the same LAN address is not taken for one that serves', async (t) => {
  const nodes = { a: { outside: OFFICE }, b: { report: { uplink: '192.168.1.1' }, forwarded: WEB }, c: {} };
  t.strictSame(chosen(nodes, { among: ['a', 'c'] }), ['c', 'a']);
});

test('nothing is opened unless both ask, and the Service is told why', async (t) => {
  const cases = [
    [{ setting: 'false' }],
    [{ setting: '' }],
    [{ addresses: [] }],
    [{ setting: 'yes\n' }, 'nodevip.io/forward is "yes", not "true" or "false"'],
    [{ isAllowed: false }, /chart value direct.forwarding/],
    [{ kind: 'private', addresses: [HOME, '192.168.1.1'] }, 'a private Service is never forwarded'],
    [{ kind: 'internal' }, 'it has no public IPv4 address'],
    [{ kind: 'external' }, /not published on the LAN address of Node a/],
    [{ ports: ['9/SCTP'] }, 'routers do not forward SCTP'],
    [{ ports: many(65) }, /by hand to 192.168.1.1 \(Node a\): a Node takes at most 64 ports/],
  ];
  for (const [options, ...messages] of cases)
    t.matchOnly(
      [chosen({ a: {} }, options), told({ a: {} }, options)],
      [[], messages],
      JSON.stringify(options).slice(0, 60),
    );
  t.strictSame(chosen({ a: {} }, { setting: ' True\r\n' }), ['a'], 'however true is typed');
  t.strictSame(
    place({ a: { report: { own: [HOME] } } }),
    { ports: [], nodes: [], notices: [] },
    'no router, no word',
  );
});

test("a router's answer comes with the forward to make by hand", async (t) => {
  const refused = ['80/TCP', '25/TCP'].map((port) => ({
    port,
    why: 'UPnP: it offers only permanent leases',
  }));
  t.strictSame(told({ a: { forwards: { refused } } }, { ports: [80, 443] }), [
    'forward 80/TCP by hand to 192.168.1.1 (Node a): asked the router by UPnP: it offers only permanent leases',
  ]);
  t.strictSame(told({ a: { outside: null, report: { failures: ['IPv4 from router: UPnP: no answer'] } } }), [
    'Node a has no public address from which to forward 80/TCP to 192.168.1.1. IPv4 from router: UPnP: no answer',
  ]);
});

test('a Node that is full keeps the ports that it has', async (t) => {
  const nodes = { a: { forwarded: many(30) } };
  const placements = [many(30, 2000), many(30, 3000), many(30)].map((ports) => place(nodes, { ports }));
  t.strictSame(assignments(placements).get('a'), [...many(30), ...many(30, 2000)]);
  t.strictSame(chosen({ a: { forwarded: many(64) }, b: {} }), ['b']);
});

test('with a forward made by hand, the Nodes at which it would be dead are named', async (t) => {
  const dead = (nodes, options) =>
    deadEnds(...published(nodes, { setting: '', ...options })).map(({ name }) => name);
  t.strictSame(dead({ a: {}, b: {} }), []);
  t.strictSame(dead({ a: { notReadyFor: 1 }, b: {} }), ['a']);
  t.strictSame(dead({ a: {}, b: {} }, { among: ['b'] }), ['a']);
  t.strictSame(
    dead({ a: { outside: OFFICE }, b: {} }, { among: ['b'] }),
    [],
    "another router's address is withdrawn",
  );
  t.strictSame(dead({ a: {}, b: {} }, { among: ['b'], setting: 'true' }), []);
});

test('an agent takes only well-formed ports, and only so many', async (t) => {
  const read = (text) => allForwards({ 'forwards.nodevip.io/one': text, other: '22/TCP' });
  t.strictSame(read('80/TCP,0/TCP,65536/UDP,9/SCTP,<a>/TCP,,53/UDP,80/TCP'), ['80/TCP', '53/UDP']);
  t.equal(read(many(1000).join()).length, 64);
});

test('when forwarding is turned on again, an agent opens no port that was left on its Node', async (t) => {
  /** Whether it reports, and what it wants, after each version of the annotation. */
  function follow(report, versions) {
    let notify;
    const nodes = {
      items: new Map([
        ['a', { report: JSON.stringify({ v: 1, own: [], ...report }), forwards: versions[0] }],
      ]),
      subscribe: (_signal, listener) => (notify = listener),
    };
    const { forwarder, forwards } = followForwards({ log: { info() {} } }, nodes, () => {});
    const calls = t.capture(forwarder, 'want');
    return versions.map((ports) => {
      notify('a', { forwards: ports });
      return [forwards() !== undefined, calls().flatMap(({ args }) => args[0])];
    });
  }
  t.strictSame(follow({}, [WEB, WEB, [], WEB]), [
    [false, []],
    [false, []],
    [true, []],
    [true, WEB],
  ]);
  t.strictSame(
    follow({}, [[], WEB]),
    [
      [true, []],
      [true, WEB],
    ],
    'the first time',
  );
  t.strictSame(
    follow({ forwards: { open: [], refused: [] } }, [WEB]),
    [[true, WEB]],
    'a restart goes on at once',
  );
});
