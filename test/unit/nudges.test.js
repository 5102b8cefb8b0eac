// When kube-vip counts as having followed, and when it is nudged.
import FakeTimers from '@sinonjs/fake-timers';
import t from 'tap';
import { parseBgpPeers } from '../../src/agent/bgp.ts';
import { announcersOf, announcementProblem } from '../../src/kube-vip/plan/announcements.ts';
import { WorkQueue } from '../../src/runtime/work-queue.ts';
import { Backlog } from '../../src/kube-vip/nudge/backlog.ts';
import { RateLimiter } from '../../src/kube-vip/nudge/rate-limiter.ts';
import { NudgeSchedule } from '../../src/kube-vip/nudge/schedule.ts';

const [A, B, C] = ['203.0.113.1', '203.0.113.2', '203.0.113.3'];
const agent = (name, announced, rest) => ({ name, isReady: true, report: { own: [], announced }, ...rest });
const noAgent = { name: 'old', isReady: true };

function judge(nodes, ingress = [B, A], annotations = { 'kube-vip.io/vipHost': 'a' }) {
  const problem = announcementProblem({ ingress, annotations }, `${A},${B}`, announcersOf(nodes));
  return problem && `${problem.reason}: ${problem.message}`;
}

await t.test('the status must list exactly the value, in any order', async (t) => {
  t.equal(judge([]), undefined);
  t.equal(judge([], []), 'NotAnnounced: status.loadBalancer is empty');
  t.equal(
    judge([], [A, '10.0.0.1']),
    `NotAnnounced: status.loadBalancer lacks ${B} and should not have 10.0.0.1`,
  );
});

await t.test('where agents report, one Node must announce each address', async (t) => {
  const twice = `AddressDuplicated: ${B} is announced by more than one Node: a,b`;
  t.equal(judge([agent('a', [A]), agent('b', [B, B])]), undefined);
  t.equal(judge([agent('a', [A]), agent('b', [])]), `AddressLost: no Node announces ${B}`);
  t.equal(judge([agent('b', [B]), agent('a', [A, B]), noAgent]), twice);
  t.equal(judge([agent('a', [A]), noAgent]), undefined, 'a Node with no agent may have it');
  t.equal(
    judge([agent('a', [A, B]), agent('b', [A, B], { isReady: false })]),
    undefined,
    'a dead Node has not',
  );
  t.equal(
    judge([agent('a', [], { report: { own: [B], announced: [A] } })]),
    undefined,
    "a host's own address",
  );
  t.equal(judge([agent('a', [])], [A, B], {}), undefined, 'in routing table mode kube-vip binds nothing');
});

await t.test('under BGP an address on no Node, or on all, is as it should be', async (t) => {
  const peering = (name, announced, bgpPeers) =>
    agent(name, [], { internalIps: [`10.0.0.${name}`], report: { own: [], announced, bgpPeers } });
  t.equal(judge([peering('11', [], ['10.0.0.1']), peering('12', [])]), undefined);
  t.equal(judge([peering('11', [A, B], ['10.0.0.1']), peering('12', [A, B], ['10.0.0.1'])]), undefined);
  t.match(judge([peering('11', [], ['10.0.0.1'])], [A]), /^NotAnnounced/, 'the status still counts');
  t.match(
    judge([peering('11', [], ['10.0.0.12']), peering('12', [])]),
    /^AddressLost/,
    "a network plugin's mesh",
  );
  t.strictSame(
    parseBgpPeers(
      '0 0 10.0.0.11:40312  10.0.0.1:179 \n0 0 [fe80::2]%eth0:4031 [fe80::1]:179\n0 0 10.0.0.11:179 10.0.0.2:1790\n',
    ),
    ['10.0.0.1', 'fe80::1'],
  );
  t.equal(parseBgpPeers(''), undefined);
});

await t.test('under the policy Local, the Node that takes the traffic must have a pod', async (t) => {
  const service = {
    ingress: [A],
    annotations: { 'kube-vip.io/vipHost': 'a' },
    externalTrafficPolicy: 'Local',
  };
  const problem = (nodes, pods, leader) => announcementProblem(service, A, announcersOf(nodes, leader), pods);
  const [bound, dropped] = [[A], []].map((announced) => [agent('a', announced), agent('b', [])]);
  t.strictSame(problem(bound, ['b']), {
    reason: 'NoPodOnLeader',
    message: 'kube-vip takes its traffic to Node a, but its ready pods are on b',
  });
  t.equal(problem(bound, ['a', 'b']), undefined);
  t.equal(problem(bound, []), undefined, 'with no pod at all, the policy is not at fault');
  t.match(problem(dropped, ['b']), { reason: 'NoPodOnLeader' }, 'v1.2 takes the address away');
  t.match(
    problem([noAgent], ['a'], 'b'),
    { message: 'to Node b' },
    'a new leader leaves the annotation as it was',
  );
  t.equal(problem([noAgent], ['b']), undefined, 'the annotation alone could be from BGP');
  t.equal(
    announcementProblem({ ...service, externalTrafficPolicy: 'Cluster' }, A, announcersOf(bound), ['b']),
    undefined,
  );
});

/** The times of the nudges, if kube-vip does nothing more. */
function nudgesOf(schedule) {
  const times = [];
  for (let at = schedule.nudgeAt(-Infinity); at < Infinity; at = schedule.nudgeAt(-Infinity)) {
    times.push(schedule.needsReset ? `${at} with a reset` : at);
    schedule.nudged(at, schedule.needsReset);
  }
  return times;
}

const sight = (value, status, problem = value === status ? undefined : 'NotAnnounced') => ({
  value,
  status,
  problem,
});

function seen(first = sight(B, A), tries = 0) {
  const schedule = new NudgeSchedule(first, tries, 0);
  schedule.observe(first, 0);
  return schedule;
}

await t.test('five nudges for each value, backing off, and then the warning', async (t) => {
  const schedule = seen();
  t.strictSame(nudgesOf(schedule), [2000, 3000, 5000, 9000, 17_000]);
  t.equal(schedule.warnAt, 30_000);
  schedule.observe(sight(C, A), 20_000);
  t.equal(nudgesOf(schedule).length, 5, 'a new value has its own');
  t.equal(schedule.warnAt, 30_000, 'and does not put off the warning');
  t.equal(nudgesOf(seen(sight(B, A), 3)).length, 2, "an earlier leader's count");
  t.equal(nudgesOf(seen(sight(B, A), 9)).length, 0, 'a forged count');
});

await t.test('a kube-vip that is working through other Services is left to it', async (t) => {
  t.equal(seen().nudgeAt(10_000), 12_000);
  t.ok(seen().observe(sight(B, B), 50));
  t.notOk(seen(sight(B, '')).observe(sight(B, B), 50), 'new Services say nothing about changes');
});

await t.test('a busy namespace puts off the nudges of others only once', async (t) => {
  const backlog = new Backlog();
  for (let at = 0; at <= 60_000; at += 1000) backlog.noteFollowed('tenant', at);
  t.strictSame([backlog.movedAt('tenant'), backlog.movedAt('shop')], [60_000, 0]);
  for (const at of [61_000, 62_000, 63_000])
    for (const name of ['tenant', 'ally']) backlog.noteFollowed(name, at);
  t.equal(backlog.movedAt('shop'), 61_000, 'two gain nothing by taking turns');
  backlog.noteFollowed('tenant', 100_000);
  t.equal(backlog.movedAt('shop'), 100_000, 'after a quiet time it counts again');
});

await t.test('after a change that needed a nudge the next comes sooner, until one needs none', async (t) => {
  const schedule = seen();
  schedule.nudged(2000);
  t.notOk(schedule.observe(sight(B, B), 2100));
  schedule.observe(sight(C, B), 10_000);
  t.equal(schedule.nudgeAt(-Infinity), 10_300);
  schedule.observe(sight(C, C), 10_100);
  schedule.observe(sight(A, C), 20_000);
  t.equal(schedule.nudgeAt(-Infinity), 22_000);
});

await t.test('a value that comes back to a status that never moved gets one nudge', async (t) => {
  const schedule = seen();
  schedule.observe(sight(A, A), 500);
  t.strictSame(nudgesOf(schedule), [2500]);
  t.ok(schedule.isSettled);
});

await t.test('a wrong answer gets one reset, and a nudge right after it', async (t) => {
  const schedule = seen(sight(C, A));
  schedule.nudged(2000);
  schedule.observe(sight(C, B), 2100);
  t.strictSame(nudgesOf(schedule), ['3100 with a reset', 3400, 7400, 15_400]);
  const late = seen(sight(C, A), 4);
  late.observe(sight(C, B), 0);
  t.strictSame(nudgesOf(late), [8000], 'none if no nudge could follow');
});

await t.test("the agents' word leads to nudges only in a change, once they have had time", async (t) => {
  const inChange = seen();
  inChange.observe(sight(B, B, 'AddressLost'), 100);
  t.equal(nudgesOf(inChange)[0], '7100 with a reset');
  const withoutPod = seen();
  withoutPod.observe(sight(B, B, 'NoPodOnLeader'), 100);
  t.strictSame(nudgesOf(withoutPod), [], 'a reset would only interrupt the other Services');
  const inFailover = seen(sight(A, A, 'AddressLost'));
  t.strictSame(nudgesOf(inFailover), []);
  t.equal(inFailover.warnAt, 30_000);
});

function limited(t) {
  const clock = FakeTimers.install({ toFake: ['setInterval', 'clearInterval', 'setImmediate'] });
  const stop = new AbortController();
  const queue = new WorkQueue(stop.signal);
  const [limiter, nudged] = [new RateLimiter(queue, stop.signal), []];
  queue.start(16, async (key) => {
    if (limiter.take(key, !key.includes('unserved'))) nudged.push(key);
  });
  t.teardown(() => {
    stop.abort();
    clock.uninstall();
  });
  const ask = (prefix, length) => {
    const keys = Array.from({ length }, (_, index) => `${prefix}-${index}`);
    for (const key of keys) queue.add(key);
    return keys;
  };
  return { clock, limiter, nudged, ask };
}

await t.test('all Services together get 50 nudges at once, then 10 a second, in order', async (t) => {
  const { clock, limiter, nudged, ask } = limited(t);
  const keys = ask('shop/web', 76);
  await clock.tickAsync(50);
  limiter.forget(keys.splice(55, 1)[0]);
  const counts = [];
  for (const ms of [0, 1000, 1000, 1000]) counts.push(await clock.tickAsync(ms).then(() => nudged.length));
  t.strictSame(counts, [50, 60, 70, 75]);
  t.strictSame(nudged, keys);
  await clock.tickAsync(60_000);
  t.equal(clock.countTimers(), 0, 'a full bucket needs no timer');
  ask('shop/later', 60);
  await clock.tickAsync(50);
  t.equal(nudged.length, 75 + 50);
});

for (const flood of ['tenant/served', 'tenant/unserved', 'shop/unserved'])
  await t.test(`400 of ${flood} keep shop/web waiting for two tokens at most`, async (t) => {
    const { clock, nudged, ask } = limited(t);
    ask(flood, 400);
    await clock.tickAsync(1050);
    const [key] = ask('shop/web', 1);
    await clock.tickAsync(200);
    t.ok(nudged.includes(key));
  });
