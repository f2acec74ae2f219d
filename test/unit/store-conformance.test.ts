import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { blankState } from '../../protocol/fold.ts';
import { forkThread } from '../../store/history.ts';
import { listThreads } from '../../store/listing.ts';
import { openStore } from '../../store/open.ts';
import { completeTurn } from '../../store/turns.ts';
import { liveWorkers, recordBeat, removeWorker } from '../../store/workers.ts';
import { createThread, heard, logOf, note, notesOf, opened, statesIn, storeKinds } from '../support/stores.ts';

const WRITER = new URL('../fixtures/store-writer.mjs', import.meta.url);
const START = {
  type: 'turn.started',
  task: { kind: 'regular' },
  inputs: [] as string[],
  options: {},
  shell: 's',
} as const;

describe.each(storeKinds())('on $kind', ({ kind, newStore }) => {
  async function withThread() {
    const env = await newStore();
    const store = await opened(env);
    await createThread(store, 't');
    return { env, store };
  }

  test('processes that open a new store at once get one store, one host id and one gapless log', async () => {
    const env = await newStore();
    const writers = Array.from({ length: 4 }, () => fork(WRITER, { env, execArgv: [] }));
    for (const writer of writers) onTestFinished(() => void writer.kill());
    const replies = () => Promise.all(writers.map(async (writer) => (await once(writer, 'message'))[0]));
    await replies();

    for (const writer of writers) writer.send('go');
    const reports = await replies();

    expect(new Set(reports.map(({ host }) => host)).size).toBe(1);
    expect(reports.filter(({ created }) => created)).toHaveLength(1);
    const store = await opened(env);
    const total = 1 + 4 * 25 + 25;
    expect((await logOf(store, 'shared')).map(({ seq }) => seq)).toEqual(
      Array.from({ length: total }, (_, n) => n + 1),
    );
    expect(new Set(await notesOf(store, 'shared')).size).toBe(total - 1);
    expect((await store.state('shared')).seq).toBe(total);
  });

  test('a key is taken once in each thread, and the first write stands', async () => {
    const { store } = await withThread();
    await createThread(store, 'other');

    expect(await note(store, 't', 'first', 'key')).toBe(true);
    expect(await note(store, 't', 'second', 'key')).toBe(false);
    expect(await note(store, 'other', 'third', 'key')).toBe(true);
    await expect(store.transact('t', (tx) => tx.append('key', { type: 'thread.closed' }))).rejects.toThrow(/unique/i);

    expect(await store.log('t').find('warning', 'key')).toMatchObject({ seq: 2, message: 'first' });
    expect(await store.state('t')).not.toHaveProperty('closed');
    expect(await createThread(store, 't')).toBe(false);
  });

  test('a transaction that fails leaves nothing, and does not take its neighbours with it', async () => {
    const { store } = await withThread();
    const failing = store.transact('t', async (tx) => {
      tx.append('lost', { type: 'warning', message: 'lost' });
      await tx.save();
      throw new Error('changed my mind');
    });

    const outcomes = await Promise.allSettled([note(store, 't', 'a'), failing, note(store, 't', 'b')]);

    expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
    expect((await notesOf(store, 't')).sort()).toEqual(['a', 'b']);
    expect((await store.state('t')).seq).toBe(3);
    await expect(store.create('half', () => Promise.reject(new Error('no')))).rejects.toThrow('no');
    expect(await store.findState('half')).toBeUndefined();
  });

  test('any text comes back as it was written, from the log and from the state', async () => {
    const { store } = await withThread();
    const text = `NUL \0, halves \ud83d and \ude00, whole 😀, '); DROP TABLE events; -- ? $1 \\u0000`;

    await note(store, 't', text, "it's ? $1 😀");
    await store.transact('t', (tx) => tx.append('set', { type: 'thread.configured', settings: { model: text } }));

    expect(await store.log('t').find('warning', "it's ? $1 😀")).toMatchObject({ message: text });
    expect((await statesIn(store))[0]?.settings.model).toBe(text);
  });

  test('a blob is named by its bytes, and kept once', async () => {
    const { store } = await withThread();
    const bytes = Buffer.concat([Buffer.alloc(3), randomBytes(2 ** 21)]);

    const ids = await Promise.all(['t', 't', 'other'].map((thread) => store.putBlob(thread, bytes)));

    expect(new Set(ids).size).toBe(1);
    expect((await store.getBlob(ids[0]!)).equals(bytes)).toBe(true);
    expect(await store.db.read('SELECT id FROM blobs')).toHaveLength(1);
    expect(await store.getBlob(await store.putBlob('t', ''))).toHaveLength(0);
    await expect(store.getBlob('0'.repeat(64))).rejects.toThrow('has no blob');
  });

  test('a long log is read in order, whole or by range and type', async () => {
    const { store } = await withThread();
    await store.transact('t', (tx) => {
      for (let n = 2; n <= 1001; n++)
        tx.append(`${n}`, n % 500 ? { type: 'warning', message: '' } : { type: 'turn.resumed' });
    });
    const seqs = async (range?: object) => (await logOf(store, 't', range)).map(({ seq }) => seq);

    expect(await seqs()).toEqual(Array.from({ length: 1001 }, (_, n) => n + 1));
    expect(await seqs({ after: 499, through: 502 })).toEqual([500, 501, 502]);
    expect(await seqs({ types: ['turn.resumed', 'thread.created'] })).toEqual([1, 500, 1000]);
  });

  test('a fork copies the log through the end of a turn', async () => {
    const { store } = await withThread();
    await store.transact('t', (tx) => (tx.append('start', START), completeTurn(tx, 'turn-1', { status: 'completed' })));
    await note(store, 't', 'later');

    await forkThread(store, 't', 'copy');

    const types = (await logOf(store, 'copy')).map(({ type }) => type);
    expect(types).toEqual(['thread.created', 'turn.started', 'turn.completed', 'thread.forked']);
  });

  test("a subscriber hears of another connection's writes, and of those that it missed", async () => {
    const { env, store } = await withThread();
    const watcher = await opened(env);
    await note(store, 't', 'missed');
    await heard(watcher, 't', 2);

    const third = heard(watcher, 't', 3);
    await note(store, 't', 'live');

    await expect(third).resolves.toBeUndefined();
  });

  test('the list has the most recently changed first, and filters by phase', async () => {
    const store = await opened(await newStore());
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    for (const id of ['a', 'b', 'c']) await createThread(store, id).then(() => vi.advanceTimersByTime(1));
    await store.transact('a', (tx) => tx.append('start', START));
    const ids = async (options?: object) => (await statesIn(store, options)).map(({ id }) => id);

    expect(await ids()).toEqual(['a', 'c', 'b']);
    expect(await ids({ limit: 1 })).toEqual(['a']);
    expect(await ids({ phase: 'idle' })).toEqual(['c', 'b']);
    expect(await ids({ phase: 'parked' })).toEqual([]);
  });

  test('among 10,000 threads, status and list read an index and sort nothing', async () => {
    const store = await opened(await newStore());
    const { db } = store;
    await db.write(async (query) => {
      await query(
        `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
         INSERT INTO threads (id, seq, updated_at, phase, state)
         SELECT 't' || i, 1, '2026-' || i, CASE WHEN i % 100 = 0 THEN 'parked' ELSE 'idle' END, ? FROM n`,
        [JSON.stringify(blankState('t'))],
      );
      if (kind === 'PostgreSQL') await query('ANALYZE threads'); // As autovacuum soon would.
    });
    const read = vi.spyOn(db, 'read');
    await store.state('t5000');
    for (const phase of [undefined, 'parked', 'idle'] as const) await statesIn(store, { phase, limit: 20 });
    await statesIn(store, { jobsOnly: true, after: (await listThreads(db, { limit: 5 })).at(-1)?.cursor, limit: 20 });

    for (const [sql, parameters] of read.mock.calls.slice()) {
      const plan = JSON.stringify(await db.read(`EXPLAIN ${kind === 'SQLite' ? 'QUERY PLAN' : ''} ${sql}`, parameters));
      expect(plan).toMatch(/index/i);
      expect(plan).not.toMatch(/Seq Scan|Sort|TEMP B-TREE/);
    }
  });

  test('a worker is listed on its own queue until it leaves', async () => {
    const { db } = await opened(await newStore());
    const worker = { id: 'w', host: 'h', task_queue: 'q' };

    await recordBeat(db, worker);
    await recordBeat(db, worker);

    expect(await liveWorkers(db, 'q')).toMatchObject([worker]);
    expect(await liveWorkers(db, 'another')).toEqual([]);
    await removeWorker(db, 'w');
    expect(await liveWorkers(db, 'q')).toEqual([]);
  });

  test('a store from a newer release is refused by name', async () => {
    const { env, store } = await withThread();
    await store.db.write((query) => query('INSERT INTO migrations (version) VALUES (99)'));

    await expect(openStore(env)).rejects.toThrow(`The store ${store.db.name} has format 99, from a newer release`);
  });
});
