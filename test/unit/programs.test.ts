import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { UsageError } from '../../protocol/errors.ts';
import { findProgram } from '../../worker/programs.ts';
import { scratchFolder } from '../support/settings-home.ts';

/** Does what `micromamba create --prefix P ...` does, as far as `findProgram` can tell. */
const INSTALLER = `
  PATH=/usr/bin:/bin
  echo "$@" >> "$HOME/calls"
  while [ "$1" != --prefix ]; do shift; done
  mkdir -p "$2/bin" && touch "$2/bin/bwrap" && chmod +x "$2/bin/bwrap"`;

function machine(programs = {}) {
  const home = scratchFolder();
  const bin = join(home, 'bin');
  mkdirSync(bin);
  for (const [name, script] of Object.entries<string>(programs)) {
    writeFileSync(join(bin, name), `#!/bin/sh\n${script}`, { mode: 0o755 });
  }
  return { home, bin, cache: join(home, '.cache', 'longhaul'), env: { HOME: home, PATH: bin } };
}

test('a program on PATH is used, and nothing is installed', async () => {
  const { env, bin, cache } = machine({ bwrap: '', micromamba: INSTALLER });
  expect(await findProgram('bwrap', env)).toBe(join(bin, 'bwrap'));
  expect(existsSync(cache)).toBe(false);
});

test('a relative entry of PATH, a folder and a file that cannot be run are passed over', async () => {
  const [planted, folder, plain] = [machine({ bwrap: '' }), machine(), machine()];
  mkdirSync(join(folder.bin, 'bwrap'));
  writeFileSync(join(plain.bin, 'bwrap'), '');
  const PATH = [relative('.', planted.bin), folder.bin, plain.bin].join(':');
  await expect(findProgram('bwrap', { ...plain.env, PATH })).rejects.toThrow(/^bwrap is not on PATH\. .*bubblewrap/);
});

test('a missing program is installed from conda-forge once, and the user is told', async () => {
  const { env, home, cache } = machine({ micromamba: INSTALLER });
  const told: string[] = [];
  const find = () => findProgram('bwrap', env, (line) => told.push(line));
  const path = join(cache, 'bubblewrap', 'bin', 'bwrap');
  expect([await find(), await find()]).toEqual([path, path]);
  expect(told).toEqual([`Installing bwrap from conda-forge into ${cache}/bubblewrap`]);
  expect(readFileSync(join(home, 'calls'), 'utf8')).toMatch(/^create .* --channel conda-forge bubblewrap\n$/);
});

test('installs at the same moment leave one copy', async () => {
  const { env, cache } = machine({ conda: INSTALLER });
  const paths = await Promise.all([1, 2, 3].map(() => findProgram('bwrap', env)));
  expect(paths.filter((path) => existsSync(path))).toHaveLength(3);
  expect(readdirSync(cache).sort()).toEqual(['bubblewrap', expect.stringMatching(/^bubblewrap\./)]);
});

test('a cache that was half deleted is filled again', async () => {
  const { env } = machine({ micromamba: INSTALLER });
  rmSync(await findProgram('bwrap', env));
  expect(existsSync(await findProgram('bwrap', env))).toBe(true);
});

test('a failed install says why and what to do, and leaves nothing', async () => {
  const { env, cache } = machine({ micromamba: 'echo solving >&2; echo no such package >&2; exit 1' });
  const error = await findProgram('bwrap', env).catch((error) => error);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toMatch(/^bwrap is not on PATH; .* failed \(no such package\)\. Install the package .*$/);
  expect(readdirSync(cache)).toEqual([]);
});
