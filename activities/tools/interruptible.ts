import { addAbortListener } from 'node:events';
import type { ToolContext, ToolResult } from './tool.ts';

/**
 * Runs work that cannot outlive this worker. An interrupt returns at once, and a worker that lets go throws at once,
 * whether or not `work` heeds its signal.
 */
export async function interruptible(
  { interrupted, detached }: ToolContext,
  work: (signal: AbortSignal) => Promise<ToolResult>,
): Promise<ToolResult> {
  detached.throwIfAborted();
  if (interrupted.aborted) return { status: 'not_started', output: 'The turn was interrupted before this call began.' };

  const stop = new AbortController();
  const listeners = [interrupted, detached].map((signal) => addAbortListener(signal, () => stop.abort(signal.reason)));
  try {
    return await new Promise<ToolResult>((resolve, reject) => {
      stop.signal.addEventListener('abort', () => {
        if (!interrupted.aborted) reject(detached.reason);
        else resolve({ status: 'interrupted', output: 'The call was interrupted. It may already have had effects.' });
      });
      work(stop.signal).then(resolve, reject);
    });
  } finally {
    for (const listener of listeners) listener[Symbol.dispose]();
  }
}
