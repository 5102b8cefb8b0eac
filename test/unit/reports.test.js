// What `explain` and `status` make of large and odd clusters.
import fc from 'fast-check';
import t from 'tap';
import { loadBalancer, node, NODE_LABEL, VALUE } from '../../dev/objects.js';
import { assess } from '../../src/diagnose/assess.ts';
import { explain } from '../../src/diagnose/explanation.ts';
import { labelChanges } from '../../src/diagnose/labelling.ts';
import { explainText } from '../../src/cli/output/explain-report.ts';
import { writeJson } from '../../src/cli/output/print.ts';
import { statusText } from '../../src/cli/output/status-report.ts';
import { Terminal } from '../../src/cli/output/terminal.ts';
import { DIRECT } from '../../src/cli/settings/direct.ts';
import { readSettings } from '../../src/cli/settings/setting.ts';
import { POLICY } from '../../src/cli/settings/tables.ts';
import { surveyNodes } from '../../src/diagnose/nodes.ts';
import { surveyServices } from '../../src/diagnose/status/services.ts';
import { checkCronJob } from '../../src/diagnose/status/workloads.ts';
import { surroundingsOf } from '../../src/diagnose/surroundings.ts';
import { WITH_COMMANDS } from '../../src/diagnose/finding.ts';
import { REASONS } from '../../src/model/reasons.ts';
import { slimNode } from '../../src/model/node.ts';
import { NodeView } from '../../src/addresses/node-view.ts';
import { matches, parseSelector } from '../../src/model/selector.ts';
import { kubeVipGuard } from '../../src/kube-vip/plan/guard.ts';
import { slimListed } from '../../src/diagnose/snapshot.ts';

const terminal = new Terminal({ columns: 80 });
const times = (length, make) => Array.from({ length }, (_, index) => make(index));

function snapshotOf(nodes, services, flags = {}) {
  const policy = readSettings(POLICY, { flags, env: {} });
  const view = new NodeView(
    nodes.map((raw) => slimNode(raw, policy)),
    policy,
    Date.now(),
    kubeVipGuard,
  );
  const direct = {
    policy: { ...policy, ...readSettings(DIRECT, { flags: {}, env: {} }) },
    deployment: 'absent',
  };
  return {
    policy,
    direct,
    hasAllServices: true,
    directNodes: new NodeView(view.nodes, policy, Date.now()),
    kubectl: 'kubectl',
    services: services.map((raw) => slimListed(raw, { policy, direct })),
    mode: {},
    evidence: { events: new Map(), underServiceLb: new Set(), liveLeases: new Map() },
    nodeMetadata: new Map(),
    cluster: { nodes: view, version: '1', families: ['IPv4'] },
  };
}

function statusOf(snapshot) {
  const [nodes, services] = [surveyNodes(snapshot), surveyServices(snapshot, [], () => true)];
  const findings = [...nodes.findings, ...services.findings];
  return {
    install: 'a/b',
    healthy: true,
    notices: [],
    checks: [],
    surroundings: surroundingsOf({ nodes: [], daemons: [], liveLeases: new Map() }),
    probe: 'nodevip probe',
    nodes: nodes.rows.map((row) => ({ ...row, network: 'OnInterface' })),
    services: services.rows,
    findings,
  };
}

function assertReadable(t, text, maxLines) {
  const lines = text.split('\n');
  t.ok(lines.length <= maxLines, `${lines.length} lines`);
  t.strictSame(
    lines.filter((line) => line.length > 80),
    [],
    'none is wider than 80 columns',
  );
}

t.test('5,000 Nodes fit on a screen or two, and the JSON has them all', async (t) => {
  const nodes = times(5000, (n) => {
    const external = [`198.18.${n >> 8}.${n & 255}`];
    const kinds = [
      { external },
      {},
      { external, internal: external },
      { external, labels: { [NODE_LABEL]: null } },
    ];
    return node(`worker-${n}`, kinds[n % 4]);
  });
  const snapshot = snapshotOf(nodes, [
    loadBalancer('web', { metadata: { labels: { zlanip: '203.0.113.9' } } }),
  ]);
  const [service] = snapshot.services;
  const services = explain(assess([{ service, stored: service }], snapshot), snapshot);
  t.equal(services[0].addresses.length, 1251);
  t.strictSame(
    services[0].leftOut.map(({ reason, items }) => `${reason} ${items.length}`),
    ['NoExternalIP 1250', 'InternalIP 1250', 'NodeNotSelected 1250'],
  );
  const text = explainText({ notices: [], services, nodes: [] }, terminal);
  assertReadable(t, text, 80);
  t.match(text, /203.0.113.9 +label zlanip/, "the Service's own address is in sight");
  t.match(text, '... and 1245 more');
  assertReadable(t, statusText(statusOf(snapshot), terminal), 80);
});

t.test('3,000 Services on one port give a finding each, not one for each pair', async (t) => {
  const clashing = { metadata: { annotations: { [VALUE]: '203.0.113.1' } }, spec: { ports: [{ port: 80 }] } };
  const services = times(3000, (n) => loadBalancer(`web-${n}`, clashing));
  const report = statusOf(snapshotOf([node('a', { external: ['203.0.113.1'] })], services));
  const amount = (wanted) => report.findings.filter(({ reason }) => reason === wanted).length;
  t.equal(amount('PortConflict'), 3000);
  assertReadable(t, statusText(report, terminal), 3000 + 90);
});

t.test('a held value with nothing usable in it is not passed off as left out', async (t) => {
  const service = loadBalancer('web', { metadata: { annotations: { [VALUE]: '192.168.1.4' } } });
  const { findings } = statusOf(snapshotOf([node('a', { internal: ['192.168.1.4'] })], [service]));
  t.ok(findings.some(({ message }) => message.endsWith('the value stays as it is: "192.168.1.4"')));
});

t.test('external-dns writes no status and holds no lease, so neither is a finding', async (t) => {
  const annotationKey = 'external-dns.kubernetes.io/target';
  const services = times(2, (n) =>
    loadBalancer(`web-${n}`, { metadata: { annotations: { [annotationKey]: '203.0.113.1' } } }),
  );
  const snapshot = snapshotOf([node('a', { external: ['203.0.113.1'] })], services, { annotationKey });
  t.strictSame(statusOf(snapshot).findings, []);
});

t.test('labels are found for every selector that some labels satisfy', async (t) => {
  const terms = [
    'a',
    '!a',
    'a=1',
    'a=true',
    'a!=true',
    'a in (1,x)',
    'a notin (x,1)',
    'a>3',
    'a<9',
    'b=x',
    '!b',
  ];
  const labels = fc.dictionary(fc.constantFrom('a', 'b'), fc.constantFrom('1', '5', 'x', 'true', ''));
  const property = fc.property(
    fc.subarray(terms, { maxLength: 3 }),
    labels,
    labels,
    (chosen, before, witness) => {
      const selector = parseSelector(chosen.join(','));
      const changes = labelChanges(selector, before);
      if (!changes) return !matches(selector, witness);
      const after = [...new Map([...Object.entries(before), ...changes])].filter(
        ([, value]) => value !== null,
      );
      return matches(selector, Object.fromEntries(after));
    },
  );
  t.doesNotThrow(() => fc.assert(property, { seed: 4, numRuns: 3000 }));
});

t.test('the CronJob', async (t) => {
  const now = Date.now();
  const ago = (minutes) => new Date(now - minutes * 60_000).toISOString();
  const cases = [
    [{ status: { lastScheduleTime: ago(4), lastSuccessfulTime: ago(3) } }, 'ok: last success 3m ago'],
    [
      { status: { lastScheduleTime: ago(1), lastSuccessfulTime: ago(16), active: [{}] } },
      'ok: last success 16m ago',
    ],
    [
      { status: { lastScheduleTime: ago(9), active: [{}] } },
      'problem: the run of 9m ago has not ended; none has succeeded',
    ],
    [
      { status: { lastScheduleTime: ago(2), lastSuccessfulTime: ago(4320) } },
      'problem: the run of 2m ago failed; last success 3d ago',
    ],
    [{ spec: { suspend: true } }, 'off: suspended'],
    [null, 'off: not installed'],
    [null, 'problem: not installed, and the pods run with --no-sweep', true],
  ];
  for (const [cronJob, expected, isOnlySweeper = false] of cases) {
    const { state, detail } = checkCronJob(cronJob, { name: 'nodevip-sweep' }, { isOnlySweeper, now });
    t.equal(`${state}: ${detail}`, expected);
  }
});

t.test('colour only on a terminal, and never with NO_COLOR', async (t) => {
  // styleText itself asks whether stdout is a terminal.
  t.intercept(process, 'env', { value: { FORCE_COLOR: '1' } });
  const screen = { isTTY: true, hasColors: () => true };
  t.equal(new Terminal(screen).paint('red', 'x'), '\u001b[31mx\u001b[39m');
  t.equal(new Terminal({}).paint('red', 'x'), 'x');
  process.env.NO_COLOR = '1';
  t.equal(new Terminal(screen).paint('red', 'x'), 'x');
});

t.test('the JSON reads back the same, and is plain ASCII', async (t) => {
  const report = { text: 'a\u009b\u202e😀\n', none: [], items: [{ list: [1, 2] }, null], nothing: null };
  let text = '';
  writeJson(report, { write: (piece) => (text += piece) });
  t.strictSame(JSON.parse(text), report);
  t.match(text, /^[\n -~]+$/);
});

t.test('a healthy private cluster of any size fits on a screen, and wide leaves nothing out', async (t) => {
  const addressOf = (n) => `192.168.113.${n + 1}`;
  const nodes = times(40, (n) => node(`n${n}`, { external: [addressOf(n)] }));
  const value = times(40, addressOf).join(',');
  const status = { loadBalancer: { ingress: times(40, (n) => ({ ip: addressOf(n) })) } };
  const services = times(60, (n) =>
    loadBalancer(`s${n}`, { metadata: { annotations: { [VALUE]: value } }, status }),
  );
  const names = [
    'webhook',
    'selectors',
    'certificate',
    'caBundle',
    'replicas',
    'leader',
    'settings',
    'cronjob',
  ];
  const report = {
    ...statusOf(snapshotOf(nodes, services)),
    checks: names.map((name) => ({ name, state: 'ok', detail: '' })),
  };
  t.strictSame(report.findings, []);
  assertReadable(t, statusText(report, terminal), 24);
  t.equal(statusText(report, new Terminal({}, true)).split(value).length - 1, 60);
});

t.test('no public Service, address or port is left out', async (t) => {
  const addresses = times(12, (n) => `203.0.113.${n + 1}`);
  const ports = times(6, (n) => ({ name: `p${n}`, port: 81 + n }));
  const annotations = { [VALUE]: ['10.0.0.1', ...addresses].join() };
  const services = times(40, (n) =>
    loadBalancer(`web-${n}`, { metadata: { annotations }, spec: n === 39 ? { ports } : {} }),
  );
  const text = statusText(statusOf(snapshotOf([], services)), terminal);
  t.equal(text.match(/^default +web-\d+ /gm).length, 40);
  t.match(text.replaceAll(/\s+/g, ' '), `${addresses.join(', ')} + 1 private`);
  t.equal(text.match(/as default\/web-0/g).length, 39, 'a long list is spelt out once');
  t.match(text.replaceAll(/\s+/g, ' '), ports.map(({ port }) => `${port}/TCP`).join(', '));
  assertReadable(t, text, 200);
});

t.test('a remedy that says to run a command comes with that command', async (t) => {
  const telling = Object.keys(REASONS).filter((reason) =>
    /\brun (nodevip|kubectl)/i.test(REASONS[reason].remedy ?? ''),
  );
  t.ok(telling.length > 0);
  t.strictSame(
    telling.filter((reason) => !WITH_COMMANDS.includes(reason)),
    [],
  );
});
