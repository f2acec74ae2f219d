import { expect, test } from 'vitest';
import { describeEnd } from '../../activities/commands/command.ts';
import { settingsOf } from '../support/settings-home.ts';
import { userWith } from '../support/user-home.ts';

const MEMORY = { config: 'limits.command_memory_mib = 200' };
/** Not Node, whose releases differ by hundreds of MiB in what they reserve. */
const hold = (mib: number, to = '> /dev/null') => `dd if=/dev/zero bs=${mib}M count=1 ${to}`;

test.each(['workspace-write', 'danger-full-access'])('under %s, memory is bounded', async (sandbox) => {
  const { job } = userWith({}, MEMORY);
  expect(await job(hold(20), { thread: { sandbox } })).toMatchObject({ exitCode: 0, limit: undefined });
  expect(describeEnd(await job(hold(400), { thread: { sandbox } }))).toMatch(/code [1-9].*limit of 200 MiB of memory/);
});

test('the memory of all the processes of a command counts together', async () => {
  const { job } = userWith({}, MEMORY);
  const each = hold(70, '| sleep 999');
  const { limit } = await job(`for n in 1 2 3 4; do ${each} & done; wait -n`);
  expect(limit).toMatch(/going over its limit of 200 MiB of memory|went over its limit of 200 MiB of memory/);
});

test('processes are bounded, and a command that fails for another reason is not said to have hit a limit', async () => {
  const { job, processes } = userWith({}, { config: 'limits.command_processes = 16' });
  const { limit } = await job('for n in $(seq 40); do sleep 999 & done; wait', { interpreter: '/bin/sh' });
  expect(limit).toMatch(/limit of 16 processes/);
  await expect.poll(processes, { timeout: 60_000 }).toEqual([]);
  expect(await job('exit 1')).toMatchObject({ exitCode: 1, limit: undefined });
});

test('a limit that no command could run under, and a cgroup that is none, are refused by name', async () => {
  expect(() => settingsOf('limits.command_memory_mib = 1').forThread({})).toThrow('command_memory_mib');
  const { job } = userWith({}, { config: `${MEMORY.config}\nworker.cgroup = "/no/such/cgroup"` });
  await expect(job('true')).rejects.toThrow('worker.cgroup names /no/such/cgroup, which cannot be used');
});
