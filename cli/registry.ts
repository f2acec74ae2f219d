import type { Command } from 'commander';

/** The help loads every command's file, so a file imports what is heavy inside its action. */
type Load = () => Promise<{ define(command: Command): void }>;

/** Every command, under its heading in the help. */
export const COMMANDS: Record<string, Record<string, Load>> = {
  'Start work': {
    run: () => import('./commands/run.ts'),
  },
  'Guide a job': {},
  'Look at a job': {
    trace: () => import('./commands/trace.ts'),
  },
  'Keep history': {},
  Operate: {
    up: () => import('./commands/up.ts'),
    down: () => import('./commands/down.ts'),
    worker: () => import('./commands/worker.ts'),
  },
};
