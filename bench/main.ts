/** `npm run bench [-- NAME...]` prints a Markdown table. */
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cpus, networkInterfaces, totalmem } from 'node:os';
import { exitOnSignals } from '../test/support/server-process.ts';
import { findProgram } from '../worker/programs.ts';
import { agentsApi } from './measures/agents-api.ts';
import { webConsole } from './measures/console.ts';
import { fleet, stepCost } from './measures/fleet.ts';
import { latency, listing, starting } from './measures/latency.ts';
import { crowd, integrationCrowd, parked, subagents, throughput } from './measures/load.ts';
import { compactions, growth, integrationLimit, longTurn } from './measures/long-jobs.ts';
import { portable } from './measures/portable.ts';
import { postgresCommits } from './measures/postgres.ts';
import { promptCache } from './measures/prompt-cache.ts';
import { recovery } from './measures/recovery.ts';
import { crowdRestart, restart } from './measures/restart.ts';
import { proxyDownload, sandboxSteps } from './measures/sandbox.ts';
import { server } from './measures/server.ts';
import { commandSteps, embeddedSteps, emptySteps, pacedSteps } from './measures/steps.ts';
import { trace } from './measures/trace.ts';
import type { Row } from './support/figures.ts';
import { inProject } from './support/machine.ts';

const MEASURES: Record<string, () => AsyncGenerator<Row>> = {
  'command-steps': commandSteps,
  'paced-steps': pacedSteps,
  'empty-steps': emptySteps,
  'embedded-steps': embeddedSteps,
  'sandbox-steps': sandboxSteps,
  'proxy-download': proxyDownload,
  'long-turn': longTurn,
  'integration-limit': integrationLimit,
  compactions,
  growth,
  'prompt-cache': promptCache,
  throughput,
  crowd,
  'integration-crowd': integrationCrowd,
  subagents,
  parked: () => parked(1000),
  'parked-small-cache': () => parked(1000, 200),
  'parked-10000': () => parked(10_000),
  fleet: () => fleet(300),
  'fleet-150': () => fleet(150),
  'step-cost': stepCost,
  'postgres-commits': postgresCommits,
  latency,
  starting,
  listing,
  recovery,
  restart,
  'crowd-restart': crowdRestart,
  portable,
  server,
  'agents-api': agentsApi,
  trace,
  console: webConsole,
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(MEASURES);
const unknown = names.find((name) => !Object.hasOwn(MEASURES, name));
if (unknown) {
  console.error(`There is no measure "${unknown}". Choose from: ${Object.keys(MEASURES).join(', ')}.`);
  process.exit(2);
}
process.exitCode = await (process.env.BENCH_OFFLINE ? report() : installAndGoOffline());

/** Everything runs in a network namespace that has only loopback, so no peer can call home. */
async function installAndGoOffline() {
  const peers = inProject('bench/peers');
  if (!existsSync(`${peers}/node_modules`)) execFileSync('npm', ['ci'], { cwd: peers, stdio: ['ignore', 2, 2] });
  await findProgram('temporal', process.env, console.error);
  const bwrap = await findProgram('bwrap', process.env, console.error);
  const command = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const options = { stdio: 'inherit', env: { ...process.env, BENCH_OFFLINE: '1' } } as const;
  return spawnSync(bwrap, ['--dev-bind', '/', '/', '--unshare-net', '--', ...command], options).status ?? 1;
}

async function report() {
  if (Object.keys(networkInterfaces()).join() !== 'lo') throw new Error('The network is not off. Unset BENCH_OFFLINE.');
  exitOnSignals();
  const memory = Math.round(totalmem() / 2 ** 30);
  console.log(`${cpus().length} cores of ${cpus()[0]?.model}, ${memory} GiB, Node ${process.version}\n`);
  console.log('| Measure | Result | Target |\n|---|---|---|');
  let failed = false;
  for (const name of names) {
    try {
      for await (const { measure, result, target = '', met } of MEASURES[name]!()) {
        console.log(`| ${measure} | ${result} | ${target}${met === false ? ': **missed**' : ''} |`);
      }
    } catch (error) {
      console.error(`${name} failed:`, error);
      failed = true;
    }
  }
  return failed ? 1 : 0;
}
