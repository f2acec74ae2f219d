/** `npm run chaos`. It exits with 1 if a promise was broken. */
import { randomInt } from 'node:crypto';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { messageOf } from '../../protocol/errors.ts';
import type { StoreKind } from './cluster.ts';
import { hasMoved } from './invariants.ts';
import { ofType } from './job.ts';
import { runChaos } from './run.ts';

const STORES: StoreKind[] = ['sqlite', 'postgres'];

const { store: only, ...options } = new Command('npm run chaos --')
  .description('Kills workers and servers under running jobs, and checks that nothing is lost or repeated.')
  .addOption(new Option('--store <store>', 'only this store').choices(STORES))
  .option('--kills <number>', 'kills on each store', wholeNumber, 200)
  .option('--seed <number>', 'fixes the jobs and the sequence of kills', wholeNumber, randomInt(1, 1_000_000))
  .option('--no-journal', 'switch the call journal off, which must make the run fail')
  .parse()
  .opts<{ store?: StoreKind; kills: number; seed: number; journal: boolean }>();

// The servers and workers are ended when this process exits.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));

for (const store of only ? [only] : STORES) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'longhaul-chaos-')));
  console.log(`Chaos on ${store}, with seed ${options.seed}`);
  try {
    console.log(`PASSED on ${store}\n${summary(await runChaos({ ...options, store, folder }))}`);
    rmSync(folder, { recursive: true });
  } catch (error) {
    console.log(`FAILED on ${store}, with seed ${options.seed}. Its files are in ${folder}.\n${messageOf(error)}`);
    process.exit(1);
  }
}

function summary({ victims, finished }: Awaited<ReturnType<typeof runChaos>>) {
  const log = finished.flatMap(({ logs }) => [...logs.values()].flat());
  const calls = ofType(log, 'tool.completed');
  const kills = [...new Set(victims)].map((name) => [`kills of ${name}`, victims.filter((it) => it === name).length]);
  const rows = Object.entries({
    ...Object.fromEntries(kills),
    jobs: finished.length,
    'jobs that moved to another host': finished.filter(hasMoved).length,
    turns: ofType(log, 'turn.completed').length,
    inputs: ofType(log, 'input.delivered').length,
    calls: calls.length,
    'calls reported as unknown': calls.filter(({ status }) => status === 'unknown').length,
    'hook runs': ofType(log, 'hook.completed').length,
    compactions: ofType(log, 'compaction.completed').length,
    subagents: ofType(log, 'agent.spawned').length,
  });
  return rows.map(([name, number]) => `${String(number).padStart(7)} ${name}`).join('\n');
}

function wholeNumber(text: string) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}
