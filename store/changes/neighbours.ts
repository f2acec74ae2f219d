/** Two jobs in one folder mix their edits and their commits, so the one that comes second gets a warning. */
import { keys } from '../../protocol/keys.ts';
import { sharedFolder, type ThreadState } from '../../protocol/thread-state.ts';
import type { Store } from '../store.ts';

/** A thread is warned once. */
export async function warnOfNeighbours(store: Store, state: ThreadState): Promise<void> {
  const [folder, key] = [sharedFolder(state), keys.caution('shared-folder')];
  if (!folder || (await store.log(state.id).has(key))) return;
  const other = await earlierIn(store, folder, state);
  if (!other) return;
  const message = `Thread ${other.id} is also working in ${other.cwd}, so the two jobs' edits and commits will mix. --worktree gives a job its own files and branch.`;
  await store.transact(state.id, (tx) => tx.appendOnce(key, { type: 'warning', message }));
}

/** A job in `folder`, around it or within it. A host may have thousands of open turns, so few states are read. */
async function earlierIn(store: Store, folder: string, { host, turn }: ThreadState): Promise<ThreadState | undefined> {
  const rows = await store.db.read<{ id: string }>(
    `SELECT id FROM threads, (SELECT CAST(? AS TEXT) AS folder) AS own
     WHERE busy_on = ? AND substr(busy_in, 1, length(folder)) = substr(folder, 1, length(busy_in))`,
    [folder, host],
  );
  for (const { id } of rows) {
    const other = await store.findState(id);
    if (other?.turn && (!turn || other.turn.started_at < turn.started_at)) return other;
  }
  return undefined;
}
