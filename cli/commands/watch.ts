import { once } from 'node:events';
import { type Command, InvalidArgumentError } from 'commander';
import type { ThreadStatus } from '../../client/status.ts';
import type { Thread } from '../../client/thread.ts';
import type { ThreadEvent } from '../../protocol/events.ts';
import { withThread } from '../connect.ts';
import { EXIT, EXIT_OF_TURN } from '../exit-codes.ts';
import { leave } from '../follow.ts';
import { checkForWorker } from '../presence.ts';
import { printJson, say } from '../print.ts';
import { View } from '../render/view.ts';

interface Flags {
  from?: number;
  json?: boolean;
  forever?: boolean;
}

export function define(command: Command): void {
  command
    .description('show what a thread has done, and follow it until it is idle')
    .argument('<thread>', "the thread's id")
    .option('--from <seq>', 'start at this event (default: the first)', sequenceNumber)
    .option('--forever', 'also wait for later turns')
    .option('--json', 'print one event a line')
    .action((threadId: string, flags: Flags) => withThread(threadId, (thread) => watch(thread, flags)));
}

async function watch(thread: Thread, { from = 1, json, forever }: Flags): Promise<void> {
  let status = await thread.status();
  const isOver = (seen: number) => !forever && hasEnded(status) && seen >= status.seq;
  const view = new View(json ? process.stderr : process.stdout);
  if (from > status.seq) view.join(status);
  if (!status.turn && !status.last_turn) say(`Thread ${thread.id} has had no turn yet. Waiting for one.`);
  process.once('SIGINT', () => leave(view));
  const stopChecking = isOver(Infinity) ? undefined : checkForWorker(thread, view);
  const show = json ? printJson : (event: ThreadEvent) => view.show(event);
  try {
    // From no later than the next event, so that the turn's end is seen even if it comes before `from`.
    for await (const event of isOver(from - 1) ? [] : thread.watch({ from: Math.min(from, status.seq + 1) })) {
      if (event.seq >= from) show(event);
      if (process.stdout.writableNeedDrain) await once(process.stdout, 'drain');
      if (event.type === 'turn.completed' && event.seq > status.seq) status = await thread.status();
      if (isOver(event.seq)) break;
    }
  } finally {
    stopChecking?.();
    view.close();
  }
  process.exitCode = status.last_turn ? EXIT_OF_TURN[status.last_turn.status] : EXIT.ok;
}

function hasEnded({ turn, last_turn, status }: ThreadStatus): boolean {
  return !turn && (last_turn !== undefined || status === 'closed');
}

function sequenceNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Math.max(Number(text), 1);
  throw new InvalidArgumentError('Give the seq of an event, a whole number.');
}
