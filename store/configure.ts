import { isDeepStrictEqual } from 'node:util';
import type { ThreadSettings } from '../protocol/thread-settings.ts';
import type { Transaction } from './log.ts';

/** Logs a change of the thread's settings, unless it changes nothing. `cause` makes the write's key. */
export function configure(tx: Transaction, cause: string, settings: ThreadSettings = {}): void {
  if (isDeepStrictEqual({ ...tx.state.settings, ...settings }, tx.state.settings)) return;
  tx.append(`configured/${cause}`, { type: 'thread.configured', settings });
}
