import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { embeddedPlace } from '../support/embedded.ts';
import { scratchFolder } from '../support/settings-home.ts';

const ROOT = join(import.meta.dirname, '../..');
const run = promisify(execFile);

/** Where SQLite has to be compiled, optimising it would take most of the test's time. */
const npm = (cwd: string, ...args: string[]) =>
  run('npm', args, { cwd, env: { ...process.env, NODE_ENV: undefined, CFLAGS: '-O0', CXXFLAGS: '-O0' } });

async function tarball() {
  const folder = scratchFolder();
  const { stdout } = await npm(ROOT, 'pack', '--ignore-scripts', '--pack-destination', folder);
  return join(folder, stdout.trim().split('\n').at(-1)!);
}

/** It gives the last commit, without the changes since. */
const gitUrl = async () => `git+${pathToFileURL(ROOT).href}`;

test.for([
  ['the packed tarball', tarball],
  ['a git+file URL', gitUrl],
] as const)('installed into an empty folder from %s, longhaul runs a job', async ([, source]) => {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'package.json'), '{}');
  await npm(folder, 'install', '--engine-strict', '--no-audit', '--no-fund', await source());
  const { env, workspace, model } = await embeddedPlace();
  const longhaul = (...args: string[]) =>
    run(join(folder, 'node_modules/.bin/longhaul'), args, { cwd: workspace, env });
  model.script((reply) => (reply.outputs.length ? reply.answer('Made.') : reply.exec('echo made > made.txt').finish()));

  expect((await longhaul('run', '--thread', 'job', 'Make a file')).stdout).toBe('Made.\n');
  expect(readFileSync(join(workspace, 'made.txt'), 'utf8')).toBe('made\n');

  // The help loads every command, and the trace reads files that the compiler does not write.
  expect((await longhaul('--help')).stdout).toContain('steer');
  expect(readFileSync((await longhaul('trace', 'job')).stdout.trim(), 'utf8')).toContain('made.txt');
  const program = `import * as longhaul from 'longhaul'; console.log(Object.keys(longhaul).join())`;
  const library = await run(process.execPath, ['--input-type=module', '--eval', program], { cwd: folder, env });
  expect(library.stdout).toBe('connect,createWorker,defineTool\n');
});
