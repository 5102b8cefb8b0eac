// Which reading discovery believes, and when an address may move.
import { test } from 'tap';
import { Discovery } from '../../src/agent/discovery/discovery.ts';
import { takeRound } from '../../src/agent/discovery/round.ts';
import { INTERFACE } from '../../src/agent/discovery/sources.ts';
import { uplinkOf } from '../../src/agent/uplink.ts';
import { parseAddress } from '../../src/model/address.ts';
import { viewOf } from '../support/decisions.js';

const [A, B, C] = ['203.0.113.1', '203.0.113.2', '203.0.113.3'];

function onHost(cidr, flags) {
  const [text, length = 32] = cidr.split('/');
  return {
    address: parseAddress(text),
    prefixLength: Number(length),
    device: 'eth0',
    isWorking: true,
    ...flags,
  };
}

/** It gives the answers in turn, and then the last for good. */
function server(name, answers, from = '192.168.1.5') {
  const source = { name, isServer: true, asked: 0 };
  source.ask = async () => {
    const text = [answers].flat().at(source.asked++) ?? [answers].flat().at(-1);
    if (text === 'dead') throw new Error('it is dead');
    return { text, from };
  };
  return source;
}

function round(sources, { family = 'IPv4', own = [], external = [], last, hasOtherLines = false } = {}) {
  const defaults = [{ family, table: 'main', device: 'eth0' }];
  return takeRound({
    sources,
    known: { family, own, defaults, external, last },
    found: last && { address: last, source: 'earlier' },
    hasOtherLines,
    signal: new AbortController().signal,
  });
}

const check = (t, cases) =>
  Promise.all(
    Object.entries(cases).map(async ([name, [running, address, source, others = []]]) => {
      const outcome = await running;
      t.strictSame([outcome.found, outcome.others], [{ address, source }, others], name);
    }),
  );

test('what the host has outranks what a server sees', async (t) => {
  const own = [onHost(A), onHost('10.8.0.2', { device: 'wg0' })];
  const exit = () => [server('url', B, '10.8.0.2')];
  await check(t, {
    'its ExternalIP, against a VPN': [round(exit(), { own, external: [A] }), A, 'interface'],
    'also once the exit was believed': [round(exit(), { own, external: [A], last: B }), A, 'interface'],
    'its ExternalIP, against a proxy': [round([server('url', B, A)], { own, external: [A] }), A, 'interface'],
    "its uplink's, with no ExternalIP": [round(exit(), { own }), A, 'interface'],
    'a server that agrees keeps the credit': [round([server('url', A, A)], { own, external: [A] }), A, 'url'],
    'not a LAN that borrows public addresses': [round([server('url', B, A)], { own }), B, 'url'],
    'nor a mesh VPN that does': [
      round([server('url', B)], { own: [onHost(A, { device: 'ham0' })] }),
      B,
      'url',
    ],
    'nor an ExternalIP that is on no interface': [round([server('url', B)], { external: [A] }), B, 'url'],
  });
});

test('a lease from a deprecated IPv6 prefix gives way to the new prefix', async (t) => {
  const [OLD, NEW] = ['2001:db8:a::f', '2001:db8:b::1'];
  const lease = onHost(`${OLD}/128`, { expires: true });
  const gone = onHost('2001:db8:a::1/64', { expires: true, isDeprecated: true });
  const fresh = onHost(`${NEW}/64`, { expires: true });
  const ask = (source, ...own) => round([source], { family: 'IPv6', own, external: [OLD], last: OLD });
  await check(t, {
    'by interface': [ask(INTERFACE, lease, gone, fresh), NEW, 'interface'],
    'by a server that is still asked from the old': [
      ask(server('url', OLD, OLD), lease, gone, fresh),
      NEW,
      'interface',
    ],
    'not while there is no other': [ask(INTERFACE, lease, gone), OLD, 'interface'],
    'nor for a privacy address that has had its day': [
      ask(INTERFACE, lease, { ...gone, isTemporary: true }, fresh),
      OLD,
      'interface',
    ],
  });
});

test('one server cannot move an address while another contradicts it', async (t) => {
  const ask = (answers, options = { last: A }) =>
    round(
      answers.map((answer, at) => server(`s${at + 1}`, answer)),
      options,
    );
  const quiet = server('s2', B);
  await check(t, {
    'the other still sees it': [ask([B, A]), A, 'earlier', [B]],
    'the other sees the ExternalIP': [ask([B, A], { external: [A] }), A, 's2', [B]],
    'the other sees a third': [ask([B, C]), A, 'earlier'],
    'the other agrees': [ask([B, B]), B, 's1'],
    'the other is dead': [ask([B, 'dead']), B, 's1'],
    'two of three agree': [ask([B, A, B]), B, 's1'],
    'no news': [round([server('s1', A), quiet], { last: A }), A, 's1'],
  });
  t.equal(quiet.asked, 0, 'for which nobody else is asked');
  t.match(await ask([B, C]), {
    isFailing: true,
    misses: [{ text: 'IPv4 from s1: s2 gives another address' }],
  });
});

test('on two lines, an address that readings still give stays', async (t) => {
  const after = (times) => [server('url', [...Array(times).fill(B), A])];
  const others = (times) => Array(times).fill(B);
  await check(t, {
    'at the first sign of another': [round(after(7), { last: A }), A, 'url', others(7)],
    'and for longer once that is known': [
      round(after(12), { last: A, hasOtherLines: true }),
      A,
      'url',
      others(12),
    ],
    'one that no reading gives goes': [round(after(8), { last: A }), B, 'url'],
    'the first is found though readings alternate': [round([server('url', [A, B, A])]), A, 'url'],
  });
});

test('the report names the other line, and an address that has gone unconfirmed', async (t) => {
  async function findingsAfter(answers, last) {
    const [log, stop] = [{ info() {}, warn() {} }, new AbortController()];
    const sources = [server('url', answers)];
    const ipv4 = sources.map((source) => ({
      ...source,
      ask: (known) => (known.family === 'IPv4' ? source.ask() : { text: A }),
    }));
    const discovery = new Discovery({ sources: ipv4, intervalMs: 60_000, last, log, onChange() {} });
    await discovery.start(stop.signal);
    stop.abort();
    return discovery.findings;
  }
  const last = { discovered: [{ address: A, source: 'url' }], failures: [] };
  const failing = { ...last, failures: ['IPv4 from url: it is dead'] };
  t.strictSame(await findingsAfter([B, A], last), { ...last, alsoSeen: [B] });
  t.strictSame(
    await findingsAfter(A, { ...last, alsoSeen: [B] }),
    { ...last, alsoSeen: [B] },
    'across a restart',
  );
  t.strictSame(await findingsAfter('dead', last), failing, 'one bad round is not enough');
  t.strictSame(await findingsAfter('dead', { ...failing, stale: [A] }), { ...failing, stale: [A] });
  t.strictSame(await findingsAfter(A, { ...failing, stale: [A] }), last, 'until it is confirmed');
});

test("the uplink is the main table's way out that is no tunnel", async (t) => {
  const route = (device, gateway, source, table = 'main') => ({
    family: source.includes(':') ? 'IPv6' : 'IPv4',
    table,
    device,
    gateway: gateway && parseAddress(gateway),
    source: parseAddress(source),
  });
  const lan = route('eth0', '192.168.3.1', '192.168.3.10');
  const others = [
    route('tun0', '10.8.0.1', '10.8.0.2'),
    route('eth0', 'fe80::1', '2001:db8::1'),
    route('eth1', '10.0.0.1', '10.0.0.2', '52'),
  ];
  t.strictSame(uplinkOf([...others, lan]), { gateway: '192.168.3.1', address: '192.168.3.10' });
  t.equal(uplinkOf(others), undefined);
  t.equal(uplinkOf([route('ppp0', undefined, A), lan]), undefined, 'a host that dials in has no router');
});

test('an unconfirmed address is a warning for its Services, unless a person vouches for it', async (t) => {
  const report = { discovered: [{ address: A, source: 'url' }], stale: [A] };
  const warnings = (home) =>
    viewOf({ home, other: { external: [B] } }).select({ families: ['IPv4'], selector: '' }).warnings;
  t.strictSame(warnings({ report }), [
    {
      reason: 'DiscoveryFailing',
      subject: 'Node',
      message: `No source confirms that Node home still has ${A}`,
    },
  ]);
  t.strictSame(warnings({ report, manual: A }), []);
  t.strictSame(warnings({ report, manual: C }), []);
});
