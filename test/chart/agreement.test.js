// The chart repeats names and defaults of the program. A slip in one would be silent in a cluster.
import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { test } from 'tap';
import { COMMANDS } from '../../src/cli/commands/index.ts';
import { readSettings, variableOf } from '../../src/cli/settings/setting.ts';
import { REASONS } from '../../src/model/reasons.ts';
import { METRICS } from '../../src/runtime/metrics.ts';
import { MONITORING, render } from '../support/chart.js';

const on = { enabled: true };
const { objects, all, settings } = await render({
  agent: on,
  direct: on,
  ciliumEgress: on,
  tailscale: on,
  allocator: { ...on, apiUrl: 'https://ipam.example.com' },
  metrics: MONITORING,
});

const tableOf = async (command) => (await COMMANDS[command].load()).command.settings;
const variablesOf = (table) => Object.entries(table).map(([key, setting]) => variableOf(key, setting));
const containers = objects.flatMap(({ spec }) => spec?.template?.spec.containers ?? []);

test('each variable that the chart sets is read', async (t) => {
  const read = new Set();
  for (const { args, env = [] } of containers) {
    const known = variablesOf(await tableOf(args[0]));
    const unknown = env.filter(({ name }) => !known.includes(name));
    t.strictSame(unknown, [], args[0]);
    for (const name of known) read.add(name);
  }
  t.equal(containers.length, 6);
  t.strictSame(
    Object.keys(settings).filter((name) => !read.has(name)),
    [],
    'the ConfigMap',
  );
});

test("the chart's default settings are those of serve, but that it brings the agent", async (t) => {
  const table = await tableOf('serve');
  const [given, own] = [(await render()).settings, {}].map((env) => readSettings(table, { flags: {}, env }));
  t.strictSame(
    Object.keys(table).filter((key) => !isDeepStrictEqual(given[key], own[key])),
    ['requireAgent'],
  );
});

test('the alerts name metrics and reasons that exist, and the reference has every alert', async (t) => {
  const rules = all('PrometheusRule')[0].spec.groups.flatMap((group) => group.rules);
  const expressions = rules.map(({ expr }) => expr).join();
  const named = (pattern) => [...new Set(expressions.match(pattern).flatMap((text) => text.split('|')))];
  t.strictSame(
    named(/(?<=nodevip_)\w+?(?=(_bucket)?\{)/g).filter((name) => !METRICS[name]),
    [],
  );
  t.strictSame(
    named(/(?<=reason[=!]~?")[^"]+/g).filter((name) => !REASONS[name]),
    [],
  );
  const reference = readFileSync(new URL('../../docs/chart.md', import.meta.url), 'utf8');
  t.strictSame(new Set(reference.match(/(?<=^\| `)Nodevip\w+/gm)), new Set(rules.map(({ alert }) => alert)));
});
