// Discovery against sources that are dead, slow, lying or oversized.
import { test } from 'tap';
import { freePort, until } from '../../dev/processes.js';
import { Discovery } from '../../src/agent/discovery/discovery.ts';
import { parseSource } from '../../src/agent/discovery/sources.ts';
import { askStun } from '../../src/agent/discovery/stun.ts';
import { parseAddress } from '../../src/model/address.ts';
import { stunReply, stunServer, urlServer } from '../support/sources.js';

const [OLD, NEW] = ['203.0.113.1', '203.0.113.2'];
const LAST = { discovered: [{ address: OLD, source: 'earlier' }], failures: [] };

const onHost = (text, flags) => ({ address: parseAddress(text), isWorking: true, ...flags });
const saying = (t, body) => urlServer(t, (response) => response.end(body));

/** Gives it after its first round. */
async function discover(t, sources, { last, own = [], external = [], intervalMs = 60_000 } = {}) {
  const [warnings, stop] = [[], new AbortController()];
  const log = { info() {}, warn: (line) => warnings.push(line) };
  const discovery = new Discovery({
    sources: sources.map(parseSource),
    intervalMs,
    last,
    log,
    onChange() {},
  });
  t.teardown(() => stop.abort());
  discovery.see(own, external.map(parseAddress), []);
  await discovery.start(stop.signal);
  return Object.assign(discovery, { warnings });
}

/** Runs the cases side by side, since some take a whole timeout. */
const together = (cases, run) => Promise.all(cases.map((row) => run(...row)));

test('a bad source keeps the last good address, and says why', async (t) => {
  let turn = 0;
  const drip = (response) => response.write('203.0.113.2');
  const endless = (response) => response.once('drain', () => endless(response)).write('2'.repeat(100_000));
  const cutShort = (response) =>
    response.writeHead(200, { 'content-length': 12 }).write(NEW, () => response.destroy());
  const cases = [
    [`http://127.0.0.1:${await freePort()}/`, 'cannot ask it (ECONNREFUSED)'],
    [urlServer(t, () => {}), 'no answer within 3 s'],
    [urlServer(t, drip), 'no answer within 3 s'],
    [
      urlServer(t, (response) => response.socket.write(`HTTP/1.0 200 OK\r\n\r\n${NEW}`)),
      'no answer within 3 s',
    ],
    [urlServer(t, cutShort), 'cannot ask it (ECONNRESET)'],
    [urlServer(t, endless), 'its answer is longer than 1024 bytes'],
    [
      urlServer(t, (response) => response.writeHead(302, { location: '/' }).end(NEW)),
      'it answered with the status 302',
    ],
    [urlServer(t, (response) => response.writeHead(500).end(NEW)), 'it answered with the status 500'],
    [urlServer(t, (response) => response.end(`203.0.113.${10 + turn++}`)), 'its readings disagree'],
    ...[`<html>Log in, ${NEW}</html>`, '', '203.0.113.02', `${NEW}\n${OLD}`].map((body) => [
      saying(t, body),
      'its answer is not a bare address',
    ]),
    [saying(t, '192.168.1.7'), 'it answered with a private address'],
    [saying(t, '100.64.0.7'), 'it answered with a CGNAT address'],
    ...['0.0.0.0', '127.0.0.1', '169.254.1.1', '198.18.0.1', '224.0.0.1', '240.0.0.1'].map((body) => [
      saying(t, body),
      'it answered with a reserved address',
    ]),
    [saying(t, '2001:db8::1'), 'it answered with an IPv6 address'],
    [stunServer(t, () => []), 'no answer within 3 s'],
    [stunServer(t, () => [stunReply(Buffer.alloc(12), NEW)]), 'no answer within 3 s'],
    [stunServer(t, (id) => [stunReply(id)]), 'it refused to tell the address'],
    [stunServer(t, (id) => [stunReply(id, NEW).subarray(0, 25)]), 'no answer within 3 s'],
    [stunServer(t, () => [Buffer.alloc(60_000)]), 'no answer within 3 s'],
    [stunServer(t, (id) => [stunReply(id, '10.1.2.3')]), 'it answered with a private address'],
    ['interface', 'the host has no public address'],
  ];
  await together(cases, async (starting, why) => {
    const source = await starting;
    const { findings, warnings } = await discover(t, [source], { last: LAST });
    const failure = `IPv4 from ${source}: ${why}`;
    const expected = [{ ...LAST, failures: [failure] }, [`Cannot discover ${failure}. Keeping ${OLD}.`]];
    t.strictSame([findings, warnings], expected, `${source.slice(0, 4)}: ${why}`);
  });
});

test('a good answer counts however it is written', async (t) => {
  let requests = 0;
  const sources = [
    ...[NEW, `${NEW}\n`, `\uFEFF ${NEW}\r\n`, `::FFFF:${NEW}`].map((body) => saying(t, body)),
    stunServer(t, (id) => [stunReply(Buffer.alloc(12), OLD), stunReply(id, NEW)]),
    stunServer(t, (id) => [stunReply(id, OLD).subarray(0, 25), Buffer.alloc(2000), stunReply(id, NEW)]),
    // Every other packet is lost.
    stunServer(t, (id) => (requests++ % 2 ? [stunReply(id, NEW)] : [])),
  ];
  await Promise.all(
    (await Promise.all(sources)).map(async (source) => {
      const { findings } = await discover(t, [source], { last: LAST });
      t.strictSame(findings, { discovered: [{ address: NEW, source }], failures: [] });
    }),
  );
});

test('an IPv6 address from STUN is unmasked', async (t) => {
  const source = await stunServer(t, (id) => [stunReply(id, '2001:db8:1:2:3:4:5:6')]);
  const port = Number(source.split(':').at(-1));
  const { text } = await askStun('127.0.0.1', port, 4, AbortSignal.timeout(10_000));
  t.equal(text, '2001:db8:1:2:3:4:5:6');
});

test('sources are tried in order, a new address twice and a known one once', async (t) => {
  const asked = [];
  const server = (name, body) => urlServer(t, (response) => asked.push(name) && response.end(body));
  const sources = [
    'interface',
    await server('bad', '?'),
    await server('good', NEW),
    await server('spare', OLD),
  ];
  const { findings, warnings } = await discover(t, sources);
  t.strictSame(findings, { discovered: [{ address: NEW, source: sources[2] }], failures: [] });
  t.match(warnings, [/not a bare address/], 'the log names the one that was passed over');
  t.strictSame(asked.splice(0), ['bad', 'good', 'good']);
  await discover(t, sources, { last: findings });
  t.strictSame(asked, ['bad', 'good']);
});

test('it recovers by itself, and shows no token', async (t) => {
  let body = '?';
  const url = await urlServer(t, (response, request) =>
    response.end(request.url.endsWith('secret') ? body : ''),
  );
  const discovery = await discover(t, [`${url.replace('//', '//me:secret@')}?key=secret`], {
    intervalMs: 1000,
  });
  t.match(discovery.findings, {
    discovered: { length: 0 },
    failures: [`IPv4 from ${url}: its answer is not`],
  });
  body = NEW;
  await until('an address', () => discovery.findings.discovered[0]);
  t.strictSame(discovery.findings, { discovered: [{ address: NEW, source: url }], failures: [] });
});

test('interface takes a stable public address of each family, and stays with it', async (t) => {
  const own = [
    ...['10.0.0.1', '100.64.0.1', 'fd00::1', '64:ff9b::1'].map((text) => onHost(text)),
    onHost('203.0.113.9', { isWorking: false }),
    onHost('2001:db8::a', { isTemporary: true }),
    onHost('2001:db8::b', { isDeprecated: true }),
    ...['198.51.100.1', NEW, OLD, '2001:db8::c'].map((text) => onHost(text)),
  ];
  const cases = [
    [{}, '198.51.100.1'],
    [{ external: [NEW] }, NEW],
    [{ external: [NEW], last: LAST }, OLD],
  ];
  await together(cases, async (options, expected) => {
    const { findings } = await discover(t, ['interface'], { own, ...options });
    t.strictSame(
      findings.discovered.map(({ address }) => address),
      [expected, '2001:db8::c'],
    );
  });
});

test('with no source, nothing of an earlier discovery is left', async (t) => {
  const { findings } = await discover(t, [], { last: { ...LAST, failures: ['IPv4 from x: y'] } });
  t.strictSame(findings, { discovered: [], failures: [] });
});

test('sources as people type them', async (t) => {
  const names = {
    Interface: 'interface',
    Router: 'router',
    'stun:Stun.Example.com': 'stun:stun.example.com:3478',
    'STUN://192.0.2.1:19302': 'stun:192.0.2.1:19302',
    'stun:[2001:db8::1]:3478': 'stun:[2001:db8::1]:3478',
    'HTTPS://Example.com': 'https://example.com/',
  };
  for (const [text, name] of Object.entries(names)) t.equal(parseSource(text)?.name, name);
  const wrong = [
    'eth0',
    'example.com',
    'stun:',
    'stun:a:0',
    'stun:a:70000',
    'stun:a/b',
    'stun:2001:db8::1',
    'ftp://a',
    'http://',
  ];
  for (const text of wrong) t.equal(parseSource(text), undefined, text);
});
