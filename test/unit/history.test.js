// What a Node said a moment ago, on a clock of the test's own.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { NODE_LABEL } from '../../dev/objects.js';
import { NodeHistory } from '../../src/addresses/history.ts';
import { NodeView } from '../../src/addresses/node-view.ts';
import { kubeVipGuard } from '../../src/kube-vip/plan/guard.ts';
import { policyOf, slimOf } from '../support/decisions.js';

const ip = (last) => `203.0.113.${last}`;
const [A, B, X] = [ip(1), ip(2), '198.51.100.7'];
const policy = policyOf();

/** Times are in seconds. */
function timeline(first, history = new NodeHistory(5)) {
  const nodes = new Map();
  const line = {
    history,
    set(second, changes) {
      for (const [name, description] of Object.entries(changes)) {
        const node = description ? slimOf(name, description, policy) : undefined;
        history.note(name, node, nodes.get(name), second * 1000);
        if (node) nodes.set(name, node);
        else nodes.delete(name);
      }
      return line;
    },
    view: (second) =>
      new NodeView(history.apply(nodes.values(), second * 1000), policy, second * 1000, kubeVipGuard),
    selection: (second) => line.view(second).select({ families: ['IPv4'], selector: '' }),
    values: (...seconds) => seconds.map((second) => line.selection(second).value),
  };
  return line.set(0, first);
}

/** Node a has changed at 1, 2, … 6 s, so it is held at its fifth change until 36 s. */
function flapping(history, described = (address) => ({ external: [address] })) {
  const line = timeline({ a: described(ip(100)) }, history);
  for (const second of [1, 2, 3, 4, 5, 6]) line.set(second, { a: described(ip(100 + second)) });
  return line;
}

t.test("an address stays guarded for 30 s after it has left a Node's interfaces", async (t) => {
  for (const [reason, onHost] of Object.entries({
    InternalIP: { internal: [A] },
    OnInterface: { report: { own: [A] } },
  })) {
    const [bare, having] = [{ external: [A] }, { external: [A], ...onHost }];
    const line = timeline({ a: having })
      .set(1, { a: bare })
      .set(9, { a: { ...bare, cordoned: true } });
    t.strictSame([line.view(9).guard(A)[0], line.view(9).expiresAt], [reason, 31_000]);
    t.strictSame(line.values(30.999, 31), ['', A]);
    t.equal(line.view(31).expiresAt, Infinity);
    const again = timeline({ a: having }).set(1, { a: bare }).set(2, { a: having }).set(20, { a: bare });
    t.strictSame(
      [again.view(20).expiresAt, ...again.values(49, 50)],
      [50_000, '', A],
      'counted from the last time',
    );
    const deleted = timeline({ a: having }).set(1, { a: bare }).set(2, { a: null }).set(3, { a: bare });
    t.strictSame(deleted.values(3), [A], 'but not once the Node is deleted');
  }
  const line = timeline({ a: { internal: [A, B, X] } })
    .set(1, { a: { internal: [B, X] } })
    .set(5, { a: { internal: [X] } });
  t.strictSame(
    [line.view(5).expiresAt, Boolean(line.view(30).guard(A)), line.view(31).guard(A)],
    [31_000, true, undefined],
  );
});

t.test('a Node that reports no address at all keeps its last ones for 30 s', async (t) => {
  const silent = () => timeline({ a: { external: [A] } }).set(1, { a: {} });
  t.strictSame(
    silent()
      .set(20, { a: { cordoned: true } })
      .values(30.999, 31),
    [A, ''],
  );
  t.strictSame(
    silent()
      .set(2, { a: { external: [B] } })
      .values(2),
    [B],
  );
  t.strictSame(
    silent()
      .set(2, { a: { internal: [X] } })
      .values(2),
    [''],
    'one that reports any is believed',
  );
  t.strictSame(
    silent()
      .set(2, { a: { manual: B } })
      .values(2),
    [B],
  );
  const blinking = silent();
  for (let second = 2; second < 20; second++)
    blinking.set(second, { a: second % 2 ? {} : { external: [A] } });
  t.strictSame(blinking.set(20, { a: { external: [B] } }).values(20), [B], 'and blinking is not flapping');
});

t.test('past five changes in a minute a Node is held until it has been steady for 30 s', async (t) => {
  t.strictSame(flapping().values(6, 35.999, 36), [ip(105), ip(105), ip(106)]);
  t.strictSame(
    flapping()
      .set(30, { a: { external: [A] } })
      .values(59, 60),
    [ip(105), A],
  );
  t.strictSame(
    flapping()
      .set(30, { a: { external: [ip(106)], cordoned: true } })
      .values(36),
    [ip(106)],
  );
  t.strictSame(
    flapping()
      .set(70, { a: { external: [A] } })
      .values(70),
    [A],
    'old changes no longer count',
  );
  const discovering = (address) => ({
    report: { discovered: [{ address, source: 's' }], checked: [address] },
  });
  const discovered = flapping(undefined, discovering);
  t.ok(discovered.view(6).named('a').checked.includes(ip(105)));
  t.strictSame(discovered.values(6, 36), [ip(105), ip(106)], "the agent's word too");
  t.strictSame(flapping(new NodeHistory(2)).values(6), [ip(102)]);
  t.strictSame(flapping(new NodeHistory(0)).values(6), [ip(106)]);
  const line = flapping().set(6, { b: { external: [B] } });
  t.strictSame(line.selection(6).warnings, [
    {
      reason: 'NodeFlapping',
      subject: 'Node',
      message: 'Node a changes too often, and is held until it has been steady for 30 s',
    },
  ]);
  t.strictSame(line.selection(36).warnings, []);
});

t.test('a held Node delays no other Node, no person and no guard', async (t) => {
  const now = { external: [ip(106)] };
  const after = (changes) => flapping().set(7, changes).values(7)[0];
  t.equal(after({ b: { external: [B] } }), `${B},${ip(105)}`);
  t.equal(after({ a: { ...now, manual: X } }), X);
  t.equal(after({ a: { ...now, labels: { [NODE_LABEL]: null } } }), '');
  t.equal(after({ a: null }), '');
  t.equal(after({ a: { ...now, internal: [ip(105)] } }), '');
});

t.test('what changes no listed address does not count towards the limit', async (t) => {
  const kinds = [
    (n) => ({ external: [A], manual: ip(n) }),
    (n) => ({ external: [A], notReadyFor: n % 2 ? 1 : undefined }),
    (n) => ({ external: n % 2 ? [A, X] : [X, A] }),
    (n) => ({ external: [ip(n)], labels: { [NODE_LABEL]: null } }),
  ];
  for (const described of kinds) {
    const line = timeline({});
    for (let second = 1; second < 10; second++) line.set(second, { a: described(second) });
    t.strictSame(line.set(10, { a: { external: [B] } }).values(10), [B], String(described));
  }
});

t.test('a way of delivering may count readiness too', async (t) => {
  const line = timeline({ a: {} }, new NodeHistory(1, ({ isReady }) => String(isReady)));
  line.set(1, { a: { notReadyFor: 0 } }).set(2, { a: {} });
  t.strictSame(
    [2, 32].map((second) => line.view(second).named('a').isReady),
    [false, true],
  );
});

t.test(
  'however a Node changes, its value changes at most six times in a minute, and ends right',
  async (t) => {
    const pauses = fc.array(fc.constantFrom(1, 1, 1, 1, 1, 7, 20, 31, 37), { minLength: 10, maxLength: 40 });
    const property = fc.property(pauses, (gaps) => {
      const line = timeline({ a: { external: [ip(0)] } });
      const writes = [];
      let [second, value] = [0, ip(0)];
      const look = (at) => {
        const [seen] = line.values(at);
        if (seen !== value) writes.push(at);
        value = seen;
      };
      for (const [index, gap] of gaps.entries()) {
        if (gap > 30) look(second + 30);
        line.set((second += gap), { a: { external: [ip(index + 1)] } });
        look(second);
      }
      look(second + 30);
      assert.equal(value, ip(gaps.length));
      assert.ok(
        writes.every((at, index) => index < 6 || at - writes[index - 6] >= 60),
        String(writes),
      );
    });
    t.doesNotThrow(() => fc.assert(property, { seed: 6, numRuns: 200 }));
  },
);

t.test('a wall clock that jumps neither ends a hold nor stretches it', async (t) => {
  const present = [slimOf('a', { external: [ip(106)] }, policy)];
  for (const wall of [-3_600_000, 1.7e12]) {
    const { history } = flapping();
    t.hasStrict(history.apply(present, 35_000, wall)[0], { externalIps: [ip(105)], forgetsAt: wall + 1000 });

    // Another process has a steady clock of its own, and only the wall clock in common.
    const other = new NodeHistory(5);
    other.recall(history.share(35_000, wall), 500_000, wall);
    t.strictSame(
      [500_999, 501_000].map((now) => other.apply(present, now)[0].externalIps),
      [[ip(105)], [ip(106)]],
    );
    t.strictSame(history.apply(present, 36_000, wall)[0].externalIps, [ip(106)]);
  }
});

t.test('a replica that starts later takes over the memories', async (t) => {
  const present = { a: { external: [ip(106)] }, b: { external: [B] }, c: {} };
  const leader = flapping()
    .set(6, { b: { internal: [B] }, c: { external: [A] } })
    .set(6, present);
  const later = (text, second) => {
    const line = timeline(present);
    line.history.recall(text, second * 1000);
    return line;
  };
  const [shared, plain] = [leader.history.share(7000), `${B},${ip(106)}`];
  t.strictSame(later(shared, 8).values(35, 36), [`${A},${ip(105)}`, plain]);
  t.strictSame(later(shared, 1).values(31), [plain], "for 30 s at most, whatever the leader's clock says");
  for (const junk of [undefined, '{', '[["a",{}]]']) t.strictSame(later(junk, 8).values(8), [plain]);
  t.equal(leader.history.share(36_000), undefined);

  const names = Array.from({ length: 800 }, (_, index) => `node-${index}`);
  const all = (description) => Object.fromEntries(names.map((name) => [name, description]));
  const { length } = timeline(all({ external: [A] }))
    .set(1, all({}))
    .history.share(1000);
  t.ok(length > 60_000 && length <= 65_536, 'as many as fit in an annotation');
});

t.test('the last thousand addresses that went are known by their Node', async (t) => {
  const line = timeline({ a: { external: [` ${A}`, B] }, c: { external: [X] } });
  line.set(1, { a: { external: [B] }, c: null });
  const owners = () => [A, B, X].map((address) => line.history.formerOwner(address));
  t.strictSame(owners(), ['a', undefined, 'c']);
  line
    .set(2, { d: { external: Array.from({ length: 999 }, (_, n) => `2001:db8::${n}`) } })
    .set(3, { d: null });
  t.strictSame(owners(), [undefined, undefined, 'c']);
});

t.test('a Node that never rests stays held, and the end of a hold counts as a change', async (t) => {
  const restless = flapping();
  for (const second of [30, 55, 80]) restless.set(second, { a: { external: [ip(second)] } });
  t.strictSame(restless.values(109, 110), [ip(105), ip(80)]);
  const rested = flapping();
  for (const second of [70, 71, 72, 73, 74]) rested.set(second, { a: { external: [ip(second)] } });
  t.strictSame(rested.values(74), [ip(73)]);
});
