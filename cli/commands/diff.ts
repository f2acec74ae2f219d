import type { Command } from 'commander';
import { withThread } from '../connect.ts';
import { inert } from '../print.ts';

export function define(command: Command): void {
  command
    .description('print what a job has changed in its portable workspace, as a patch')
    .argument('<thread>', "the thread's id")
    .option('--stat', 'print only which files changed, and by how much')
    .action(diff);
}

async function diff(threadId: string, { stat }: { stat?: boolean }): Promise<void> {
  const patch = await withThread(threadId, (thread) => thread.diff({ stat }));
  // A pipe gets the very bytes, so that `git apply` can take them.
  process.stdout.write(process.stdout.isTTY ? inert(patch.toString()) : patch);
}
