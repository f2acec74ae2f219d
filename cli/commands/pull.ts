import type { Command } from 'commander';
import { withThread } from '../connect.ts';
import { print, say } from '../print.ts';

export function define(command: Command): void {
  command
    .description("write a portable job's changes to a folder, unless local changes are in the way")
    .argument('<thread>', "the thread's id")
    .argument('[folder]', 'a new or empty one gets the whole workspace (default: the one that was uploaded)')
    .action(pull);
}

async function pull(threadId: string, given: string | undefined): Promise<void> {
  const { folder, changes } = await withThread(threadId, (thread) => thread.pull({ folder: given }));
  if (!changes) return say(`Wrote the whole workspace to ${folder}`);
  for (const { kind, path } of changes) print(`${kind.padEnd(7)} ${path}`);
  say(changes.length > 0 ? `Pulled into ${folder}` : `${folder} is up to date.`);
}
