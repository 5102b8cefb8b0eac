import t from 'tap';
import { loadBalancer, merge, VALUE } from '../../dev/objects.js';
import { annotated, ask, sweep, update } from '../support/decisions.js';

const [A, B, C, X] = ['203.0.113.1', '203.0.113.2', '203.0.113.3', '198.51.100.7'];
const at = (...addresses) =>
  Object.fromEntries(addresses.map((address, index) => [`n${index}`, { external: [address] }]));
const extra = (text) => annotated({ 'nodevip.io/extra-ips': text });
const created = (patch, question) =>
  ask({ service: loadBalancer('web', patch), nodes: at(A, B), ...question });
const OPT_OUT = { metadata: { labels: { enablezlan: null } } };
const RECORD = 'nodevip.io/owner-962ab207';

t.test('what is left out, and why', async (t) => {
  const cases = {
    InvalidAddress: [
      '010.1.1.1',
      '1.2.3',
      '1.2.3.4/24',
      '1.2.3.4:80',
      '::ffff:1.2.3.4',
      '::ffff:102:304',
      'fe80::1%eth0',
      '0x7f.1',
    ],
    UnusableAddress: [
      '0.0.0.0',
      '0.1.2.3',
      '127.0.0.2',
      '169.254.1.1',
      '224.0.0.1',
      '255.255.255.255',
      '::',
      '::1',
      'fe80::1',
      'ff02::1',
    ],
    InternalIP: ['10.0.0.1', '10.0.0.2', 'FD00::0001'],
    DeniedAddress: ['203.0.113.200'],
    AddressNotAllowed: ['192.0.2.1'],
  };
  const nodes = {
    ...at(A),
    other: {
      labels: { 'svccontroller.k3s.cattle.io/enablelb': null },
      internal: ['::ffff:10.0.0.1', '010.0.0.2', 'fd00::1'],
    },
  };
  const flags = { allowCidrs: '203.0.113.0/24, 10.0.0.0/8 fd00::/8', denyCidrs: '203.0.113.128/25' };
  for (const [reason, addresses] of Object.entries(cases)) {
    for (const address of addresses) {
      const patch = { ...extra(address), spec: { ipFamilyPolicy: 'PreferDualStack' } };
      const { value, reasons } = created(patch, { nodes, flags });
      const asksForDhcp = ['0.0.0.0', '::'].includes(address);
      t.strictSame([value, reasons], [A, asksForDhcp ? ['DhcpReplaced', reason] : [reason]], address);
    }
  }
  t.strictSame(created(extra('2001:db8::1')).reasons, ['OtherFamily']);
  t.strictSame(
    created({}, { flags: { defaultGateway: '2001:db8::1' } }).reasons,
    [],
    'a default gateway of the other family',
  );
});

t.test('which Nodes count', async (t) => {
  const excluded = (value) => ({
    labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': value },
  });
  const cases = [
    [excluded('true'), A],
    [excluded('False'), `${A},${B}`],
    [{ taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] }, A],
    [{ cordoned: true, notReadyFor: 86_400 }, `${A},${B}`],
  ];
  for (const [description, value] of cases)
    t.equal(created({}, { nodes: { ...at(A), b: { external: [B], ...description } } }).value, value);
  const narrowed = (text) => created(annotated({ 'nodevip.io/node-selector': text }));
  t.strictSame(narrowed('zone in (').reasons, ['NoAddress', 'InvalidNodeSelector']);
  t.equal(narrowed('constructor').value, undefined, 'an inherited property is no label');
  t.equal(narrowed(' \n').value, `${A},${B}`);
});

t.test('a hold', async (t) => {
  const stored = created(extra(X)).after;
  t.hasStrict(sweep(stored, { nodes: {} }), { reason: 'Held', value: `${X},${A},${B}`, isUntouched: true });
  t.equal(
    update(stored, extra(C), { nodes: {} }).value,
    `${A},${B},${C}`,
    "the Service's own addresses still follow it",
  );
  t.equal(ask({ service: loadBalancer('web'), stored, nodes: {} }).value, `${A},${B}`, 'through a replace');
  t.equal(sweep(stored, { nodes: {}, flags: { denyCidrs: B } }).value, `${X},${A}`, 'the guards still apply');
  t.equal(
    sweep(stored, { nodes: {}, flags: { denyCidrs: '0.0.0.0/0' } }).value,
    `${X},${A},${B}`,
    'but never empty it',
  );
  const { reason, value, reasons } = created(extra(X), { nodes: {} });
  t.strictSame([reason, value, reasons], ['Managed', X, []]);
  t.hasStrict(created(annotated({ [VALUE]: X }), { nodes: {} }), {
    reason: 'Held',
    value: X,
    isUntouched: true,
  });
  t.hasStrict(created(extra(X), { nodes: null }), { reason: 'NotSynced', isUntouched: true });
  t.strictSame(
    ask({ service: loadBalancer('web'), stored, nodes: null }).value,
    `${X},${A},${B}`,
    'restored before a sync',
  );
});

t.test('with no Node address, a forbidden value still does not get in', async (t) => {
  const [forbidden, nodes] = [annotated({ [VALUE]: '10.0.0.1' }), { a: { internal: ['10.0.0.1'] } }];
  t.hasStrict(created(forbidden, { nodes }), { reason: 'NoAddress', value: undefined });
  t.equal(update(loadBalancer('web', annotated({ [VALUE]: X })), forbidden, { nodes }).value, X);
  t.hasStrict(sweep(loadBalancer('web', forbidden), { nodes }), { reason: 'Held', isUntouched: true });
});

t.test('never backwards', async (t) => {
  const stored = created().after;
  const label = { metadata: { labels: { team: 'a' } } };
  t.equal(
    update(stored, label, { nodes: at(C), version: '11' }).edits.size,
    0,
    'other Nodes alone move nothing',
  );
  t.equal(
    update(stored, label, { nodes: at(C), version: '11', followsNodes: true }).value,
    C,
    'except with no sweeper',
  );
  t.equal(update(stored, extra(X), { nodes: at(C), version: '11' }).value, `${X},${C}`, 'a new input does');
  t.equal(
    update(stored, extra(X), { nodes: at(C), version: '9' }).value,
    `${X},${A},${B}`,
    'but not with older Nodes',
  );
  t.equal(
    update(stored, extra(A), { nodes: at(A, B), version: '11' }).edits.size,
    0,
    'same addresses, same record',
  );
  t.hasStrict(update(stored, annotated({ [VALUE]: X }), { nodes: at(C) }), {
    value: `${A},${B}`,
    reasons: ['ValueReplaced'],
  });
  t.equal(sweep(stored, { nodes: at(C), version: '9' }).isViewBehind, true);
  t.equal(sweep(stored, { nodes: at(C), version: '100' }).isViewBehind, false);
});

t.test('a new node selector under a view that is behind', async (t) => {
  const [stored, narrower] = [created().after, annotated({ 'nodevip.io/node-selector': '!gpu' })];
  const withGpu = { n1: { external: [B], labels: { gpu: 'yes' } } };
  t.equal(
    update(stored, narrower, { nodes: { ...at(C), ...withGpu }, version: '9' }).value,
    `${A},${B}`,
    'is left to the sweeper',
  );
  t.equal(
    update(stored, narrower, { nodes: { ...at(A), ...withGpu }, version: '9' }).value,
    A,
    'unless the two views agree',
  );
});

t.test('a hold of a value with no record does not keep the old gateway', async (t) => {
  const stored = loadBalancer('web', {
    metadata: { labels: { zlanip: X }, annotations: { [VALUE]: `${X},${A}` } },
  });
  t.equal(update(stored, { metadata: { labels: { zlanip: C } } }, { nodes: {} }).value, `${A},${C}`);
});

t.test('ownership', async (t) => {
  const stored = created().after;
  const nodes = at(A, B);
  t.strictSame(update(stored, OPT_OUT, { nodes }).after.metadata.annotations, {});
  t.strictSame(
    update(stored, merge(OPT_OUT, annotated({ [VALUE]: X })), { nodes }).after.metadata.annotations,
    { [VALUE]: X },
  );
  t.strictSame(
    ask({ service: merge(stored, OPT_OUT), nodes }).after.metadata.annotations,
    { [VALUE]: `${A},${B}` },
    'a copy on a create',
  );
  t.equal(
    sweep(merge(stored, { metadata: { name: 'copy', labels: null } }), { nodes }).value,
    `${A},${B}`,
    'a copy that was stored',
  );

  const moved = sweep(stored, { nodes: {}, flags: { annotationKey: 'example.com/ips' } });
  t.strictSame(
    [moved.value, moved.after.metadata.annotations[VALUE]],
    [`${A},${B}`, undefined],
    'a new key, during a hold',
  );

  const second = { nodes: at(C), flags: { name: 'second' } };
  t.hasStrict(sweep(stored, second), { reason: 'OwnedByAnotherInstall', isUntouched: true });
  t.equal(sweep(sweep(stored, { ...second, adopt: true }).after, { nodes }).reason, 'OwnedByAnotherInstall');
  t.equal(
    sweep(ask({ service: stored, ...second }).after, second).reason,
    'Managed',
    "another's record on a create",
  );
  const shared = sweep(stored, { nodes: at(C), flags: { name: 'second', annotationKey: 'example.com/ips' } });
  t.hasStrict(
    [shared.value, sweep(shared.after, { nodes })],
    [C, { reason: 'Managed', isUntouched: true }],
    'a key each',
  );
});

t.test('the stored form of a record, which later releases must read', async (t) => {
  const record =
    '{"v":1,"install":"nodevip-system/nodevip","service":"default/web","key":"kube-vip.io/loadbalancerIPs","sum":"167f21b32de3019c","own":"0","view":"10"}';
  const annotations = { 'nodevip.io/extra-ips': X, [VALUE]: `${X},${A},${B}`, [RECORD]: record };
  t.strictSame(created(extra(X)).after.metadata.annotations, annotations);
  t.equal(update(loadBalancer('web', annotated(annotations)), extra(null), { nodes: {} }).value, `${A},${B}`);
  for (const junk of [
    '',
    'null',
    '[]',
    '{"install":1}',
    record.replace('"own":"0"', '"own":"-,9-1,0-99999999999"'),
  ]) {
    t.equal(
      sweep(loadBalancer('web', annotated({ ...annotations, [RECORD]: junk })), { nodes: at(C) }).value,
      `${X},${C}`,
      junk,
    );
  }
});

t.test('left as it is', async (t) => {
  const paused = (text) => created(annotated({ 'nodevip.io/paused': text }));
  t.hasStrict(paused(' True\n'), { reason: 'Paused', isUntouched: true });
  t.hasStrict(paused('yes'), { reason: 'Managed', reasons: ['InvalidPause'] });
  const deleting = merge(created().after, {
    metadata: { deletionTimestamp: '2026-01-01T00:00:00Z', labels: null },
  });
  t.hasStrict(sweep(deleting, { nodes: at(C) }), { reason: 'Deleting', isUntouched: true });
  t.hasStrict(created({}, { flags: { watchNamespaces: 'a, b' } }), {
    reason: 'NamespaceNotWatched',
    isUntouched: true,
  });
});

t.test('an untidy list of the right addresses is tidied without a warning', async (t) => {
  t.strictSame(created(annotated({ [VALUE]: `${B}, ${A},` })).reasons, []);
  t.equal(created(annotated({ [VALUE]: `${B}, ${A},` })).value, `${A},${B}`);
  t.equal(created(annotated({ [VALUE]: `${B},${A}` })).value, `${B},${A}`);
});
