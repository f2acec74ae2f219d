import type { Command } from 'commander';

export function define(command: Command): void {
  command.description('run a worker in the foreground, until SIGTERM or Ctrl-C drains it').action(work);
}

async function work(): Promise<void> {
  const { createWorker } = await import('../../worker/worker.ts');
  const worker = await createWorker();
  // Once only: a second signal ends the process at once, which costs jobs nothing but time.
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => worker.shutdown());
  await worker.run();
}
