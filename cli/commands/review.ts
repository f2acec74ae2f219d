import { type Command, Option } from 'commander';
import { reviewRequest } from '../../client/review-request.ts';
import type { TurnResult } from '../../client/turn.ts';
import { type ReviewTarget, reviewText } from '../../protocol/review.ts';
import { withClient } from '../connect.ts';
import { followTurn, introduce } from '../follow.ts';
import { readText } from '../input.ts';
import {
  addBrakeFlags,
  addModelFlags,
  type BrakeFlags,
  brakesFrom,
  type SettingsFlags,
  settingsFrom,
} from '../options.ts';
import { prepareJob } from '../prepare.ts';

interface Flags extends SettingsFlags, BrakeFlags {
  base?: string;
  commit?: string;
  thread?: string;
  cd?: string;
  json?: boolean;
}

export function define(command: Command): void {
  command
    .description('review changes without touching them, and print the findings')
    .argument('[instructions]', 'what to look for, or - to read it from stdin')
    .addOption(new Option('--uncommitted', 'staged, unstaged and untracked changes (the default)'))
    .addOption(new Option('--base <branch>', 'what HEAD would bring to this branch').conflicts('uncommitted'))
    .addOption(new Option('--commit <sha>', 'one commit').conflicts(['uncommitted', 'base']))
    .option('-t, --thread <id>', 'review on this thread, which must be idle or new')
    .option('-C, --cd <dir>', 'the folder to review (default: this one)')
    .option('--json', 'print the findings as one JSON object')
    .action(review);
  addModelFlags(command);
  addBrakeFlags(command);
}

async function review(argument: string | undefined, flags: Flags): Promise<void> {
  const instructions = argument && (await readText(argument, 'text of the instructions'));
  const target = targetOf(flags);
  const answer = ({ review, thread_id }: TurnResult) =>
    review && (flags.json ? JSON.stringify({ thread_id, ...review }) : reviewText(review));
  await withClient(async (client) => {
    const { thread, created, options } = await prepareJob(client, {
      thread: { id: flags.thread, cwd: flags.cd },
      text: instructions,
      options: { ...settingsFrom(flags), ...brakesFrom(flags) },
      check: (cwd) => reviewRequest(cwd, target),
    });
    await introduce({ thread, created });
    await followTurn(thread, thread.review(target, { ...options, instructions }), { answer });
  });
}

function targetOf({ base, commit }: Flags): ReviewTarget {
  if (base !== undefined) return { type: 'base', branch: base };
  return commit === undefined ? { type: 'uncommitted' } : { type: 'commit', sha: commit };
}
