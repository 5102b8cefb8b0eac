// The reference says what the code does.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { REFERENCE_PAGES, withCurrentTables } from '../../dev/render-reference.js';
import { SPELLING, SPELLING_FILE } from '../../dev/render-spelling.js';
import { COMMANDS } from '../../src/cli/commands/index.ts';
import { flagOf, variableOf } from '../../src/cli/settings/setting.ts';
import { REASONS } from '../../src/model/reasons.ts';

process.chdir(fileURLToPath(new URL('../..', import.meta.url)));
const read = (path) => readFileSync(path, 'utf8');
const filesIn = (folder, ending) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));
const pages = ['README.md', ...filesIn('docs', '.md')];

t.test('the tables are current: if not, `npm run reference`', async (t) => {
  for (const path of REFERENCE_PAGES) t.equal(read(path), withCurrentTables(read(path)), path);
  t.strictSame(
    Object.keys(REASONS).filter((reason) => !read('docs/reasons.md').includes(`\`${reason}\``)),
    [],
  );
});

t.test("the chart's spelling rules are the source's: if not, `npm run manifests`", async (t) => {
  t.strictSame(JSON.parse(read(SPELLING_FILE)), SPELLING);
});

t.test('every flag and variable of every command is documented', async (t) => {
  for (const [name, { load }] of Object.entries(COMMANDS)) {
    const text = ['docs/settings.md', `docs/${name}.md`].filter(existsSync).map(read).join();
    const names = Object.entries((await load()).command.settings).flatMap(([key, setting]) => [
      flagOf(key),
      variableOf(key, setting),
    ]);
    t.strictSame(
      names.filter((word) => !text.includes(`\`${word}\``)),
      [],
      name,
    );
  }
});

t.test('docs/annotations.md has the names under nodevip.io/ that the code has, and no others', async (t) => {
  const namesIn = (text) => new Set(text.match(/(?<![.\w])nodevip\.io\/[A-Za-z][-A-Za-z]*[a-z]/g));
  const source = filesIn('src', '.ts').map(read).join().replaceAll('${OUR_PREFIX}', 'nodevip.io/');
  t.strictSame(namesIn(read('docs/annotations.md').replaceAll(/owner-\w+/g, 'owner')), namesIn(source));
});

/** As GitHub makes them from headings. */
const anchorsOf = (page) =>
  [
    ...read(page)
      .replaceAll(/```[^]*?```/g, '')
      .matchAll(/^#+ (.*)/gm),
  ].map(([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^-\w ]/g, '')
      .replaceAll(' ', '-'),
  );

function leadsSomewhere(page, link) {
  const [file, anchor] = link.split('#');
  const target = file ? join(dirname(page), file) : page;
  return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor));
}

t.test('links lead somewhere, and the README leads to every page', async (t) => {
  for (const page of [...pages, 'CHANGELOG.md']) {
    const links = read(page).match(/(?<=\]\()(?!https?:)[^)]+/g) ?? [];
    t.strictSame(
      links.filter((link) => !leadsSomewhere(page, link)),
      [],
      page,
    );
  }
  t.strictSame(
    pages.slice(1).filter((page) => !read('README.md').includes(`(${page})`)),
    [],
  );
});

t.test('the tests that docs/faults.md names exist', async (t) => {
  const named = [...read('docs/faults.md').matchAll(/`([\w-]+)`: "([^"]+)"/g)];
  t.ok(named.length > 20);
  t.strictSame(
    named.filter(([, file, title]) => !read(`test/api/${file}.test.js`).includes(title)).map(([all]) => all),
    [],
  );
});

t.test('no reason is defined twice, where the later would replace the earlier', async (t) => {
  const names = filesIn('src/model/reasons', '.ts').flatMap((path) =>
    read(path).match(/(?<=^ {2})[A-Z]\w+(?=: )/gm),
  );
  t.equal(names.length, Object.keys(REASONS).length);
});
