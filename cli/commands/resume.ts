import type { Command } from 'commander';
import type { SendOptions } from '../../client/options.ts';
import { UsageError } from '../../protocol/errors.ts';
import { ensureTemporal, withThread } from '../connect.ts';
import { receiptText, taken } from '../deliver.ts';
import { addTurnFlags, optionsFrom, type TurnFlags } from '../options.ts';
import { renewProfile } from '../prepare.ts';
import { hasWorker } from '../presence.ts';
import { print, say } from '../print.ts';
import { NO_WORKER } from '../render/advice.ts';

export function define(command: Command): void {
  command
    .description('wake a parked job, or continue one that was cut short')
    .argument('<thread>', "the thread's id")
    .action((thread: string, flags: TurnFlags) => resume(thread, optionsFrom(flags)));
  addTurnFlags(command);
}

function resume(threadId: string, given: SendOptions): Promise<void> {
  return withThread(threadId, async (thread) => {
    const status = await thread.status();
    const { turn, parked } = status;
    if (turn && Object.values(given).some((value) => value !== undefined)) {
      const way = `To change its settings, use \`longhaul run --thread ${thread.id}\`.`;
      throw new UsageError(`${turn.id} is still open, so resume takes no flags. ${way}`);
    }
    if (parked?.cause === 'approval') {
      throw new UsageError(`Thread ${thread.id} is ${parked.reason}. Use \`longhaul approve\` or \`longhaul deny\`.`);
    }
    const isStopped = turn ? parked : status.last_turn && status.last_turn.status !== 'completed';
    const options = isStopped ? await renewProfile(status, given) : given;
    await ensureTemporal();
    if (!(await hasWorker(thread))) say(NO_WORKER);
    const outcome = await thread.resume(options);
    if (!outcome) print(turn ? `${turn.id} is running.` : `Thread ${thread.id} has nothing to resume.`);
    else if (outcome.status === 'resumed')
      print(`Woke ${outcome.turn_id}. Follow it with: longhaul watch ${thread.id}`);
    else print(receiptText(thread.id, taken(outcome)));
  });
}
