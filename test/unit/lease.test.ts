import { expect, onTestFinished, test } from 'vitest';
import { checkLease, place, takeLease } from '../../activities/workspace/lease.ts';
import { DISPLACED } from '../../protocol/lap.ts';
import { openStore } from '../../store/open.ts';
import { recordBeat, removeWorker } from '../../store/workers.ts';
import { scratchFolder } from '../support/settings-home.ts';

/** A portable thread whose lease host `a` holds. */
async function heldByA() {
  const store = await openStore({ LONGHAUL_HOME: scratchFolder() });
  onTestFinished(() => store.close());
  const created = { cwd: '/', host: 'client', settings: {}, workspace: { snapshot: 'first' } };
  await store.create('t', (tx) => tx.append('created', { type: 'thread.created', ...created }));
  const on = (host: string) => ({ store, taskQueue: 'queue', host });
  await recordBeat(store.db, { id: 'worker', host: 'a', task_queue: 'queue' });
  const { lease } = await takeLease(on('a'), await store.state('t'));
  const lastSeen = (ms: number) => store.db.write((query) => query('UPDATE workers SET seen_at = ?', [ms]));
  await lastSeen(Date.now() + 3600_000);
  return { store, on, lease, lastSeen, askB: (overdue: boolean) => place(on('b'), { thread_id: 't', overdue }) };
}

test('a live holder keeps its lease, however busy it is', async () => {
  const { store, on, askB } = await heldByA();

  expect(await askB(true)).toBe('a');
  await expect(takeLease(on('b'), await store.state('t'))).rejects.toMatchObject({ type: DISPLACED });
});

test('a silent holder loses the workspace only once it has also left work untaken', async () => {
  const { lastSeen, askB } = await heldByA();
  await lastSeen(0);

  expect([await askB(false), await askB(true)]).toEqual(['a', 'b']);
});

test('of two hosts that take over from one that has shut down, one wins, and the old lease is void', async () => {
  const { store, on, lease, askB } = await heldByA();
  await removeWorker(store.db, 'worker');
  expect(await askB(false)).toBe('b');
  const seen = await store.state('t');

  const takings = await Promise.allSettled(['b', 'c'].map((host) => takeLease(on(host), seen)));

  expect(takings.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  const now = await store.state('t');
  expect(() => checkLease(now, lease)).toThrow("is not this host's");
});
