import type { Command } from 'commander';
import { withThread } from '../connect.ts';
import { print, say } from '../print.ts';

export function define(command: Command): void {
  command
    .description("copy a thread through a finished turn, and print the copy's id")
    .argument('<thread>', "the thread's id")
    .argument('[new-thread]', "the copy's id (default: a random one)")
    .option('--at <turn>', 'the last turn to copy, such as turn-2 (default: the last finished)')
    .action(fork);
}

function fork(threadId: string, id: string | undefined, { at }: { at?: string }): Promise<void> {
  return withThread(threadId, async (thread) => {
    const copy = await thread.fork({ id, turnId: at });
    say(`Forked ${thread.id}. Go on with: longhaul run --thread ${copy.id} PROMPT`);
    print(copy.id);
  });
}
