/** A network namespace with only loopback, and the user namespace that owns it. A process that does nothing holds both. */
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { UsageError } from '../../../protocol/errors.ts';
import { identify, type ProcessId } from '../../commands/processes.ts';

export interface Namespace {
  holder: ProcessId;
  close(): void;
}

/** Whoever enters is root there, and can set the network up. A command cannot: its sandbox is a user namespace further in. */
const OPTIONS = '--unshare-user --unshare-net --uid 0 --gid 0 --dev-bind / /'.split(' ');
const PACKAGES = { nsenter: 'util-linux', prlimit: 'util-linux', ip: 'iproute2' };

/** The holder ends with its stdin, and so with this process, however that dies. */
export async function openNamespace(bwrap: string): Promise<Namespace> {
  const child = spawn(bwrap, [...OPTIONS, '/bin/sh', '-c', 'echo $$; read _'], { cwd: '/', env: {} });
  const pid = await Promise.race([once(child.stdout, 'data'), failureOf(child)]);
  // Each is a socket, and the plan of every command's sandbox reads the list of the machine's sockets.
  for (const stream of [child.stdout, child.stderr]) stream.destroy();
  return { holder: identify(Number(String(pid))), close: () => child.stdin.destroy() };
}

/** Rejects, with its last words, once the process has ended. */
export async function failureOf(child: ChildProcessWithoutNullStreams): Promise<never> {
  let said = '';
  child.stderr.on('data', (chunk: Buffer) => (said = (said + String(chunk)).slice(-1000)));
  await once(child, 'close');
  throw new Error(said.trim().split('\n').slice(-2).join(': ') || `${child.spawnfile} ended`);
}

/** The program and arguments that run `argv` in the holder's namespaces, as the same process. */
export function entering({ pid }: ProcessId, ...argv: string[]): [string, string[]] {
  return [systemProgram('nsenter'), ['-t', String(pid), '-U', '-n', '--preserve-credentials', '--', ...argv]];
}

/** Never from a command's own PATH, which may lead into the workspace. */
export function systemProgram(name: keyof typeof PACKAGES): string {
  const folders = ['/usr/bin', '/bin', '/usr/sbin', '/sbin', ...(process.env.PATH ?? '').split(delimiter)];
  const path = folders.map((folder) => join(folder, name)).find((each) => isAbsolute(each) && existsSync(each));
  if (!path) throw new UsageError(`${name} is not on PATH. Install the package "${PACKAGES[name]}".`);
  return path;
}
