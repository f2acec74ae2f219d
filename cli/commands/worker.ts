import { type Command, Option } from 'commander';
import { duration } from '../options.ts';

export function define(command: Command): void {
  const idle = new Option('--exit-when-idle [duration]', 'exit after this long with nothing to do');
  command
    .description('run a worker in the foreground, until SIGTERM or Ctrl-C drains it')
    .addOption(idle.preset('60s').argParser(duration))
    .action(work);
}

async function work({ exitWhenIdle }: { exitWhenIdle?: number }): Promise<void> {
  const { createWorker } = await import('../../worker/worker.ts');
  const worker = await createWorker({ idleMs: exitWhenIdle });
  // Once only: a second signal ends the process at once, which costs jobs nothing but time.
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => worker.shutdown());
  await worker.run();
}
