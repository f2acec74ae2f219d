/** What pruned threads have left in a home. */
import { removeCommandOutput, threadsWithOutput } from './command-output.ts';
import { prunedAmong } from './prune.ts';
import type { Store } from './store.ts';

const SWEEP_MS = 3600_000;

/** Goes by tombstones, and not by absence, so a home that is paired with the wrong store loses nothing. */
export async function removeLeftovers(store: Store, home: string): Promise<void> {
  for (const id of await prunedAmong(store, await threadsWithOutput(home))) await removeCommandOutput(home, id);
}

/** Now and every hour, for what other hosts prune. Returns the way to stop. */
export function sweepLeftovers(store: Store, home: string, onError: (error: unknown) => void): () => Promise<void> {
  const sweep = () => removeLeftovers(store, home).catch(onError);
  let sweeping = sweep();
  const timer = setInterval(() => (sweeping = sweep()), SWEEP_MS);
  return () => (clearInterval(timer), sweeping);
}
