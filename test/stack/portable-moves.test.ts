import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { filesOf, otherHost, sh } from '../support/portable.ts';
import { startPostgres, type TestPostgres } from '../support/postgres.ts';
import { endOf, eventsOf, gate, startRig } from '../support/rig.ts';

let postgres: TestPostgres;
beforeAll(async () => void (postgres = await startPostgres()));
afterAll(() => postgres.stop());

/** A job with one step behind it, whose holder is in the middle of a command. A second host stands by. */
async function jobInMidCommand() {
  const env = { LONGHAUL_STORE_URL: await postgres.createDatabase() };
  const rig = await startRig({ worker: false, env, files: { log: 'start\n' } });
  const [first, second] = [otherHost(rig), otherHost(rig)];
  const holder = await rig.spawnWorker({ env: first.env });
  const thread = await rig.thread({ portable: true });
  const copy = join(first.home, 'workspaces', thread.id, 'files');
  await thread.send('U');
  (await rig.model.next()).exec('echo saved >> log').finish();
  const command = `touch began; ${gate('go')}; echo stale >> log; touch ended`;
  (await rig.model.next()).exec(command, { yield_time_ms: 30_000 }).finish();
  const has = (file: string) => expect.poll(() => existsSync(join(copy, file)), { timeout: 60_000 }).toBe(true);
  await has('began');
  await rig.startWorker({ env: second.env });
  const endCommand = () => (sh(copy, 'touch go'), has('ended'));
  return { rig, thread, holder, first, second, copy, endCommand };
}

test('a job whose holder is killed and loses its disk finishes on another host, with its files', async () => {
  const { rig, thread, holder, first, second, endCommand } = await jobInMidCommand();

  await holder.kill();
  await endCommand();
  rmSync(first.home, { recursive: true, maxRetries: 5 });

  const moved = await rig.model.next();
  moved.exec('echo moved >> log').finish();
  (await rig.model.next()).answer('A');
  expect(await endOf(thread)).toMatchObject({ status: 'completed' });
  expect(moved.outputs[1]).toContain('outcome is unknown');
  expect(JSON.stringify(moved.body)).toContain('restored from its last snapshot');
  expect(await filesOf(thread)).toEqual({ log: 'start\nsaved\nmoved\n' });
  expect((await eventsOf(thread, 'workspace.leased')).map(({ host }) => host)).toEqual([first.id, second.id]);
});

test('a holder that is frozen, and thawed after the move, changes nothing', async () => {
  const { rig, thread, holder, copy, endCommand } = await jobInMidCommand();

  holder.freeze();
  await endCommand();
  (await rig.model.next()).exec('echo moved >> log').finish();
  const open = await rig.model.next();
  const before = await eventsOf(thread);
  holder.thaw();

  // It has seen its command end, and has found that the workspace is no longer its own.
  await expect.poll(() => existsSync(copy), { timeout: 60_000 }).toBe(false);
  expect(await eventsOf(thread)).toEqual(before);
  open.answer('A');
  expect(await endOf(thread)).toMatchObject({ status: 'completed' });
  expect(await filesOf(thread)).toEqual({ log: 'start\nsaved\nmoved\n' });
});
