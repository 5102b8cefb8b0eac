// Runs test files in one process, and prints only what fails. With no argument, it runs test/unit/.
// Under `tap`, each file costs over a second to start. Here one bundle is loaded once.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build, stop } from 'esbuild';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const testsIn = (path) =>
  path.endsWith('.js')
    ? [path]
    : readdirSync(path)
        .filter((name) => name.endsWith('.test.js'))
        .map((name) => join(path, name));
// Taken out before tap loads, or it would put them all in the name of each test's folder.
const named = process.argv.splice(2).map((path) => resolve(path));
const files = (named.length > 0 ? named : [join(ROOT, 'test/unit')]).flatMap(testsIn);
if (files.length > 1 && files.some((file) => file.startsWith(join(ROOT, 'test/api')))) {
  console.error(
    'A file of test/api needs a process of its own, for its hooks and its cluster. Use `npm test -- FILE...`.',
  );
  process.exit(2);
}

/** Tests find their fixtures from where their own file is. */
const ownUrls = {
  name: 'own-urls',
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replaceAll('import.meta.url', JSON.stringify(pathToFileURL(path))),
    })),
};

/** Of TAP: each `not ok` with its diagnostics, and the totals. */
function printFailures(input) {
  let indent;
  createInterface({ input }).on('line', (line) => {
    const failure = /^( *)not ok /.exec(line);
    if (failure) indent = `${failure[1]}  `;
    else if (line && !line.startsWith(indent)) indent = undefined;
    if (indent || /^(# (\{|time)|Bail out)/.test(line)) console.log(line);
    if (line === `${indent}...`) indent = undefined;
  });
}

const outfile = join(ROOT, `.tap/bundle-${process.pid}.js`);
const loaders = files.map((file) => `() => import(${JSON.stringify(file)})`);
await build({
  stdin: { contents: `export default [${loaders.join()}];`, resolveDir: ROOT },
  outfile,
  bundle: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  sourcemap: 'inline',
  sourcesContent: false,
  plugins: [ownUrls],
});
await stop();
process.setSourceMapsEnabled(true);
const bundle = await import(pathToFileURL(outfile)).finally(() => rmSync(outfile));

const { t } = await import('tap');
printFailures(t.pipe(new PassThrough()));
t.setTimeout(600_000);
for (const [index, load] of bundle.default.entries()) {
  const started = performance.now();
  await load();
  // Subtests run in order, so this one ends after all of the file's.
  await t.test('end of file', async () => {});
  console.log(`${relative(ROOT, files[index])} ${Math.round(performance.now() - started)} ms`);
}
process.on('exit', () => {
  if (!t.passing()) process.exitCode = 1;
});
