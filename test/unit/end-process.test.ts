import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { identify } from '../../activities/commands/processes.ts';
import { endProcess } from '../../worker/stack/end-process.ts';

async function started(script) {
  const child = spawn(process.execPath, ['-e', `${script}; console.log(); setTimeout(() => {}, 60_000)`]);
  const exit = once(child, 'exit');
  await once(child.stdout, 'data');
  return { id: identify(child.pid), exit };
}

test('a frozen process is thawed, so that it can end in its own way', async () => {
  const { id, exit } = await started("process.on('SIGTERM', () => process.exit(7))");
  process.kill(id.pid, 'SIGSTOP');
  expect(await endProcess(id, 30_000)).toBe(true);
  expect(await exit).toEqual([7, null]);
  expect(await endProcess(id, 0)).toBe(false);
});

test('a process that ignores SIGTERM is killed when its time is up', async () => {
  const { id, exit } = await started("process.on('SIGTERM', () => {})");
  await endProcess(id, 50);
  expect(await exit).toEqual([null, 'SIGKILL']);
});
