/** Puts a worker together. */
import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import { createActivities } from '../activities/activities.ts';
import { Attempts } from '../activities/attempts.ts';
import { createCommands } from '../activities/commands/commands.ts';
import { Janitor } from '../activities/commands/janitor.ts';
import { DeltaBeat } from '../activities/sampling/delta-beat.ts';
import { createModelClient } from '../activities/sampling/wire/client.ts';
import { networkLog } from '../activities/sandbox/network/log.ts';
import type { Services } from '../activities/services.ts';
import type { CustomTool } from '../activities/tools/define-tool.ts';
import { HeadStarts } from '../activities/tools/head-starts.ts';
import { createMcp } from '../activities/tools/mcp/mcp.ts';
import { runCall } from '../activities/tools/run-tool.ts';
import { createToolbox } from '../activities/tools/toolbox.ts';
import { Transcripts } from '../activities/transcript/transcripts.ts';
import { JobChanges } from '../activities/workspace/job-changes.ts';
import { Workspaces } from '../activities/workspace/workspaces.ts';
import { hostQueue } from '../protocol/ids.ts';
import { type Env, homePath, hostId, taskQueue } from '../store/home.ts';
import { sweepLeftovers } from '../store/leftovers.ts';
import { openStore } from '../store/open.ts';
import { pollerIdentity } from '../store/pollers.ts';
import { temporalTarget } from '../store/temporal-target.ts';
import { BEAT_MS, recordBeat, removeWorker } from '../store/workers.ts';
import { keepHeapsSmall } from './heap.ts';
import { createLogger } from './logger.ts';
import { startMonitor } from './monitor/monitor.ts';
import { ownServices } from './own-services.ts';
import { findProgram } from './programs.ts';
import { Rescue } from './rescue.ts';
import { installRuntime } from './runtime.ts';
import { loadSettings } from './settings/settings.ts';
import { sweepAbandoned } from './sweep.ts';
import { connectWorker, type Poller, pollerFactory, type PollerOptions, searchAttributeCheck } from './temporal.ts';

export interface WorkerOptions {
  /** Where to read `LONGHAUL_*`, `TEMPORAL_*` and provider keys. The default is `process.env`. */
  env?: Env;
  /** Made by `defineTool()`. Give every worker of a host the same ones. */
  tools?: readonly CustomTool[];
  /** How long `shutdown()` lets streams and calls finish before it hands them on. The default is 5000. */
  graceMs?: number;
  /** Shut down after this long with nothing to do. A job that waits, for a person or a timer, is nothing to do. */
  idleMs?: number;
}

export interface Worker {
  /** Resolves once the worker has shut down and let go of everything. */
  run(): Promise<void>;
  /** Takes no new work. Commands go on running, and the next worker of this host reports their results. */
  shutdown(): void;
}

/** For a worker that is not a process of its own, such as one Lambda invocation. */
export interface Hosting {
  /** Makes the poller of the shared queue, and that of the host's own. */
  createPoller: (options: PollerOptions) => Poller | Promise<Poller>;
  /**
   * Set where commands cannot outlive the worker: how long after `shutdown()` they are ended. What is left of `graceMs`
   * is for saving their results.
   */
  commandsMs?: number;
}

const IDLE_CHECK_MS = 250;

type Defer = (release: () => unknown) => void;

export async function createWorker(
  options: WorkerOptions = {},
  hosting: Hosting = { createPoller: pollerFactory() },
): Promise<Worker> {
  const releases: (() => unknown)[] = [];
  const release = async () => {
    for (const each of releases.splice(0).reverse()) await each();
  };
  try {
    const worker = await assemble(options, hosting, (each) => void releases.push(each));
    return { run: () => worker.run().finally(release), shutdown: () => worker.shutdown() };
  } catch (error) {
    await release();
    throw error;
  }
}

async function assemble(
  { env = process.env, tools = [], graceMs = 5000, idleMs }: WorkerOptions,
  hosting: Hosting,
  defer: Defer,
): Promise<Worker> {
  const logger = createLogger(env);
  const settings = loadSettings({ env, onWarning: (message) => logger.warn(message) });
  const target = await temporalTarget(env);
  const store = await openStore(env);
  defer(() => store.close());
  installRuntime(logger);
  keepHeapsSmall();
  const connection = await connectWorker(target);
  defer(() => connection.close());

  const { namespace } = target;
  const home = homePath(env);
  const temporal = new Client({ connection, namespace });
  const finder = (name: 'bwrap' | 'pasta') => () => findProgram(name, env, (message) => logger.info(message));
  const network = { pasta: finder('pasta'), services: ownServices(target, env), log: networkLog(store) };
  const commands = createCommands({ home, bwrap: finder('bwrap'), network });
  const countChanges = (threadId: string, turnId: string) => changes.count(threadId, turnId);
  const janitor = new Janitor(store, commands, countChanges, (err) =>
    logger.warn({ err }, 'Could not end the commands of a turn'),
  );
  const model = createModelClient();
  const mcp = createMcp();
  for (const part of [mcp, model, commands, janitor]) defer(() => part.close());

  const detach = new AbortController();
  setMaxListeners(0, detach.signal);
  const basics = { store, temporal, taskQueue: taskQueue(env), commands };
  const local = { ...basics, env, home, host: hostId(home), settings, detached: detach.signal };
  const untidy = (err: unknown) => logger.warn({ err }, 'Could not tidy the portable workspaces');
  const workspaces = new Workspaces(local, untidy);
  const changes = new JobChanges(local);
  defer(() => workspaces.close());
  const endCommands = () => workspaces.endCommands().catch(untidy);
  const { commandsMs } = hosting;
  if (commandsMs !== undefined) defer(endCommands);
  let polling = false;
  const { activitySlots, cachedJobs, heartbeatTimeoutMs } = settings.worker();
  const services: Services = {
    ...local,
    janitor,
    workspaces,
    changes,
    mcp,
    streamModel: model.stream,
    deltaBeat: new DeltaBeat(),
    headStarts: new HeadStarts(
      (request) => runCall(services, request),
      () => (polling ? activitySlots - attempts.count : 0),
    ),
    transcripts: new Transcripts(store, cachedJobs),
    tools: createToolbox({ ...basics, home }, tools),
    hasSearchAttributes: searchAttributeCheck(temporal),
  };
  const letGo = () => detach.abort(new Error('The worker is shutting down.'));
  const attempts: Attempts = new Attempts(services, letGo);
  defer(() => services.headStarts.allEnded());
  defer(() => (letGo(), attempts.settled()));

  defer(await startMonitor(env, { store, temporal, logger, isPolling: () => polling }));
  defer(sweepLeftovers(store, home, (err) => logger.warn({ err }, 'Could not remove the files of pruned threads')));

  const workerId = randomUUID();
  // Any worker runs any thread's shell. Its laps run only where its files are.
  const shared = {
    connection,
    namespace,
    activities: createActivities(attempts),
    activitySlots,
    cachedJobs,
    heartbeatTimeoutMs,
    graceMs,
    identity: await pollerIdentity(store, workerId),
  };
  const pollers = await Promise.all([
    hosting.createPoller({ ...shared, taskQueue: services.taskQueue }),
    hosting.createPoller({ ...shared, taskQueue: hostQueue(services.taskQueue, services.host) }),
  ]);
  await janitor.start();
  workspaces.start();
  const stopBeating = await beat(services, workerId, logger);
  defer(stopBeating);
  const onError = (err: unknown) => logger.debug({ err }, 'Could not look for lost activities');
  const rescue = new Rescue({ ...services, workerId, heartbeatTimeoutMs, attempts, onError });
  defer(() => rescue.stop());
  defer(sweepAbandoned(basics, (err) => logger.warn({ err }, 'Could not look for terminated turns')));

  let stopping = false;
  const shutdown = () => {
    if (commandsMs !== undefined && !stopping) {
      const timer = setTimeout(() => void endCommands(), commandsMs);
      defer(() => clearTimeout(timer));
    }
    stopping = true;
    polling = false;
    for (const poller of pollers) if (poller.getState() === 'RUNNING') poller.shutdown();
  };
  return {
    shutdown,
    async run() {
      logger.info(
        { host: services.host, taskQueue: services.taskQueue, namespace, store: store.db.name },
        'Worker started',
      );
      const runs = pollers.map((poller) => poller.run().finally(shutdown));
      polling = true;
      if (stopping) shutdown();
      if (idleMs !== undefined) {
        const since = performance.now();
        const isIdle = () => Math.min(attempts.idleMs(), performance.now() - since) >= idleMs;
        const timer = setInterval(() => isIdle() && shutdown(), IDLE_CHECK_MS);
        defer(() => clearInterval(timer));
      }
      await Promise.allSettled(runs);
      await Promise.all(runs);
    },
  };
}

/** Lets clients see that this host has a worker. Returns the way to stop. */
async function beat(
  { store, host, taskQueue: task_queue }: Services,
  id: string,
  logger: Logger,
): Promise<() => Promise<void>> {
  const record = { id, host, task_queue };
  const warn = (err: unknown) => logger.warn({ err }, 'Could not reach the store');
  // Not even the first may end the worker: it has to be there when a full disk has room again.
  await recordBeat(store.db, record).catch(warn);
  const timer = setInterval(() => void recordBeat(store.db, record).catch(warn), BEAT_MS);
  return async () => {
    clearInterval(timer);
    await removeWorker(store.db, record.id).catch(warn);
  };
}
