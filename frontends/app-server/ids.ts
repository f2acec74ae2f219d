/** Codex's clients take only UUIDs as thread ids. A thread with another id goes by a UUID that is made from it. */
import { createHash } from 'node:crypto';
import type { Client } from '../../client/client.ts';
import type { Thread } from '../../client/thread.ts';
import { UsageError } from '../../protocol/errors.ts';
import { preview } from '../../protocol/text.ts';

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

export function uuidOf(threadId: string): string {
  if (UUID.test(threadId)) return threadId;
  const hash = createHash('sha256').update(threadId).digest('hex');
  return hash.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-8$3-8$4-$5');
}

/** By its own id, or by its UUID. */
export async function findThread(client: Client, id: string): Promise<Thread> {
  try {
    return await client.thread(id);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
  }
  const found = (await client.list()).find(({ thread_id }) => uuidOf(thread_id) === id);
  // Clients recognise these words.
  if (!found) throw new UsageError(`no rollout found for thread id ${preview(id)}`);
  return client.thread(found.thread_id);
}
