import type { Command } from 'commander';
import { UsageError } from '../../protocol/errors.ts';
import { ensureTemporal, withThread } from '../connect.ts';
import { followTurn } from '../follow.ts';
import { renewProfile } from '../prepare.ts';

export function define(command: Command): void {
  command
    .description("replace an idle thread's context with a summary; the log keeps everything")
    .argument('<thread>', "the thread's id")
    .option('--json', 'print one event a line')
    .action(compact);
}

function compact(threadId: string, { json }: { json?: boolean }): Promise<void> {
  return withThread(threadId, async (thread) => {
    const status = await thread.status();
    if (status.turn)
      throw new UsageError(`Thread ${thread.id} is running ${status.turn.id}. Compact it when it is idle.`);
    const options = await renewProfile(status, {});
    await ensureTemporal();
    await followTurn(thread, thread.compact(options), { json, answer: () => undefined });
  });
}
