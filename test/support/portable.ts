import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import type { Thread } from '../../index.ts';
import { hostId } from '../../store/home.ts';
import type { Rig } from './rig.ts';
import { contentsOf } from './tool-calls.ts';
import { scratchFolder } from './settings-home.ts';

/** The environment of another machine: a home of its own, on the rig's store. */
export function otherHost(rig: Rig) {
  const home = scratchFolder();
  const LONGHAUL_STORE_URL = rig.env.LONGHAUL_STORE_URL ?? `sqlite:${join(rig.home, 'store.db')}`;
  return { home, id: hostId(home), env: { ...rig.env, LONGHAUL_HOME: home, LONGHAUL_STORE_URL } };
}

/** The files of the thread's latest snapshot. */
export async function filesOf(thread: Thread) {
  return contentsOf((await thread.pull({ folder: scratchFolder() })).folder);
}

/** Runs a shell script in a folder, with a git that reads none of this machine's settings. */
export function sh(cwd: string, script: string) {
  const who = { GIT_AUTHOR_NAME: 'A', GIT_AUTHOR_EMAIL: 'a@a', GIT_COMMITTER_NAME: 'A', GIT_COMMITTER_EMAIL: 'a@a' };
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1', ...who };
  return execFileSync('bash', ['-ec', script], { cwd, env, encoding: 'utf8', stdio: 'pipe' });
}
