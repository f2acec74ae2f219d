import type { Command } from 'commander';
import { addInputArguments, type InputFlags, sendInput } from '../deliver.ts';

export function define(command: Command): void {
  addInputArguments(command)
    .description("send input to the job's next step; it wakes nothing")
    .action((thread: string, text: string, flags: InputFlags) =>
      sendInput(thread, text, flags, { delivery: 'inject' }),
    );
}
