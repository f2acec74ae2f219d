import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const ROOT = join(import.meta.dirname, '../..');
/** A test file in backticks, by name or by path, and then perhaps a colon and the names of its tests in double quotes. */
const CITATION = /`([\w./-]+\.test\.ts)`(?::((?:(?:,|;|,? and)? ?"[^"]+")+))?/g;
/** The first argument of `test()`, `it()` or `describe()`, also after `.each([...])` and the like. */
const TITLE = /(?:\b(?:test|it|describe)(?:\.\w+)*|\))\(\s*(['"`])((?:\\.|(?!\1).)+)\1\s*,/g;
const PLACEHOLDER = /%[sdijo]|\$\{[^}]*\}|\$[\w.]+/;

const filesUnder = (folder, suffix) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith(suffix))
    .map((path) => `${folder}/${path}`);
const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const testFiles = filesUnder('test', '.test.ts');

function hasTest(file, name) {
  return [...read(file).matchAll(TITLE)].some(([, , title]) => {
    const parts = title.replace(/\\(.)/g, '$1').split(PLACEHOLDER);
    const pattern = parts.map((part) => part.replace(/[^\w ]/g, '\\$&')).join('.+');
    // A title that is nothing but placeholders would vouch for any name.
    return /\w/.test(parts.join('')) && new RegExp(`^${pattern}$`).test(name);
  });
}

function brokenCitations(page) {
  return [...page.replace(/\s+/g, ' ').matchAll(CITATION)].flatMap(([, cited, names = '']) => {
    const files = testFiles.filter((file) => `/${file}`.endsWith(`/${cited}`));
    if (files.length === 0) return cited;
    return [...names.matchAll(/"([^"]+)"/g)]
      .filter(([, name]) => !files.some((file) => hasTest(file, name)))
      .map(([quoted]) => `${cited}: ${quoted}`);
  });
}

test('every test that the docs cite exists', () => {
  const broken = filesUnder('docs', '.md').flatMap((page) => brokenCitations(read(page)).map((it) => `${page}: ${it}`));
  expect(broken).toEqual([]);
});

test('a citation of a missing file or a missing test is found', () => {
  const page = [
    '`docs-citations.test.ts`: "every test that the docs\ncite exists", "every test"',
    '| `test/unit/absent.test.ts`: "anything" | `test/unit/docs-citations.test.ts` |',
  ].join('\n');
  expect(brokenCitations(page)).toEqual(['docs-citations.test.ts: "every test"', 'test/unit/absent.test.ts']);
});
