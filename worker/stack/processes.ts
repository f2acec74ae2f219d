/** Tells whether a recorded process still runs, and ends it, without ever touching another that got its pid. */
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ProcessId } from '../../store/stack-record.ts';

const POLL_MS = 20;

/** Absent for a process that has ended, even if no one has reaped it. */
export function identify(pid: number): ProcessId | undefined {
  const started = process.platform === 'linux' ? startFromProc(pid) : startFromPs(pid);
  return started ? { pid, started } : undefined;
}

export function isAlive(id: ProcessId | undefined): id is ProcessId {
  return id !== undefined && identify(id.pid)?.started === id.started;
}

/** SIGTERM, and SIGKILL once `graceMs` have passed. Resolves when the process is gone, with whether it was there. */
export async function endProcess(id: ProcessId | undefined, graceMs: number): Promise<boolean> {
  if (!isAlive(id)) return false;
  signal(id, 'SIGTERM');
  signal(id, 'SIGCONT');
  const deadline = performance.now() + graceMs;
  while (isAlive(id)) {
    if (performance.now() >= deadline) signal(id, 'SIGKILL');
    await sleep(POLL_MS);
  }
  return true;
}

function signal({ pid }: ProcessId, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}

function startFromProc(pid: number): string | undefined {
  let stat: string;
  try {
    stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  } catch {
    return undefined;
  }
  // The fields are counted from the end of the program's name, which may hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [state, threads, ticksSinceBoot] = [fields[0], Number(fields[17]), fields[19]];
  // The first thread turns zombie while the others still hold the process's ports and locks.
  if (state === 'X' || (state === 'Z' && threads <= 1)) return undefined;
  return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}:${ticksSinceBoot}`;
}

function startFromPs(pid: number): string | undefined {
  const options = { encoding: 'utf8', env: { LC_ALL: 'C', TZ: 'UTC' } } as const;
  const { stdout } = spawnSync('/bin/ps', ['-o', 'state=', '-o', 'lstart=', '-p', String(pid)], options);
  return /^[^Z\s]\S*\s+(.+)$/.exec(stdout.trim())?.[1];
}
