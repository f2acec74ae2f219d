import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../index.ts';
import { until } from '../support/crash.ts';
import { endOf, eventsOf, type Rig, startRig } from '../support/rig.ts';

/** Fails each write to a table, with SQLite's words for a full disk. Returns the way to make room. */
function fillDisk({ home }: Rig, table: 'blobs' | 'events') {
  const db = new Sqlite(join(home, 'store.db'), { timeout: 60_000 });
  onTestFinished(() => void db.close());
  db.exec(
    `CREATE TRIGGER no_room BEFORE INSERT ON ${table} BEGIN SELECT RAISE(ABORT, 'database or disk is full'); END`,
  );
  return () => db.exec('DROP TRIGGER no_room');
}

test('an input that cannot be stored is not acknowledged, and can be sent again', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  const makeRoom = fillDisk(rig, 'blobs');

  await expect(thread.send('U', { id: 'first' })).rejects.toThrow('disk is full');
  expect(await eventsOf(thread, 'input.admitted')).toEqual([]);

  makeRoom();
  expect(await thread.send('U', { id: 'first' })).toMatchObject({ status: 'started' });
  expect((await rig.model.next()).answer('A').story).toEqual(['U:U']);
  await endOf(thread);
});

test('a result that cannot be stored waits for the store, and is not lost', async () => {
  let makeRoom: (() => void) | undefined;
  let runs = 0;
  const run = () => ((makeRoom = fillDisk(rig, 'events')), `receipt ${++runs}`);
  const rig = await startRig({
    tools: [defineTool({ name: 'pay', description: 'Pays.', parameters: z.object({}), run })],
  });
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).call('pay').finish();
  await until(() => makeRoom);

  // This write comes after the result's, and meets the same fate.
  await expect(rig.thread()).rejects.toThrow('disk is full');
  makeRoom?.();

  expect((await rig.model.next()).answer('A').outputs).toEqual(['receipt 1']);
  expect(await endOf(thread)).toMatchObject({ status: 'completed' });
});
