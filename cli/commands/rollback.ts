import type { Command } from 'commander';
import { withThread } from '../connect.ts';
import { print } from '../print.ts';

export function define(command: Command): void {
  command
    .description("take later turns out of the model's sight; the log keeps them")
    .argument('<thread>', "the thread's id")
    .option('--to <turn>', 'the last turn to keep, such as turn-2 (default: the one before the last)')
    .action(rollback);
}

async function rollback(threadId: string, { to }: { to?: string }): Promise<void> {
  await withThread(threadId, async (thread) => {
    const kept = await thread.rollback({ turnId: to });
    const { portable, parent } = await thread.status();
    const files = portable && !parent ? 'Its files went back with it.' : 'Files in a local folder stay as they are.';
    print(`Rolled back to ${kept}. ${files}`);
  });
}
