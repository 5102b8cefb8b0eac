// The reader behind `explain -f`.
import { join } from 'node:path';
import t from 'tap';
import { parseFile, readText, servicesAmong } from '../../src/diagnose/manifest/file.ts';

const yaml = (name = 'web', label = '"true"') => `apiVersion: v1
kind: Service
metadata:
  name: ${name}
  labels:
    enablezlan: ${label}
spec:
  type: LoadBalancer
  ports:
    - port: 80
`;
const object = (name = 'web') => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name, labels: { enablezlan: 'true' } },
  spec: { type: 'LoadBalancer', ports: [{ port: 80 }] },
});
const parse = (text) => servicesAmong([parseFile(text, 'in.yaml')], 'in.yaml');

t.test('every way to save the same Services gives the same Services', async (t) => {
  const both = [object('a'), object('b')];
  const documents = `${yaml('a')}---\n${yaml('b')}`;
  const forms = {
    documents,
    CRLF: documents.replaceAll('\n', '\r\n'),
    CR: documents.replaceAll('\n', '\r'),
    'a BOM': `\ufeff${documents}`,
    'helm template': `---\n# Source: empty.yaml\n---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {labels: {x: true}}\n---\n${documents}---\n`,
    'a Knative Service between': `${yaml('a')}---\napiVersion: serving.knative.dev/v1\nkind: Service\n---\n${yaml('b')}`,
    'a List': JSON.stringify({ apiVersion: 'v1', kind: 'List', items: both }),
    'JSON with tabs and a BOM': `\ufeff${JSON.stringify({ kind: 'List', items: both }, null, '\t')}`,
    'JSON objects one after another': both.map((item) => JSON.stringify(item, null, 2)).join('\n'),
    'a repeated label': documents.replace('labels:', 'labels:\n    enablezlan: "false"'),
    'a merge key': documents.replace('enablezlan: "true"', '<<: {enablezlan: "true"}'),
  };
  const folder = t.testdir(forms);
  for (const form of Object.keys(forms)) t.strictSame(parse(await readText(join(folder, form))), both, form);
  const { metadata, spec } = object();
  const list = { apiVersion: 'v1', kind: 'ServiceList', items: [{ metadata, spec }] };
  t.strictSame(parse(JSON.stringify(list)), [{ metadata, spec }], 'a ServiceList, whose items have no kind');
});

t.test(
  'a label that kubectl does not read as text is named, with its line and its own spelling',
  async (t) => {
    const kinds = {
      boolean: ['true', 'yes', 'On', 'n'],
      number: ['1', '1.10', '0x1F', '010', '1e3', '1_000'],
    };
    for (const [kind, spellings] of Object.entries(kinds)) {
      for (const written of spellings) {
        const message = `in.yaml:6: metadata.labels.enablezlan is the ${kind} ${written}, not text, so the Service would be refused. Put it in quotes: "${written}"`;
        t.throws(() => parse(yaml('web', written)), { message }, written);
      }
    }
  },
);

t.test('what kubectl reads as text stays text', async (t) => {
  for (const written of ['10.0.0.1', '2024-01-31', 'e5', 'tRUE', '2001:0:0:0:0:0:0:1']) {
    const [{ metadata }] = parse(yaml('web', written).replace('labels', 'annotations'));
    t.equal(metadata.annotations.enablezlan, written);
  }
});

t.test('a mistake gives the file, the line and the cause', async (t) => {
  const mistakes = [
    [`${yaml()}---\n${yaml().replace('  type', '\ttype')}`, /^in.yaml:19: invalid YAML or JSON: Tabs/],
    ['{\n  "kind": "Service"\n  "apiVersion": "v1"\n}', /^in.yaml:3: invalid YAML or JSON/],
    [yaml().replace('kind: ', 'kind:\u00a0'), /^in.yaml:2: .*non-breaking spaces/],
    [`\`\`\`yaml\n${yaml()}\`\`\`\n`, /Remove the ``` lines/],
    [yaml().replace('80', '"80"'), /^in.yaml:10: spec.ports.0.port must be a number/],
    [yaml().replace('LoadBalancer', 'loadbalancer'), /^in.yaml:8: spec.type is "loadbalancer", and must be/],
    [yaml().replace('Service', 'service'), /^in.yaml:2: the kind is "service"/],
    [yaml('..'), /^in.yaml:4: metadata.name is "..", and must be/],
    [yaml('""'), /^in.yaml:4: metadata.name is missing/],
    [yaml('web', '"2001:db8::1"'), /^in.yaml:6: metadata.labels.enablezlan is "2001:db8::1", and must be/],
    [yaml('"a\\e[2J"'), /^in.yaml:4: metadata.name is "a\\u001b\[2J"/],
    ['apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: [1]\n', /^in.yaml:4: spec must be a map/],
    ['Error: chart not found\n', /^in.yaml:1: this is not a Kubernetes object/],
    ['# nothing\n---\n', /^There is no Service in in.yaml: it is empty/],
    ['apiVersion: v1\nkind: Pod\n', /it has only "Pod"/],
    [Buffer.from(`\ufeff${yaml()}`, 'utf16le').toString(), /is not UTF-8 text/],
    [`${yaml('a', 'true')}---\n${yaml('b', 'no')}`, /^in.yaml:6: .*\nin.yaml:17: /],
  ];
  for (const [text, message] of mistakes) t.throws(() => parse(text), { message }, String(message));
});

t.test('a Helm template gets one line, and braces in a sound file are text', async (t) => {
  const message = /^in.yaml looks like a Helm template. Render it first: helm template [^\n]*$/;
  const templates = [
    yaml('{{ .Release.Name }}'),
    yaml('{{ include "x.name" . }}-lb'),
    `{{- if .Values.on }}\n${yaml()}{{- end }}\n`,
  ];
  for (const text of templates) t.throws(() => parse(text), { message }, text.slice(0, 70));
  const rules = 'apiVersion: v1\nkind: ConfigMap\ndata:\n  rule: |\n    {{ $labels.job }}\n---\n';
  t.strictSame(parse(rules + yaml()), [object()]);
  t.throws(() => parse(rules + yaml('web', 'true')), { message: /boolean true/ });
});

t.test('a small file cannot expand without end', async (t) => {
  const levels = Array.from({ length: 12 }, (_, n) => `l${n + 1}: &l${n + 1} [${`*l${n},`.repeat(9)}]`);
  t.throws(() => parse(`${yaml()}l0: &l0 x\n${levels.join('\n')}`), { message: /^in.yaml:1: .*alias count/ });
  t.throws(() => parse(`${yaml()}x: [${'&a 1, *a,'.repeat(1001)}]`), { message: /more than 1000 aliases/ });
  t.throws(() => parse('&all {kind: List, items: [*all]}'), { message: /^in.yaml:1: cannot read/ });
  t.throws(() => parse('['.repeat(20_000)), { message: /^in.yaml:1: / });
});
