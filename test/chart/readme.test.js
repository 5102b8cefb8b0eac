// The README's Helm commands, as a shell reads them.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { parseAllDocuments } from 'yaml';
import { mustRun } from '../../dev/processes.js';
import { tool } from '../../dev/tools.js';

process.chdir(fileURLToPath(new URL('../..', import.meta.url)));

async function workloadsOf(command) {
  const script = command.replace('helm install', '"$0" template');
  const { stdout } = await mustRun('sh', ['-c', script, await tool('helm')]);
  return parseAllDocuments(stdout)
    .filter((document) => ['Deployment', 'DaemonSet'].includes(document.get('kind')))
    .map((document) => document.getIn(['metadata', 'name']))
    .sort((a, b) => a.localeCompare(b));
}

t.test('each network gets what it needs, and no more', async (t) => {
  const commands = readFileSync('README.md', 'utf8').match(/^helm install(.*\\\n)*.*/gm);
  t.strictSame(await Promise.all(commands.map(workloadsOf)), [
    ['nodevip-agent', 'nodevip-direct'],
    ['nodevip-agent', 'nodevip-direct'],
    ['nodevip', 'nodevip-agent'],
  ]);
});
