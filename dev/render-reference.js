// The reference tables of docs/, from the code. Run as a program, it rewrites them between their markers.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { COMMANDS } from '../src/cli/commands/index.ts';
import { DIRECT } from '../src/cli/settings/direct.ts';
import { flagOf, variableOf } from '../src/cli/settings/setting.ts';
import { CONNECTION, POLICY } from '../src/cli/settings/tables.ts';
import {
  ALLOCATOR_REASONS,
  CLASS_REASONS,
  EGRESS_REASONS,
  TAILSCALE_REASONS,
} from '../src/model/reasons/addons.ts';
import { ADDRESS_REASONS, NODE_REASONS } from '../src/model/reasons/addresses.ts';
import { NOTICES, OUTCOMES } from '../src/model/reasons/annotation.ts';
import { DIRECT_ADDRESS_REASONS, DIRECT_REASONS } from '../src/model/reasons/direct.ts';
import { MISTAKES } from '../src/model/reasons/mistakes.ts';
import { OBSERVATIONS } from '../src/model/reasons/observations.ts';
import { PROBE_CAUSES, PROBE_LIMITS } from '../src/model/reasons/probe.ts';
import { ANNOUNCEMENT_PROBLEMS } from '../src/model/reasons/announcements.ts';
import { METRICS } from '../src/runtime/metrics.ts';

const code = (text) => (text ? `\`${text}\`` : '');
const table = (head, rows) =>
  [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

const settings = (entries) =>
  table(
    ['Flag', 'Variable', 'Default', 'Meaning'],
    entries.map(([key, setting]) => [
      [setting.short, flagOf(key)].filter(Boolean).map(code).join(', '),
      code(variableOf(key, setting)),
      code(setting.default) || (setting.kind.placeholder ? '' : 'off'),
      setting.help,
    ]),
  );
const reasons = (catalogue) =>
  table(
    ['Reason', 'Meaning', 'Remedy'],
    Object.entries(catalogue).map(([reason, { meaning, remedy = '' }]) => [code(reason), meaning, remedy]),
  );

const TABLES = {
  policy: settings(Object.entries(POLICY)),
  connection: settings(Object.entries(CONNECTION)),
  outcomes: reasons(OUTCOMES),
  nodes: reasons(NODE_REASONS),
  addresses: reasons(ADDRESS_REASONS),
  misses: reasons(ANNOUNCEMENT_PROBLEMS),
  notices: reasons(NOTICES),
  mistakes: reasons(MISTAKES),
  observations: reasons(OBSERVATIONS),
  'probe-causes': reasons(PROBE_CAUSES),
  'probe-limits': reasons(PROBE_LIMITS),
  'direct-reasons': reasons({ ...DIRECT_REASONS, ...DIRECT_ADDRESS_REASONS }),
  'tailscale-reasons': reasons({ ...TAILSCALE_REASONS, ...CLASS_REASONS }),
  'allocator-reasons': reasons(ALLOCATOR_REASONS),
  'egress-reasons': reasons(EGRESS_REASONS),
  metrics: table(
    ['Metric', 'Type', 'Label', 'Meaning'],
    Object.entries(METRICS).map(([name, { type, label, help }]) => [
      code(`nodevip_${name}`),
      type,
      code(label),
      help,
    ]),
  ),
};
for (const [name, { load }] of Object.entries(COMMANDS)) {
  const own = Object.entries((await load()).command.settings).filter(
    ([key]) =>
      !(key in POLICY || key in CONNECTION || (key in DIRECT && ['explain', 'status'].includes(name))),
  );
  TABLES[name] = settings(own);
}

const DOCS = fileURLToPath(new URL('../docs/', import.meta.url));
export const REFERENCE_PAGES = readdirSync(DOCS)
  .filter((name) => name.endsWith('.md'))
  .map((name) => DOCS + name);

export function withCurrentTables(page) {
  return page.replaceAll(
    /(<!-- table: (\S+) -->\n)[^]*?(<!-- end -->)/g,
    (_, open, name, close) => `${open}\n${TABLES[name]}\n\n${close}`,
  );
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const path of REFERENCE_PAGES) writeFileSync(path, withCurrentTables(readFileSync(path, 'utf8')));
}
