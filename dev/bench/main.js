// npm run bench -- [scenario...] [--quick] [--executable FILE] [--json] [--write]. docs/performance.md gives the method.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { EXECUTABLE } from '../install.js';
import { kubernetesVersion } from '../tools.js';
import { markdownTable } from './figures.js';
import { SCENARIOS } from './scenarios.js';

const PAGE = new URL('../../docs/performance.md', import.meta.url);

function refuse(message) {
  console.error(message);
  process.exit(2);
}

/** Replaces what stands between `<!-- name -->` and `<!-- end -->`. */
function writeToPage(name, text) {
  const [page, section] = [
    readFileSync(PAGE, 'utf8'),
    new RegExp(`(?<=<!-- ${name} -->).*?(?=<!-- end -->)`, 's'),
  ];
  if (!section.test(page)) refuse(`docs/performance.md has no <!-- ${name} --> to put this under:\n${text}`);
  writeFileSync(
    PAGE,
    page.replace(section, () => `\n${text}\n`),
  );
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    quick: { type: 'boolean', default: false },
    executable: { type: 'string' },
    json: { type: 'boolean' },
    write: { type: 'boolean' },
  },
});
const names = positionals.length > 0 ? positionals : Object.keys(SCENARIOS);
if (!names.every((name) => Object.hasOwn(SCENARIOS, name)))
  refuse(`The scenarios are ${Object.keys(SCENARIOS).join(', ')}.`);
if (values.write && (values.quick || values.executable))
  refuse('--write is for full runs of this build, so it takes neither --quick nor --executable.');
if (process.platform !== 'linux') refuse('The benchmark reads /proc, so it needs Linux.');
if (spawnSync('wrk').error) refuse('The benchmark needs wrk. On Debian: apt-get install wrk');
if (spawnSync('go', ['version']).error)
  refuse('The benchmark needs Go, to build the webhook that it compares with.');
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const options = { isQuick: values.quick, executable: resolve(values.executable ?? EXECUTABLE) };
const machine = `${cpus().length} cores of ${cpus()[0].model}, Node ${process.versions.node}, Kubernetes ${kubernetesVersion}`;
const scenarios = {};
if (!values.json) console.log(machine);
for (const name of names) {
  console.error(`Running ${name}`);
  scenarios[name] = await SCENARIOS[name](options);
  if (!values.json) console.log(`\n${markdownTable(scenarios[name])}\n`);
  if (values.write) writeToPage(name, markdownTable(scenarios[name].filter(({ isAside }) => !isAside)));
}
if (values.json) console.log(JSON.stringify({ machine, scenarios }, null, 2));
const figures = Object.values(scenarios).flat();
process.exitCode = figures.some(({ isMet }) => isMet === false) ? 1 : 0;
