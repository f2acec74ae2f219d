/** The format of a store is the number of migrations that it has had. A released migration never changes. */
import { randomUUID } from 'node:crypto';
import { UsageError } from '../protocol/errors.ts';
import { OUTCOME_EVENTS } from '../protocol/outcome.ts';
import type { Database, Dialect, Query } from './database.ts';
import { refold } from './history.ts';
import { listingColumns } from './listing.ts';
import { LogReader } from './log.ts';
import { readState } from './store.ts';

/** A statement, or code that fills in what older releases did not write. */
type Change = string | ((query: Query, dialect: Dialect) => Promise<void>);

const MIGRATIONS: ((dialect: Dialect) => Change[])[] = [
  ({ bytes }) => [
    `CREATE TABLE threads (
       id TEXT PRIMARY KEY, seq INTEGER NOT NULL, updated_at TEXT NOT NULL, phase TEXT NOT NULL, state TEXT NOT NULL)`,
    `CREATE INDEX threads_by_change ON threads (updated_at DESC, id)`,
    `CREATE INDEX threads_by_phase ON threads (phase, updated_at DESC, id)`,
    `CREATE TABLE events (
       thread_id TEXT NOT NULL, seq INTEGER NOT NULL, key TEXT NOT NULL, type TEXT NOT NULL, data TEXT NOT NULL,
       PRIMARY KEY (thread_id, seq), UNIQUE (thread_id, key))`,
    `CREATE TABLE blobs (id TEXT PRIMARY KEY, bytes ${bytes} NOT NULL)`,
    `CREATE TABLE blob_refs (thread_id TEXT NOT NULL, blob_id TEXT NOT NULL, PRIMARY KEY (thread_id, blob_id))`,
    `CREATE INDEX blob_refs_by_blob ON blob_refs (blob_id)`,
    `CREATE TABLE tombstones (thread_id TEXT PRIMARY KEY)`,
    `CREATE TABLE workers (
       id TEXT PRIMARY KEY, host TEXT NOT NULL, task_queue TEXT NOT NULL, seen_at DOUBLE PRECISION NOT NULL)`,
  ],
  () => ['CREATE TABLE identity (id TEXT NOT NULL)', `INSERT INTO identity (id) VALUES ('${randomUUID()}')`],
  () => [
    'ALTER TABLE threads ADD COLUMN root TEXT',
    'ALTER TABLE threads ADD COLUMN need TEXT',
    'ALTER TABLE threads ADD COLUMN words TEXT',
    addOutcomes,
    'CREATE INDEX threads_in_need ON threads (root, id) WHERE need IS NOT NULL',
  ],
  () => [
    `CREATE TABLE tokens (
       name TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, role TEXT NOT NULL, created_at TEXT NOT NULL, expires_at TEXT)`,
    'CREATE TABLE parcels (id TEXT PRIMARY KEY, added_at DOUBLE PRECISION NOT NULL)',
  ],
  () => [
    'CREATE TABLE sign_ins (hash TEXT PRIMARY KEY, kind TEXT NOT NULL, token TEXT NOT NULL, expires_at TEXT NOT NULL)',
  ],
  // A turn that is open now gets its host at its next write, and has frequent heartbeats until its next lap.
  () => [
    'ALTER TABLE threads ADD COLUMN busy_on TEXT',
    'CREATE INDEX threads_by_host ON threads (busy_on, phase) WHERE busy_on IS NOT NULL',
  ],
  () => [
    'CREATE TABLE metadata (thread_id TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (thread_id, name))',
    'CREATE INDEX metadata_by_value ON metadata (name, value)',
    `CREATE TABLE documents (
       kind TEXT NOT NULL, id TEXT NOT NULL, thread_id TEXT, group_id TEXT, data TEXT NOT NULL, PRIMARY KEY (kind, id))`,
    'CREATE INDEX documents_by_thread ON documents (thread_id)',
  ],
  () => ['ALTER TABLE threads ADD COLUMN busy_in TEXT'],
];

export async function migrate(db: Database): Promise<void> {
  // The usual case takes no lock. A new store has no table to read yet, and a real fault shows again below.
  const found = await formatOf(db.read).catch(() => 0);
  if (found === MIGRATIONS.length) return;
  await db.write(async (query) => {
    if (db.dialect.lockSchema) await query(db.dialect.lockSchema);
    await query('CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)');
    const format = await formatOf(query);
    if (format > MIGRATIONS.length) {
      throw new UsageError(
        `The store ${db.name} has format ${format}, from a newer release; this one reads up to format ${MIGRATIONS.length}. Upgrade Longhaul.`,
      );
    }
    for (const [index, migration] of MIGRATIONS.entries()) {
      if (index < format) continue;
      for (const change of migration(db.dialect))
        await (typeof change === 'string' ? query(change) : change(query, db.dialect));
      await query('INSERT INTO migrations (version) VALUES (?)', [index + 1]);
    }
  });
}

async function addOutcomes(query: Query, dialect: Dialect): Promise<void> {
  for (const { id } of await query<{ id: string }>('SELECT id FROM threads')) {
    const { last_work, check } = await refold(new LogReader(id, query, dialect), { types: OUTCOME_EVENTS });
    const state = { ...(await readState(query, id))!, last_work, check };
    const values = [JSON.stringify(state), ...listingColumns(state), id];
    await query('UPDATE threads SET state = ?, root = ?, need = ?, words = ? WHERE id = ?', values);
  }
}

async function formatOf(query: Query): Promise<number> {
  const [row] = await query<{ version: number | null }>('SELECT max(version) AS version FROM migrations');
  return row?.version ?? 0;
}
