// What needs no real registry. test/cluster makes a whole release.
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'tap';
import { parse } from 'yaml';
import { run } from '../../dev/processes.js';
import { librariesOf, licenseNotices } from '../../dev/release/libraries.js';
import { isPublished } from '../../dev/release/packages.js';
import { ROOT } from '../../dev/release/programs.js';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');

test('every bundled library has the text of its licence, and is in the SBOM', async (t) => {
  const entries = read('dist/LICENSES.txt').split(/\n---\n\n(?=\S+ \d\S* \()/);
  const grant = /permission|redistribution|licensed under|apache license/i;
  t.strictSame(
    entries.filter((entry) => !grant.test(entry.slice(entry.indexOf('\n')))),
    [],
  );
  t.strictSame(
    JSON.parse(read('dist/sbom.cdx.json')).components.map(({ name, version }) => `${name} ${version}`),
    entries.map((entry) => entry.split(' ', 2).join(' ')),
  );
});

test('a library without a licence file gets the MIT text if it says MIT, or else fails the build', async (t) => {
  const folder = t.testdir({
    node_modules: {
      free: { 'package.json': JSON.stringify({ name: 'free', license: 'MIT', author: 'Its authors' }) },
      other: { 'package.json': JSON.stringify({ name: 'other', license: 'ISC', author: 'Its authors' }) },
    },
  });
  const notices = (name) => licenseNotices(librariesOf([`${folder}/node_modules/${name}/index.js`]));
  t.match(notices('free'), /Copyright \(c\) Its authors\n\nPermission is hereby granted/);
  t.throws(() => notices('other'), /other ships no text of its licence \(ISC\)/);
});

test('a mistake is refused before anything is built', async (t) => {
  const registry = '--registry=127.0.0.1:1/owner';
  for (const [args, stderr] of [
    [[], /--registry/],
    [['--registry=http://127.0.0.1:1/owner'], /takes a host and a path/],
    [[registry, '--tag=v99.0.0'], /The tag is v99.0.0, but package.json has/],
    [[registry, `--out=${t.testdir({ 'notes.txt': 'mine' })}`], /is not empty/],
  ]) {
    const result = await run(process.execPath, [join(ROOT, 'dev/release/main.js'), ...args]);
    t.match(result, { code: 1, stderr });
  }
});

test('a registry that fails is not taken to lack the version', async (t) => {
  async function askOneThatSays(status, code) {
    const server = createServer((_request, response) =>
      response.writeHead(status).end(JSON.stringify({ errors: [{ code }] })),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return isPublished(`127.0.0.1:${server.address().port}/owner`).finally(() => server.close());
  }
  t.equal(await askOneThatSays(404, 'NAME_UNKNOWN'), false);
  t.equal(await askOneThatSays(403, 'DENIED'), false);
  await t.rejects(askOneThatSays(405, 'UNSUPPORTED'), /Could not ask 127.0.0.1.* 405/);
});

test('the workflows pin each action to a commit, and give rights to jobs only', async (t) => {
  for (const file of readdirSync(join(ROOT, '.github/workflows'))) {
    const { permissions, jobs } = parse(read(`.github/workflows/${file}`));
    t.strictSame(permissions, {}, file);
    for (const { uses } of Object.values(jobs).flatMap(({ steps = [] }) => steps)) {
      if (uses) t.match(uses, /@[0-9a-f]{40}$/);
    }
  }
});
