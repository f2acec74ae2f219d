import { randomUUID } from 'node:crypto';
import { addAbortListener } from 'node:events';
import { UsageError } from '../protocol/errors.ts';
import type { EventOf } from '../protocol/events.ts';
import { hostQueue } from '../protocol/ids.ts';
import { TASK_TIMEOUT_MS, USER_SHELL_WORKFLOW, type UserCommand } from '../protocol/signals.ts';
import { preview } from '../protocol/text.ts';
import { workspaceOwner } from '../protocol/thread-state.ts';
import type { Backend } from './backend.ts';
import { watch } from './watch.ts';

const MAX_COMMAND_BYTES = 64 * 1024;

export type ShellResult = EventOf<'shell.completed'>;

export function checkCommand(command: string, name: string): void {
  if (!command.trim()) throw new UsageError(`${name} is empty.`);
  if (Buffer.byteLength(command) > MAX_COMMAND_BYTES) throw new UsageError(`${name} is larger than 64 KiB.`);
}

export async function runUserShell(
  backend: Backend,
  threadId: string,
  command: string,
  signal?: AbortSignal,
): Promise<ShellResult> {
  checkCommand(command, 'The command');
  const state = await backend.store.state(threadId);
  const portable = workspaceOwner(state) !== undefined;
  const request: UserCommand = { thread_id: threadId, shell_id: randomUUID(), command, portable };
  const workflowId = `${threadId}/shell-${request.shell_id}`;
  // A second start, after a lost answer, finds the command in the log and does not run it again.
  await backend.persistently(({ workflow }) =>
    workflow.start(USER_SHELL_WORKFLOW, {
      workflowId,
      taskQueue: hostQueue(backend.taskQueue, portable ? undefined : state.host),
      workflowIdConflictPolicy: 'USE_EXISTING',
      workflowTaskTimeout: TASK_TIMEOUT_MS,
      staticSummary: preview(`shell: ${command}`),
      args: [request],
    }),
  );
  const cancel = () => backend.persistently(({ workflow }) => workflow.getHandle(workflowId).cancel()).catch(() => {});
  const listener = signal && addAbortListener(signal, () => void cancel());
  try {
    for await (const event of watch(backend, threadId, { from: state.seq + 1 })) {
      if (event.type === 'shell.completed' && event.shell_id === request.shell_id) return event;
    }
    throw new Error('unreachable: a watch never ends');
  } finally {
    listener?.[Symbol.dispose]();
  }
}
