/** One chaos run: jobs go on all the time, and processes are killed under them. It stops at the first violation. */
import { EventEmitter, once, setMaxListeners } from 'node:events';
import { watch } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startAgent } from './agent.ts';
import { type Cluster, startCluster, type StoreKind } from './cluster.ts';
import { repeatedEffects, violations } from './invariants.ts';
import { type FinishedJob, runJob } from './job.ts';
import { type Random, randomFor } from './random.ts';

const JOBS_AT_ONCE = 4;
/** A kill follows one of these closely, so that brief phases are hit as often as long ones. */
const MOMENTS = [
  ...['input.admitted', 'turn.started', 'sample.started', 'item.completed', 'tool.started', 'tool.completed'],
  ...['hook.started', 'compaction.started', 'agent.spawned', 'turn.completed'],
  // The gap between an effect and its result is where a repeat would come from.
  ...Array<string>(5).fill('an effect'),
];
const MOMENT_WAIT_MS = 8000;
/** Long enough for its leases to lapse. */
const HOST_DOWN_MS = 12_000;
/** A job that has not finished this long after the last kill is stuck. */
const SETTLE_MS = 300_000;

export interface Options {
  store: StoreKind;
  seed: number;
  kills: number;
  journal: boolean;
  folder: string;
}

/** Throws if a promise was broken. */
export async function runChaos(options: Options) {
  const { seed, kills, folder } = options;
  const agent = await startAgent(seed);
  const cluster = await startCluster({ ...options, modelUrl: agent.url });
  const events = new EventEmitter();
  const failure = new AbortController();
  const { signal } = failure;
  setMaxListeners(0, signal);
  watch(join(cluster.ledger, 'effects'), { signal }, () => events.emit('an effect'));
  const victims: string[] = [];
  const finished: FinishedJob[] = [];
  const open = new Set<string>();

  async function runJobs() {
    while (victims.length < kills) {
      const id = `job-${finished.length + open.size + 1}`;
      const random = randomFor(seed, id);
      open.add(id);
      const place = {
        id,
        workspace: join(folder, id),
        portable: cluster.clients.length > 1 && random.below(2) === 0,
        random,
        signal,
      };
      const job = await runJob(random.pick(cluster.clients), { ...place, onEvent: ({ type }) => events.emit(type) });
      refuse([...violations(job, agent.sights, cluster.ledger)]);
      open.delete(id);
      finished.push(job);
    }
  }

  async function killAtRandom() {
    const random = randomFor(seed, 'kills');
    while (victims.length < kills) {
      refuse(repeatedEffects(cluster.ledger));
      const moment = random.pick(MOMENTS);
      const came = await once(events, moment, { signal: AbortSignal.timeout(MOMENT_WAIT_MS) }).catch(() => false);
      await sleep(random.below(2) * random.below(300), undefined, { signal });
      if (!cluster.workers.every((worker) => worker.isAlive())) throw new Error('A worker died by itself.');
      victims.push(await killOne(cluster, random));
      const when = came ? ` after ${moment}` : '';
      console.error(`kill ${victims.length} of ${kills}: ${victims.at(-1)}${when}; ${finished.length} jobs checked`);
    }
    await sleep(SETTLE_MS, undefined, { signal });
    throw new Error(`Stuck: ${[...open].join(', ')} did not finish.`);
  }

  const killing = killAtRandom();
  try {
    await Promise.race([killing, Promise.all(Array.from({ length: JOBS_AT_ONCE }, runJobs))]);
    return { victims, finished };
  } finally {
    failure.abort();
    await killing.catch(() => {});
    await cluster.stop();
    await agent.close();
  }
}

function refuse(found: string[]) {
  if (found.length > 0) throw new Error(found.join('\n'));
}

/** Resolves, with the victim's name, once it is back. */
async function killOne({ workers, workersByHost, temporal, postgres }: Cluster, random: Random) {
  const worker = random.pick(workers);
  const restarts = {
    worker: () => worker.restart(),
    Temporal: () => temporal.restart(),
    PostgreSQL: () => postgres?.restart(),
    'a host': async () => {
      const down = random.pick(workersByHost);
      await Promise.all(down.map((each) => each.kill()));
      await sleep(HOST_DOWN_MS);
      await Promise.all(down.map((each) => each.restart()));
    },
    everything: async () => {
      await Promise.all([temporal.kill(), ...workers.map((each) => each.kill())]);
      await Promise.all([temporal.restart(), postgres?.restart()]);
      await Promise.all(workers.map((each) => each.restart()));
    },
  };
  const others = ['Temporal', 'Temporal', 'everything', ...(postgres ? ['PostgreSQL', 'PostgreSQL', 'a host'] : [])];
  const victim = random.pick([...Array<string>(6).fill('worker'), ...others]);
  await restarts[victim]();
  return victim;
}
