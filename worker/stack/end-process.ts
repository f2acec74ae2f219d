import { setTimeout as sleep } from 'node:timers/promises';
import { isAlive, type ProcessId, signal } from '../../activities/commands/processes.ts';

const POLL_MS = 20;

/** SIGTERM, and SIGKILL once `graceMs` have passed. Resolves when the process is gone, with whether it was there. */
export async function endProcess(id: ProcessId | undefined, graceMs: number): Promise<boolean> {
  if (!id || !isAlive(id)) return false;
  if (!signal(id.pid, 'SIGTERM') && isAlive(id)) {
    throw new Error(`Cannot end process ${id.pid}. Run this as the user who started the stack.`);
  }
  signal(id.pid, 'SIGCONT');
  const deadline = performance.now() + graceMs;
  while (isAlive(id)) {
    if (performance.now() >= deadline) signal(id.pid, 'SIGKILL');
    await sleep(POLL_MS);
  }
  return true;
}
