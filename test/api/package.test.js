// As a user gets it: installed outside the checkout, and the demo.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import t from 'tap';
import { kubeconfigFor } from '../../dev/install.js';
import { run } from '../../dev/processes.js';
import { startCluster } from '../support/cluster.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
// npm keeps the user's registry settings, but not what the `npm test` around it has set.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(?!config_(registry|cafile))|NODE_OPTIONS$|TAP|GIT_)/.test(name),
  ),
);
const inFolder =
  (cwd) =>
  async (command, ...args) =>
    (await promisify(execFile)(command, args, { cwd, env })).stdout;

const cluster = await startCluster(t);
await cluster.setNodes({ a: { external: ['203.0.113.1'] } });

// A copy, because packing builds anew while other suites are running dist/.
const source = join(cluster.folder, 'source');
const inSource = inFolder(source);
const files = await inFolder(ROOT)('git', 'ls-files', '--cached', '--others', '--exclude-standard', '-z');
for (const file of files.split('\0').filter(Boolean)) cpSync(join(ROOT, file), join(source, file));
await inSource('git', 'init', '--quiet');
await inSource('git', 'add', '.');
await inSource(
  'git',
  '-c',
  'user.name=test',
  '-c',
  'user.email=test@example.com',
  '-c',
  'commit.gpgsign=false',
  'commit',
  '--quiet',
  '--message=test',
);

const sources = {
  tarball: async () => join(source, (await inSource('npm', 'pack', '--silent')).trim().split('\n').at(-1)),
  git: async () => `git+${pathToFileURL(source).href}`,
};
for (const [name, locate] of Object.entries(sources)) {
  await t.test(`installed from a ${name}, it sweeps`, async (t) => {
    const prefix = join(cluster.folder, name);
    mkdirSync(prefix);
    await inFolder(prefix)(
      'npm',
      'install',
      '--global',
      `--prefix=${prefix}`,
      '--prefer-offline',
      '--no-audit',
      await locate(),
    );
    await cluster.create(name);
    const result = await run(join(prefix, 'bin/nodevip'), ['sweep'], {
      env: { KUBECONFIG: await kubeconfigFor(cluster) },
      cwd: prefix,
    });
    t.hasStrict(result, { code: 0, stderr: '' });
    t.equal(await cluster.value(name), '203.0.113.1');
  });
}

await t.test('the demo runs to its end', async (t) => {
  t.match(
    await inFolder(ROOT)(process.execPath, 'dev/demo.js'),
    /203\.0\.113\.1,203\.0\.113\.2\n[^]*203\.0\.113\.1,203\.0\.113\.99\n[^]*<none>\n[^]*BECOMES PUBLIC[^]*blog .*PortConflict\nrogue .*Port\w*\n[^]*blog .*Published\n\nDone/,
  );
});
