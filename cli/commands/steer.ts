import type { Command } from 'commander';
import { addInputArguments, type InputFlags, sendInput } from '../deliver.ts';

interface Flags extends InputFlags {
  now?: boolean;
  turn?: string;
}

export function define(command: Command): void {
  addInputArguments(command)
    .description("send input to the job's next step; it wakes an idle thread")
    .option('--now', 'also cut short what the model is writing')
    .option('--turn <id>', 'steer this turn, or nothing')
    .action((thread: string, text: string, flags: Flags) =>
      sendInput(thread, text, flags, { delivery: 'steer', now: flags.now, turnId: flags.turn }),
    );
}
