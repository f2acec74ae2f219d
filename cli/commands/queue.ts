import type { Command } from 'commander';
import { withThread } from '../connect.ts';
import { repeatable } from '../options.ts';
import { print, printJson, say } from '../print.ts';
import { table } from '../render/format.ts';

interface Flags {
  withdraw?: string[];
  json?: boolean;
}

export function define(command: Command): void {
  command
    .description('list the inputs that wait, or withdraw some')
    .argument('<thread>', "the thread's id")
    .option('--withdraw <id>', 'take this input out of the queue (repeatable)', repeatable)
    .option('--json', 'print the queue as a JSON array')
    .action(queue);
}

function queue(threadId: string, { withdraw = [], json }: Flags): Promise<void> {
  return withThread(threadId, async (thread) => {
    for (const id of withdraw) {
      await thread.withdraw(id);
      say(`Withdrew ${id}.`);
    }
    const { queue } = await thread.status();
    if (json) return printJson(queue);
    if (queue.length === 0) return say(`Nothing waits on thread ${thread.id}.`);
    print(table([['ID', 'KIND', 'INPUT'], ...queue.map(({ id, delivery, preview }) => [id, delivery, preview])]));
  });
}
