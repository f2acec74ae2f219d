import type { Command } from 'commander';
import { reviewRequest } from '../../client/review-request.ts';
import type { TurnResult } from '../../client/turn.ts';
import { reviewText } from '../../protocol/review.ts';
import { withClient } from '../connect.ts';
import { followTurn, introduce } from '../follow.ts';
import { readText } from '../input.ts';
import {
  addBrakeFlags,
  addModelFlags,
  addTargetFlags,
  optionsFrom,
  type TargetFlags,
  targetFrom,
  type TurnFlags,
} from '../options.ts';
import { prepareJob } from '../prepare.ts';

interface Flags extends TurnFlags, TargetFlags {
  thread?: string;
  cd?: string;
  json?: boolean;
}

export function define(command: Command): void {
  addTargetFlags(command)
    .description('review changes, by default the uncommitted ones, and print the findings')
    .argument('[instructions]', 'what to look for, or - to read it from stdin')
    .option('-t, --thread <id>', 'review on this thread, which must be idle or new')
    .option('-C, --cd <dir>', 'the folder to review (default: this one)')
    .option('--json', 'print the findings as one JSON object')
    .action(review);
  addModelFlags(command);
  addBrakeFlags(command);
}

async function review(argument: string | undefined, flags: Flags): Promise<void> {
  const instructions = argument && (await readText(argument, 'text of the instructions'));
  const target = targetFrom(flags) ?? { type: 'uncommitted' };
  const answer = ({ review, thread_id }: TurnResult) =>
    review && (flags.json ? JSON.stringify({ thread_id, ...review }) : reviewText(review));
  await withClient(async (client) => {
    const { thread, created, options } = await prepareJob(client, {
      thread: { id: flags.thread, cwd: flags.cd },
      text: instructions,
      options: optionsFrom(flags),
      check: (cwd) => reviewRequest(cwd, target),
    });
    await introduce({ thread, created });
    await followTurn(thread, thread.review(target, { ...options, instructions }), { answer });
  });
}
