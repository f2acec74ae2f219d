import { join } from 'node:path';
import { afterAll, onTestFinished } from 'vitest';
import type { ThreadEvent } from '../../protocol/events.ts';
import type { Env } from '../../store/home.ts';
import { type Listing, listThreads } from '../../store/listing.ts';
import type { Range } from '../../store/log.ts';
import { openStore } from '../../store/open.ts';
import type { Store } from '../../store/store.ts';
import { startPostgres, type TestPostgres } from './postgres.ts';
import { scratchFolder } from './settings-home.ts';

/** One server for the calling file, started when it is first wanted. */
export function filePostgres() {
  let started: Promise<TestPostgres> | undefined;
  afterAll(async () => (await started)?.stop());
  return () => (started ??= startPostgres());
}

/** For `describe.each`. `newStore` gives the environment of a new home, with an empty store of that kind. */
export function storeKinds() {
  const postgres = filePostgres();
  const envOf = (url: string): Env => ({ LONGHAUL_HOME: scratchFolder(), LONGHAUL_STORE_URL: url });
  return [
    { kind: 'SQLite', newStore: async () => envOf(`sqlite:${join(scratchFolder(), 'store.db')}`) },
    { kind: 'PostgreSQL', newStore: async () => envOf(await (await postgres()).createDatabase()) },
  ];
}

/** Closed when the test ends. */
export async function opened(env: Env) {
  const store = await openStore(env);
  onTestFinished(() => store.close());
  return store;
}

export function createThread(store: Store, id: string, { cwd = '/', host = 'h' } = {}) {
  return store.create(id, (tx) => tx.append('created', { type: 'thread.created', cwd, host, settings: {} }));
}

/** A new thread, with its first turn open. */
export async function runningThread(store: Store, id: string, place?: Parameters<typeof createThread>[2]) {
  await createThread(store, id, place);
  await store.transact(id, (tx) =>
    tx.append('start', { type: 'turn.started', task: { kind: 'regular' }, inputs: [], options: {}, shell: 's' }),
  );
}

/** Appends a warning, whose key is by default its message. Returns whether it was new. */
export function note(store: Store, threadId: string, message: string, key = message) {
  return store.transact(threadId, (tx) => tx.appendOnce(key, { type: 'warning', message }));
}

export async function statesIn({ db }: Store, listing?: Listing) {
  return (await listThreads(db, listing)).map(({ state }) => state);
}

export async function logOf(store: Store, threadId: string, range?: Range) {
  const events: ThreadEvent[] = [];
  for await (const event of store.log(threadId).events(range)) events.push(event);
  return events;
}

export async function notesOf(store: Store, threadId: string) {
  return (await logOf(store, threadId)).flatMap((event) => (event.type === 'warning' ? [event.message] : []));
}

/** Resolves once a subscription has heard of the event `seq`. */
export function heard(store: Store, threadId: string, seq: number) {
  return new Promise<void>((resolve) => onTestFinished(store.subscribe(threadId, seq - 1, () => resolve())));
}
