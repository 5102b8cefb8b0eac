import { test } from 'tap';
import { KEEP_MS, PortLedger } from '../../src/agent/ports/ledger.ts';
import { parseTcp } from '../../src/agent/ports/sockets.ts';
import { expand, LIMITS, summarize } from '../../src/agent/ports/summary.ts';
import { parseAddress } from '../../src/model/address.ts';
import { portsInUse } from '../../src/model/listening.ts';
import { formatReport, readReport } from '../../src/model/report.ts';

const tcp = (port, address = '0.0.0.0') => ({ protocol: 'tcp', address, port });
const udp = (port, inode, address = '0.0.0.0') => ({ protocol: 'udp', address, port, inode });
const only = (ports) => [{ address: '0.0.0.0', tcp: [], udp: [], ...ports }];
const many = (length, make) => Array.from({ length }, (_, index) => make(index));

test("ss's ways of writing an address", async (t) => {
  const locals = ['*:1', '[::]:2', '*%eth0:3', '0.0.0.0%wg0:4', '[2001:db8::1]:5', '[::ffff:10.0.0.1]:6'];
  const unreachable = ['127.0.0.53%lo:7', '0.0.0.0%lo:8', '[fe80::1]%eth0:9', '169.254.20.10:53', '[::1]:10'];
  const output = [...locals, ...unreachable].map((local) => `0   4096   ${local}   *:*\n`).join('');
  const addresses = ['::', '::', '::', '0.0.0.0', '2001:db8::1', '10.0.0.1'];
  t.strictSame(
    parseTcp(output),
    addresses.map((address, index) => tcp(index + 1, address)),
  );
  t.throws(() => parseTcp('LISTEN 0 1 *:22 *:*\n'), /is not a socket/, 'another layout is not "no ports"');
});

test('a socket counts once it has lasted, and a client that draws the same port again does not', async (t) => {
  const ledger = new PortLedger([], 0);
  const at = (seconds) => {
    ledger.see([tcp(2222), tcp(50000), udp(53, 1), udp(51820, 2), udp(4000, seconds)], seconds * 1000);
    return ledger.listening;
  };
  t.strictSame(at(0), []);
  t.strictSame(at(15), only({ tcp: [2222], udp: [53] }));
  const settled = at(60);
  t.strictSame(settled, only({ tcp: [2222, 50000], udp: [53, 51820] }));
  t.equal(at(3600), settled);
});

test('a port outlasts its program, and the agent, by ten minutes', async (t) => {
  const last = only({ tcp: [22], udp: [51820] });
  const ledger = new PortLedger(last, 0);
  ledger.see([udp(51820, 1)], KEEP_MS - 1);
  t.strictSame(ledger.listening, last);
  ledger.see([], KEEP_MS);
  t.strictSame(ledger.listening, only({ udp: [51820] }), 'one glimpse of a known port renews it');
  ledger.see([], 2 * KEEP_MS);
  t.strictSame(ledger.listening, []);
});

test('a wildcard covers its own family, and :: both', async (t) => {
  const listening = summarize([tcp(22), tcp(22, '::'), tcp(80), tcp(80, '10.0.0.1'), tcp(25, '10.0.0.1')]);
  t.strictSame(
    listening.map((entry) => entry.tcp),
    [[80], [25], [22]],
  );
  const taken = (text, protocol = 'TCP') =>
    [22, 25, 80].filter((port) => portsInUse(listening, parseAddress(text))(protocol, port));
  t.strictSame(
    [
      taken('10.0.0.1'),
      taken('10.0.0.2'),
      taken('fd00::1'),
      taken('10.0.0.1', 'UDP'),
      taken('10.0.0.1', 'SCTP'),
    ],
    [[22, 25, 80], [22, 80], [22], [], []],
  );
});

test('too many ports still fit, and all of them still count', async (t) => {
  const long = (index) => `2001:db80:aaaa:${(0x1000 + index).toString(16)}${':ffff'.repeat(4)}`;
  for (const ports of [
    many(LIMITS.ports, (index) => tcp(20000 + index, long(index % LIMITS.addresses))),
    many(1000, (index) => udp(123, 0, long(index))),
    many(20000, (index) => (index % 2 ? tcp(20000 + index) : udp(20000 + index, 0, long(0)))),
  ]) {
    const text = formatReport({ own: [], listening: summarize(ports) });
    t.ok(text.length < 12_000, `${text.length} characters`);
    const { listening } = readReport(text);
    const tests = new Map(
      [...new Set(ports.map(({ address }) => address))].map((address) => [
        address,
        portsInUse(listening, parseAddress(address)),
      ]),
    );
    t.ok(ports.every(({ protocol, address, port }) => tests.get(address)(protocol.toUpperCase(), port)));
    t.notOk([...tests.values()].some((isInUse) => isInUse('TCP', 80)));
    const next = readReport(formatReport({ own: [], listening: summarize(expand(listening)) }));
    t.strictSame(next.listening, listening, 'the next agent takes over the same');
  }
});
