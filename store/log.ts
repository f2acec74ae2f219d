/** One thread's log: reading it, and appending to it within a transaction. */
import type { EventBody, ThreadEvent } from '../protocol/events.ts';
import { fold } from '../protocol/fold.ts';
import type { Key } from '../protocol/keys.ts';
import { nextTurnId, phaseOf, sharedFolder, type ThreadState } from '../protocol/thread-state.ts';
import type { Dialect, Query } from './database.ts';
import { listingColumns } from './listing.ts';

const PAGE = 500;

export interface Range {
  /** Events after this `seq`. */
  after?: number;
  /** Up to and including this one. */
  through?: number;
  types?: readonly EventBody['type'][];
  except?: EventBody['type'];
}

export class LogReader {
  constructor(
    readonly threadId: string,
    readonly query: Query,
    protected readonly dialect: Dialect,
  ) {}

  /** In order, a page at a time. */
  async *events({ after = 0, through = 2 ** 31 - 1, types, except }: Range = {}): AsyncGenerator<ThreadEvent> {
    const filter = `${types ? `AND type IN ${this.dialect.list}` : ''} ${except ? 'AND type <> ?' : ''}`;
    while (after < through) {
      const page = await this.select(`seq > ? AND seq <= ? ${filter} ORDER BY seq LIMIT ${PAGE}`, [
        after,
        through,
        ...(types ? [JSON.stringify(types)] : []),
        ...(except ? [except] : []),
      ]);
      yield* page;
      after = page[PAGE - 1]?.seq ?? through;
    }
  }

  /** The latest first, without the deltas. */
  async *backwards(before = 2 ** 31 - 1): AsyncGenerator<ThreadEvent> {
    while (before > 1) {
      const page = await this.select(`seq < ? AND type <> 'delta' ORDER BY seq DESC LIMIT ${PAGE}`, [before]);
      yield* page;
      before = page[PAGE - 1]?.seq ?? 1;
    }
  }

  async at(seq: number): Promise<ThreadEvent | undefined> {
    return (await this.select('seq = ?', [seq]))[0];
  }

  async has(key: Key): Promise<boolean> {
    return (await this.query('SELECT 1 FROM events WHERE thread_id = ? AND key = ?', [this.threadId, key])).length > 0;
  }

  /** The event that was written under `key`. */
  async find<Type extends EventBody['type']>(
    type: Type,
    key: Key,
  ): Promise<Extract<ThreadEvent, { type: Type }> | undefined> {
    const [event] = await this.select('key = ? AND type = ?', [key, type]);
    return event as Extract<ThreadEvent, { type: Type }> | undefined;
  }

  private async select(where: string, parameters: unknown[]): Promise<ThreadEvent[]> {
    const sql = `SELECT seq, data FROM events WHERE thread_id = ? AND ${where}`;
    const rows = await this.query<{ seq: number; data: string }>(sql, [this.threadId, ...parameters]);
    // A row names neither its thread nor its place, so that a fork can copy it as it is.
    return rows.map(({ seq, data }) => {
      const { ts, ...body } = JSON.parse(data) as EventBody & Pick<ThreadEvent, 'ts' | 'turn_id'>;
      return { seq, ts, thread_id: this.threadId, ...body };
    });
  }
}

/** Holds the thread's lock. `state` includes what it has appended, but its reads of events do not. */
export class Transaction extends LogReader {
  readonly appended: ThreadEvent[] = [];
  private readonly unsaved: unknown[][] = [];

  constructor(
    readonly state: ThreadState,
    query: Query,
    dialect: Dialect,
  ) {
    super(state.id, query, dialect);
  }

  /** For a write that `state` shows to be new. If `key` is taken after all, the whole transaction fails. */
  append<Body extends EventBody>(key: Key, body: Body): Body & ThreadEvent {
    const { state } = this;
    const turn_id = body.type === 'turn.started' ? nextTurnId(state) : (state.turn?.id ?? null);
    const data = JSON.stringify({ ts: new Date().toISOString(), turn_id, ...body });
    // Folded as it will be read back, with nothing undefined in it.
    const event = { seq: state.seq + 1, thread_id: state.id, ...JSON.parse(data) } as Body & ThreadEvent;
    fold(state, event);
    this.appended.push(event);
    this.unsaved.push([state.id, event.seq, key, body.type, data]);
    return event;
  }

  /** Returns whether the write was new. */
  async appendOnce(key: Key, body: EventBody): Promise<boolean> {
    if (this.unsaved.some((row) => row[2] === key) || (await this.has(key))) return false;
    this.append(key, body);
    return true;
  }

  /** Returns whether there was anything to save. */
  async save(): Promise<boolean> {
    if (this.unsaved.length === 0) return false;
    for (const row of this.unsaved.splice(0)) {
      await this.query('INSERT INTO events (thread_id, seq, key, type, data) VALUES (?, ?, ?, ?, ?)', row);
    }
    const { state } = this;
    const sql =
      'UPDATE threads SET seq = ?, updated_at = ?, phase = ?, state = ?, root = ?, need = ?, words = ?, busy_on = ?, busy_in = ? WHERE id = ?';
    await this.query(sql, [
      state.seq,
      state.updated_at,
      phaseOf(state),
      JSON.stringify(state),
      ...listingColumns(state),
      state.turn ? state.host : null,
      (state.turn && sharedFolder(state)) ?? null,
      state.id,
    ]);
    return true;
  }
}
