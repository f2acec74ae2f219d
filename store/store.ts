/** The thread logs and their blobs, on SQLite or PostgreSQL. */
import { NotFoundError, UsageError } from '../protocol/errors.ts';
import type { ThreadEvent } from '../protocol/events.ts';
import { blankState } from '../protocol/fold.ts';
import type { JobGroup } from '../protocol/outcome.ts';
import type { Phase, ThreadState } from '../protocol/thread-state.ts';
import type { Database, Query } from './database.ts';
import { countJobs } from './listing.ts';
import { LogReader, Transaction } from './log.ts';
import { sha256 } from './sha256.ts';
import { Subscriptions } from './subscriptions.ts';

export class Store {
  /** Hears of each transaction of this process, once it is durable. It must not throw. */
  onCommit?: (events: readonly ThreadEvent[], state: ThreadState) => void;
  private readonly subscriptions: Subscriptions;
  private knownId?: string;

  constructor(readonly db: Database) {
    this.subscriptions = new Subscriptions(db);
  }

  /** Tells this store from every other, whatever path or address each process reaches it by. */
  async id(): Promise<string> {
    this.knownId ??= (await this.db.read<{ id: string }>('SELECT id FROM identity'))[0]?.id;
    return this.knownId ?? '';
  }

  /** Returns false, and runs nothing, if the thread exists. `fill` appends its first events. */
  async create(threadId: string, fill: (tx: Transaction) => unknown): Promise<boolean> {
    const created = await this.db.write(async (query) => {
      const inserted = await query(
        `INSERT INTO threads (id, seq, updated_at, phase, state) VALUES (?, 0, '', '', '')
         ON CONFLICT DO NOTHING RETURNING id`,
        [threadId],
      );
      if (inserted.length === 0) return false;
      if ((await query('SELECT 1 FROM tombstones WHERE thread_id = ?', [threadId])).length > 0) {
        throw new UsageError(`Thread ${threadId} was pruned, and a host may still have its files. Choose another id.`);
      }
      const tx = new Transaction(blankState(threadId), query, this.db.dialect);
      await fill(tx);
      return tx.save();
    });
    if (created) this.db.announce?.(threadId);
    return created;
  }

  /** Runs `work` alone on the thread. All that it appends is durable when this resolves, or none of it is. */
  async transact<T>(threadId: string, work: (tx: Transaction) => T | Promise<T>): Promise<T> {
    const { result, saved } = await this.db.write(async (query) => {
      const state = existing(threadId, await readState(query, threadId, this.db.dialect.forUpdate));
      const tx = new Transaction(state, query, this.db.dialect);
      return { result: await work(tx), saved: (await tx.save()) ? tx : undefined };
    });
    if (saved) {
      this.db.announce?.(threadId);
      this.subscriptions.publish(saved.state);
      this.onCommit?.(saved.appended, saved.state);
    }
    return result;
  }

  log(threadId: string): LogReader {
    return new LogReader(threadId, this.db.read, this.db.dialect);
  }

  findState(threadId: string): Promise<ThreadState | undefined> {
    return readState(this.db.read, threadId);
  }

  async state(threadId: string): Promise<ThreadState> {
    return existing(threadId, await this.findState(threadId));
  }

  /** The oldest change first. */
  changedSince(time: string): Promise<{ id: string; seq: number }[]> {
    return this.db.read('SELECT id, seq FROM threads WHERE updated_at >= ? ORDER BY updated_at', [time]);
  }

  /** Of those of the threads that exist, the oldest change first. */
  async states(threadIds: readonly string[]): Promise<ThreadState[]> {
    const sql = `SELECT state FROM threads WHERE id IN ${this.db.dialect.list} ORDER BY updated_at`;
    const rows = await this.db.read<{ state: string }>(sql, [JSON.stringify(threadIds)]);
    return rows.map(({ state }) => JSON.parse(state) as ThreadState);
  }

  async count(phase: Phase): Promise<number> {
    const [row] = await this.db.read<{ n: unknown }>('SELECT count(*) AS n FROM threads WHERE phase = ?', [phase]);
    return Number(row?.n);
  }

  countJobs(group: JobGroup): Promise<number> {
    return countJobs(this.db, group);
  }

  /** Keeps a prune that is under way from taking the thread. Throws a `UsageError` if one has. */
  touch(threadId: string): Promise<unknown> {
    const sql = 'UPDATE threads SET updated_at = ? WHERE id = ?';
    return this.transact(threadId, (tx) => tx.query(sql, [new Date().toISOString(), threadId]));
  }

  /** `listener` gets each state that is newer than `seq`. Returns the way to unsubscribe. */
  subscribe(threadId: string, seq: number, listener: (state: ThreadState) => void): () => void {
    return this.subscriptions.add(threadId, seq, listener);
  }

  /** Returns the blob's id, the hash of its bytes. It is kept for as long as a thread that stored it. */
  async putBlob(threadId: string, content: Uint8Array | string): Promise<string> {
    return this.db.write((query) => putBlob(query, threadId, content));
  }

  async getBlob(id: string): Promise<Buffer> {
    const bytes = await findBlob(this.db.read, id);
    if (!bytes)
      throw new NotFoundError(`the store ${this.db.name} has no blob ${id}; do client and worker share one store?`);
    return bytes;
  }

  async blobsOf(threadId: string): Promise<string[]> {
    const sql = 'SELECT blob_id FROM blob_refs WHERE thread_id = ? ORDER BY blob_id';
    return (await this.db.read<{ blob_id: string }>(sql, [threadId])).map(({ blob_id }) => blob_id);
  }

  async close(): Promise<void> {
    this.subscriptions.close();
    await this.db.close();
  }
}

export async function putBlob(query: Query, threadId: string, content: Uint8Array | string): Promise<string> {
  const bytes = Buffer.from(content);
  const id = sha256(bytes);
  await query('INSERT INTO blob_refs (thread_id, blob_id) VALUES (?, ?) ON CONFLICT DO NOTHING', [threadId, id]);
  await query('INSERT INTO blobs (id, bytes) VALUES (?, ?) ON CONFLICT DO NOTHING', [id, bytes]);
  return id;
}

export async function findBlob(query: Query, id: string): Promise<Buffer | undefined> {
  return (await query<{ bytes: Buffer }>('SELECT bytes FROM blobs WHERE id = ?', [id]))[0]?.bytes;
}

export async function readState(query: Query, threadId: string, lock = ''): Promise<ThreadState | undefined> {
  const [row] = await query<{ state: string }>(`SELECT state FROM threads WHERE id = ? ${lock}`, [threadId]);
  return row && (JSON.parse(row.state) as ThreadState);
}

function existing(threadId: string, state: ThreadState | undefined): ThreadState {
  if (!state) throw new NotFoundError(`There is no thread ${threadId}. \`longhaul list\` shows the threads.`);
  return state;
}
