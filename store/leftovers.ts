/** What pruned threads have left in a home. */
import { removeCommandOutput, threadsWithOutput } from './command-output.ts';
import { prunedAmong } from './prune.ts';
import type { Store } from './store.ts';

/** Goes by tombstones, and not by absence, so a home that is paired with the wrong store loses nothing. */
export async function removeLeftovers(store: Store, home: string): Promise<void> {
  for (const id of await prunedAmong(store, await threadsWithOutput(home))) await removeCommandOutput(home, id);
}
