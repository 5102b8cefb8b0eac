// Whose an address is, from what the agent sees over time.
import t from 'tap';
import { composeReport } from '../../src/agent/compose.ts';
import { takeInventory } from '../../src/agent/inventory.ts';
import { OwnershipLedger } from '../../src/agent/ownership/ledger.ts';
import { parseAddress } from '../../src/model/address.ts';
import { formatReport, readReport } from '../../src/model/report.ts';

const A = '203.0.113.1';
const PLAIN = { prefixLength: 32, isDeprecated: false, expires: false };
const MARKED = { ...PLAIN, isDeprecated: true };
const ON_32_BITS = { ...MARKED, expires: true };
const SUBNET = { ...PLAIN, prefixLength: 24 };
const LEASED = { ...PLAIN, expires: true };
const [UNLISTED, LISTED] = [{}, { isListed: true }];
const HERE = { ...LISTED, isAnnouncedHere: true };
const NAMED = { external: [A] };

/** Gives a function that looks at a host with A in these forms, some seconds later, and says what the report calls A. */
function startAgent(last) {
  let [now, cluster] = [0, undefined];
  const ask = async (addresses) => {
    look.questions++;
    return new Map([...addresses.keys()].map((text) => [text, cluster]));
  };
  const ledger = new OwnershipLedger(ask, last);
  async function look(forms, word = UNLISTED, { source, after = 1, ...named } = {}) {
    [now, cluster] = [now + after * 1000, word];
    const [external, internal, floating] = ['external', 'internal', 'floating'].map((kind) =>
      (named[kind] ?? []).map(parseAddress),
    );
    const host = {
      devices: [],
      addresses: forms.map((form) => ({ address: parseAddress(A), device: 'eth0', ...form })),
      routes: { defaults: source ? [{ family: 'IPv4', source: parseAddress(source) }] : [] },
    };
    const inventory = await takeInventory(
      host,
      { external, internal, floating, podCidrs: [] },
      [],
      ledger,
      now,
    );
    look.report = readReport(
      formatReport(composeReport(inventory, external, { discovered: [], failures: [] })),
    );
    return ['undecided', 'announced', 'lapsed', 'own'].find((field) => look.report[field]?.includes(A));
  }
  look.questions = 0;
  return look;
}

t.test('an address that was there before the agent', async (t) => {
  for (const [what, expected, ...seen] of [
    ['a /24', 'own', [SUBNET], HERE, NAMED],
    ["a /24, with kube-vip's /32 beside it", 'own', [SUBNET, MARKED], HERE, NAMED],
    ['a leased /32', 'own', [LEASED], HERE, NAMED],
    ['a /32 that no Service lists', 'own', [PLAIN], UNLISTED, NAMED],
    ['the same, deprecated by its owner', 'own', [MARKED], UNLISTED, NAMED],
    ['a /32 that another host announces', 'own', [PLAIN], LISTED, NAMED],
    ['a taken /32 that the default route sends from', 'own', [MARKED], HERE, { ...NAMED, source: A }],
    ['the same with no mark', 'own', [PLAIN], HERE, { ...NAMED, source: A }],
    ['an InternalIP with no mark', 'own', [PLAIN], HERE, { internal: [A] }],
    ['a marked /32 that its Node names', 'undecided', [MARKED], HERE, NAMED],
    ['the same with no mark', 'undecided', [PLAIN], HERE, NAMED],
    ['the same, once a person has said', 'announced', [MARKED], HERE, { ...NAMED, floating: [A] }],
    ['but no word makes a /24 float', 'own', [SUBNET], HERE, { ...NAMED, floating: [A] }],
    ["another Node's, marked", 'announced', [MARKED], LISTED],
    ["another Node's, with no mark", 'announced', [PLAIN], HERE],
    ["another Node's, on 32 bits", 'announced', [ON_32_BITS], HERE],
    ["another Node's, left behind", 'announced', [PLAIN], { ...LISTED, isNamedElsewhere: true }],
    ["kube-vip's with vip_subnet=24", 'announced', [{ ...MARKED, prefixLength: 24 }], HERE],
  ])
    t.equal(await startAgent()(...seen), expected, what);
});

t.test(
  "one that comes while it is listed is kube-vip's, in any of its forms, across a restart",
  async (t) => {
    for (const form of [MARKED, PLAIN, ON_32_BITS]) {
      const look = startAgent();
      await look([], UNLISTED, NAMED);
      t.equal(await look([form], HERE, NAMED), 'announced');
      t.equal(await startAgent(look.report)([form], HERE, NAMED), 'announced');
      await look([], HERE, NAMED);
      t.equal(await look([form], HERE, NAMED), 'announced');
      t.equal(look.questions, 1, 'the cluster is asked once');
    }
  },
);

t.test('kube-vip has some seconds to write its host, and meanwhile the address is not checked', async (t) => {
  for (const [word, expected] of [
    [HERE, 'announced'],
    [LISTED, 'own'],
  ]) {
    const look = startAgent();
    await look([], LISTED, NAMED);
    t.equal(await look([PLAIN], LISTED, NAMED), undefined);
    t.strictSame(look.report.checked, []);
    t.equal(await look([PLAIN], word, { ...NAMED, after: 10 }), expected);
  }
});

t.test("the host's own stays so when kube-vip takes it, across a restart", async (t) => {
  const look = startAgent();
  await look([PLAIN], UNLISTED);
  await look([], HERE);
  t.equal(await look([MARKED], HERE), 'own');
  t.strictSame(look.report.replaceable, [A]);
  t.equal(await startAgent(look.report)([MARKED], HERE), 'own');
});

t.test("one that loses its mark has become the host's", async (t) => {
  const look = startAgent();
  await look([MARKED], HERE, NAMED);
  t.equal(await look([PLAIN], HERE, NAMED), 'own');
});

t.test('a rebuild of the list decides nothing, and a failover does', async (t) => {
  const look = startAgent();
  await look([MARKED], HERE, NAMED);
  await look([], HERE, NAMED);
  t.equal(await look([MARKED], HERE, NAMED), 'undecided');
  t.equal(await startAgent(look.report)([MARKED], HERE, NAMED), 'undecided');
  await look([], LISTED, NAMED);
  t.equal(await look([MARKED], HERE, { ...NAMED, after: 30 }), 'announced');
});

t.test('a report of 0.1.0 tells only what was absent', async (t) => {
  const after = (fields) => startAgent(readReport(JSON.stringify({ v: 1, own: [], ...fields })));
  t.equal(await after({})([MARKED], HERE, NAMED), 'announced');
  t.equal(await after({ announced: [A] })([MARKED], HERE, NAMED), 'undecided');
  t.equal(await after({ announced: [A] })([MARKED], HERE, { source: A }), 'own');
  t.equal(await after({ own: [A] })([PLAIN], HERE), 'announced');
});

t.test('a lapsed lease stays guarded while its Node names it, until a person says', async (t) => {
  const look = startAgent();
  await look([LEASED], UNLISTED, NAMED);
  await look([], UNLISTED, NAMED);
  t.equal(await look([], UNLISTED, { ...NAMED, after: 86_400 }), 'lapsed');
  t.strictSame(look.report.own, [A]);
  t.equal(await startAgent(look.report)([], UNLISTED, NAMED), 'lapsed');
  t.equal(await startAgent(look.report)([], UNLISTED), undefined);
  t.equal(await look([], UNLISTED, { ...NAMED, floating: [A] }), undefined);
});
