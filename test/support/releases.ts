/** What each release wrote, under `test/fixtures/releases/VERSION/`. `npm run fixtures` records this version's. */
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';

const FOLDER = join(import.meta.dirname, '../fixtures/releases');

type Name = 'histories.json' | 'store.db' | 'temporal.db' | 'setting.json';

export const VERSION: string = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')).version;

/** What the jobs in flight were recorded with, beside the two databases. */
export interface Setting {
  workspace: string;
  taskQueue: string;
  host: string;
}

export function releases() {
  return readdirSync(FOLDER);
}

export function readFixture(version: string, name: Name) {
  return gunzipSync(readFileSync(join(FOLDER, version, `${name}.gz`)));
}

export function writeFixture(name: Name, content: string | Buffer) {
  mkdirSync(join(FOLDER, VERSION), { recursive: true });
  writeFileSync(join(FOLDER, VERSION, `${name}.gz`), gzipSync(content, { level: 9 }));
}
