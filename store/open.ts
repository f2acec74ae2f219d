import { join, resolve } from 'node:path';
import { messageOf, UsageError } from '../protocol/errors.ts';
import type { Database } from './database.ts';
import { type Env, homePath } from './home.ts';
import { migrate } from './migrations.ts';
import { Store } from './store.ts';

/** Opens the store that `LONGHAUL_STORE_URL` names, or the home's, and brings it to this release's format. */
export async function openStore(env: Env): Promise<Store> {
  const location = storeLocation(env);
  let db: Database | undefined;
  try {
    db =
      typeof location === 'string'
        ? await (await import('./sqlite.ts')).openSqlite(location)
        : (await import('./postgres.ts')).openPostgres(location);
    await migrate(db);
    return new Store(db);
  } catch (error) {
    await db?.close();
    if (error instanceof UsageError) throw error;
    const cause = error instanceof AggregateError ? error.errors[0] : error;
    throw new UsageError(`Cannot open the store ${db?.name ?? String(location)}: ${messageOf(cause)}`);
  }
}

/** The path of a SQLite file, or the URL of a PostgreSQL database. */
export function storeLocation(env: Env): string | URL {
  const url = env.LONGHAUL_STORE_URL;
  if (!url) return join(homePath(env), 'store.db');
  if (/^sqlite:./.test(url)) return resolve(url.replace(/^sqlite:(\/\/)?/, ''));
  if (/^postgres(ql)?:\/\//.test(url) && URL.canParse(url)) return new URL(url);
  // The value is not repeated, since it may hold a password.
  throw new UsageError('LONGHAUL_STORE_URL is not a valid postgres://USER:PASSWORD@HOST/DATABASE or sqlite:PATH.');
}
