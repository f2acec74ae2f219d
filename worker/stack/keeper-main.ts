/** The keeper's process: `keeper-main.js HOME`, with a `Launch` on stdin. */
import { json } from 'node:stream/consumers';
import Database from 'better-sqlite3';
import { messageOf } from '../../protocol/errors.ts';
import { Keeper } from './keeper.ts';
import { type Launch, LOCK_TAKEN, stackPath } from './layout.ts';

const home = process.argv[2]!;
process.stdout.on('error', () => {}); // The log is on a disk that may fill up.

try {
  const keeper = new Keeper(home, (await json(process.stdin)) as Launch);
  // SQLite's file lock is the one portable lock at hand that the kernel frees when its holder dies.
  const lock = new Database(stackPath(home, 'keeper.lock'), { timeout: 0 });
  lock.pragma('journal_mode = MEMORY');
  lock.exec('BEGIN IMMEDIATE');
  process.on('SIGTERM', () => keeper.stop());
  await keeper.run();
  lock.close();
} catch (error) {
  if (error instanceof Database.SqliteError && error.code === 'SQLITE_BUSY') process.exit(LOCK_TAKEN);
  console.log(messageOf(error));
  process.exit(1);
}
