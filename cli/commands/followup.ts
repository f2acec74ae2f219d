import type { Command } from 'commander';
import { addInputArguments, type InputFlags, sendInput } from '../deliver.ts';
import { readSchema } from '../input.ts';
import { addTurnFlags, optionsFrom, type TurnFlags } from '../options.ts';
import { checkKeptSettings } from '../prepare.ts';

interface Flags extends InputFlags, TurnFlags {
  until?: string;
  outputSchema?: string;
}

export function define(command: Command): void {
  addInputArguments(command)
    .description('queue input for a turn of its own, after the open one')
    .option('--until <command>', 'its turn is not done until this command exits 0')
    .option('--output-schema <file>', "a JSON Schema that its turn's answer must match")
    .action(followup);
  addTurnFlags(command);
}

async function followup(threadId: string, text: string, flags: Flags): Promise<void> {
  const checks = { until: flags.until, outputSchema: await readSchema(flags.outputSchema) };
  const options = { ...optionsFrom(flags), ...checks, delivery: 'followup' } as const;
  await sendInput(threadId, text, flags, options, async (thread) => checkKeptSettings(await thread.status(), options));
}
