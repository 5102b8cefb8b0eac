import { test } from 'tap';
import { composeReport, LIMITS } from '../../src/agent/compose.ts';
import { contains, parseAddress, parseCidr } from '../../src/model/address.ts';
import { formatReport, MAX_REPORT_LENGTH, readReport } from '../../src/model/report.ts';

const NOTHING = { discovered: [], failures: [] };
const many = (amount, textOf) => Array.from({ length: amount }, (_, index) => parseAddress(textOf(index)));
const inventoryOf = (own, announced = []) => ({
  own: own.map((address) => ({ address })),
  replaceable: own,
  lapsed: own.slice(0, 100),
  announced,
  undecided: announced,
  unjudged: [],
  passing: [],
  ipvs: false,
});

test('a host with thousands of addresses still has a readable report that covers them all', async (t) => {
  const longest = (group) => (index) =>
    `2001:db80:${group}:${(0x1000 + index).toString(16)}${':ffff'.repeat(4)}`;
  for (const amount of [LIMITS.own, 5000]) {
    const own = [
      ...many(amount / 2, longest('aaaa')),
      ...many(amount / 2, (n) => `10.${n >> 8}.${n & 255}.1`),
    ];
    const failures = Array.from({ length: 16 }, () => 'x'.repeat(300));
    const inventory = inventoryOf(own, many(5000, longest('bbbb')));
    const report = readReport(formatReport(composeReport(inventory, own, { discovered: [], failures })));
    const ranges = [...report.own, ...(report.ownRanges ?? [])].map(parseCidr);
    t.ok(own.every((address) => ranges.some((range) => contains(range, address))));
    t.notOk(ranges.some((range) => contains(range, parseAddress('203.0.113.1'))));
    t.ok(report.checked.every((text) => report.own.includes(text)));
  }
});

test("an address that is both the host's and kube-vip's is the host's", async (t) => {
  const both = many(1, () => '203.0.113.1');
  const { own, announced } = composeReport(inventoryOf(both, both), [], NOTHING);
  t.strictSame([own, announced], [['203.0.113.1'], []]);
});

test("an address that was discovered on an interface stays the host's while it is missing", async (t) => {
  const ownAfter = (source) =>
    composeReport(inventoryOf([]), [], { ...NOTHING, discovered: [{ address: '203.0.113.1', source }] }).own;
  t.strictSame([ownAfter('interface'), ownAfter('stun:192.0.2.1:3478')], [['203.0.113.1'], []]);
});

test('a report is read in canonical form, or not at all', async (t) => {
  const report = readReport('{"v":1,"own":["2001:DB8:0::1"],"failures":["a\\u001b"],"later":1}');
  t.hasStrict(report, { own: ['2001:db8::1'], failures: ['a\\u001b'], ipvs: false });
  const oversized = '{"v":1,"own":[]}'.padEnd(MAX_REPORT_LENGTH + 1);
  for (const text of ['', 'null', '{"v":2,"own":[]}', '{"v":1}', '{"v":1,"own":["x"]}', oversized])
    t.equal(readReport(text), undefined, text.slice(0, 24));
});
