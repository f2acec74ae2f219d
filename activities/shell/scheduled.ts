/** Starts the thread of one run of a schedule. It may be repeated. */
import { ApplicationFailure } from '@temporalio/common';
import { isThreadOfSchedule, type ScheduledJob, type ScheduledOutcome } from '../../protocol/schedule.ts';
import { closeIfAbandoned } from '../../store/turns.ts';
import { submitFromWorker } from '../agents/family.ts';
import type { Services } from '../services.ts';

export async function startScheduled(
  services: Services,
  { thread_id, name, owner, prompt, thread, options }: ScheduledJob & { thread_id: string },
): Promise<ScheduledOutcome> {
  const { store } = services;
  if (!(await store.findState(thread_id))) {
    const open = await openRun(services, name);
    if (open) return { skipped: `thread ${open} has not finished` };
    await store.create(thread_id, async (tx) => {
      const copy = 'INSERT INTO blob_refs (thread_id, blob_id) SELECT ?, blob_id FROM blob_refs WHERE thread_id = ?';
      const held = await tx.query<{ blob_id: string }>(`${copy} RETURNING blob_id`, [thread_id, owner]);
      if (!held.some(({ blob_id }) => blob_id === prompt)) {
        const message = `The store ${store.db.name} does not have the schedule ${name}. Was it deleted, or made on another store?`;
        throw ApplicationFailure.nonRetryable(message, 'UnknownSchedule');
      }
      tx.append('created', { type: 'thread.created', ...thread });
    });
  }
  const text = (await store.getBlob(prompt)).toString();
  await submitFromWorker(services, thread_id, text, { id: 'scheduled', options });
  return { started: thread_id };
}

/** Temporal's overlap policy sees only the workflow that starts a run, so the log has to tell of the run itself. */
async function openRun({ store, temporal }: Services, name: string): Promise<string | undefined> {
  const rows = await store.db.read<{ id: string }>(
    "SELECT id FROM threads WHERE phase IN ('running', 'parked') AND substr(id, 1, ?) = ?",
    [name.length, name],
  );
  for (const { id } of rows.filter((row) => isThreadOfSchedule(row.id, name))) {
    await closeIfAbandoned(store, temporal, id);
    if ((await store.state(id)).turn) return id;
  }
  return undefined;
}
