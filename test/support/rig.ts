import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { expect, inject, onTestFinished } from 'vitest';
import type { ThreadOptions } from '../../client/client.ts';
import { connect, createWorker, type Thread, type ThreadEvent, type WorkerOptions } from '../../index.ts';
import type { EventOf } from '../../protocol/events.ts';
import type { Env } from '../../store/home.ts';
import { openStore } from '../../store/open.ts';
import { createWorker as assembleWorker } from '../../worker/worker.ts';
import { startApi } from './api.ts';
import { KeptPollers } from './kept-pollers.ts';
import { startModel } from './model.ts';
import { scratchFolder } from './settings-home.ts';
import { spawnWorker, type WorkerProcessOptions } from './worker-process.ts';

declare module 'vitest' {
  export interface ProvidedContext {
    /** The rig's client goes through a server, so that the same tests hold both transports to the same behaviour. */
    overHttp?: boolean;
  }
}

export type Rig = Awaited<ReturnType<typeof startRig>>;

interface RigOptions {
  /** The text of `config.toml`. */
  config?: string;
  /** By event: a command, or the groups of `hooks.json`. */
  hooks?: Record<string, string | object[]>;
  /** Files of the workspace, by relative path. */
  files?: Record<string, string | Uint8Array>;
  env?: Env;
  tools?: WorkerOptions['tools'];
  model?: Parameters<typeof startModel>[0];
  /** False leaves it to the test to start one. `own` gives it a task queue that no other test has used. */
  worker?: false | 'own';
}

/** A home, a workspace, a scripted model, a client and a worker, on a task queue that no other test is using. All end with the test. */
export async function startRig(options: RigOptions = {}) {
  const [home, workspace] = [scratchFolder(), scratchFolder()];
  const model = await startModel(options.model);
  onTestFinished(() => model.close());
  const kept = mayShare(options) ? KeptPollers.take(inject('temporalAddress')) : undefined;
  if (kept) writeFileSync(join(home, 'host-id'), kept.host);
  const env: Env = {
    PATH: process.env.PATH,
    HOME: process.env.HOME,
    LONGHAUL_HOME: home,
    LONGHAUL_TASK_QUEUE: kept?.taskQueue ?? `test-${randomUUID()}`,
    LONGHAUL_LOG_LEVEL: process.env.LONGHAUL_LOG_LEVEL ?? 'silent',
    TEMPORAL_ADDRESS: inject('temporalAddress'),
    OPENAI_API_KEY: 'sk-key-of-the-rig',
    OPENAI_BASE_URL: model.url,
    ...options.env,
  };
  const write = (path: string, content: string | Uint8Array) => {
    mkdirSync(dirname(join(workspace, path)), { recursive: true });
    writeFileSync(join(workspace, path), content);
  };
  for (const [path, content] of Object.entries(options.files ?? {})) write(path, content);
  const configure = (config: string) => writeFileSync(join(home, 'config.toml'), config);
  const config = options.worker === false ? withQuickHeartbeat(options.config) : options.config;
  if (config) configure(config);
  if (options.hooks) writeFileSync(join(home, 'hooks.json'), hooksFile(options.hooks));

  const startWorker = async (given: WorkerOptions = {}) => {
    const worker = await createWorker({ env, tools: options.tools, graceMs: 0, ...given });
    const running = worker.run();
    const stop = () => (worker.shutdown(), running);
    onTestFinished(stop);
    return { stop };
  };
  const worker = kept
    ? await workerOn(kept, { env, tools: options.tools })
    : options.worker === false
      ? undefined
      : await startWorker();
  const client = inject('overHttp')
    ? (await (await startApi(env)).user('admin', 'rig')).client
    : await connect({ env });
  onTestFinished(() => client.close());

  return {
    ...{ home, workspace, env, model, client, worker, startWorker, write, configure },
    /** A worker in a process of its own, to kill, freeze and restart. It runs the last build. */
    spawnWorker: async ({ env: more, ...given }: WorkerProcessOptions & { env?: Env } = {}) => {
      const spawned = await spawnWorker({ ...env, ...more }, given);
      onTestFinished(spawned.kill);
      return spawned;
    },
    /** A new thread on the workspace. */
    thread: async (given?: ThreadOptions) => (await client.openThread({ cwd: workspace, ...given })).thread,
    /** A file of the workspace, or nothing if there is none. */
    read: (path: string) =>
      existsSync(join(workspace, path)) ? readFileSync(join(workspace, path), 'utf8') : undefined,
  };
}

function mayShare({ worker, config = '', env = {} }: RigOptions) {
  const isElsewhere = ['TEMPORAL_ADDRESS', 'LONGHAUL_TASK_QUEUE', 'LONGHAUL_STORE_URL'].some((name) => name in env);
  return worker === undefined && !isElsewhere && !config.includes('activity_slots');
}

async function workerOn(kept: KeptPollers, options: WorkerOptions) {
  const worker = await assembleWorker({ ...options, graceMs: 0 }, kept);
  // A worker asks for frequent collections to keep its heap small, which is slow in a process that holds many tests.
  setFlagsFromString('--heap-growing-percent=0');
  const running = worker.run();
  const shutdown = () => (worker.shutdown(), running);
  onTestFinished(async () => {
    const store = await openStore(options.env!);
    kept.forget((await store.changedSince('')).map(({ id }) => id));
    const schedules = await store.db.read(`SELECT 1 FROM blob_refs WHERE thread_id LIKE 'schedule/%'`);
    await store.close();
    // A schedule outlives its test, and holds its name in the task queue.
    if (schedules.length > 0) await kept.end();
    await shutdown();
    kept.giveBack();
  });
  return { stop: () => kept.end().then(shutdown) };
}

/** A test that starts its own workers is likely to kill them, and should not wait long for Temporal to notice. */
function withQuickHeartbeat(config = '') {
  const table = '[worker]\nheartbeat_timeout_ms = 2000';
  return config.includes('[worker]') ? config.replace('[worker]', table) : `${config}\n${table}\n`;
}

/** The thread's events so far, or those of one type. */
export async function eventsOf(thread: Thread): Promise<ThreadEvent[]>;
export async function eventsOf<Type extends ThreadEvent['type']>(thread: Thread, type: Type): Promise<EventOf<Type>[]>;
export async function eventsOf(thread: Thread, type?: string) {
  const events = [];
  for await (const event of thread.events()) if (!type || event.type === type) events.push(event);
  return events;
}

/** Waits for the first such event, which may already be in the log. */
export async function eventOf<Type extends ThreadEvent['type']>(
  thread: Thread,
  type: Type,
  matches: (event: EventOf<Type>) => unknown = () => true,
) {
  for await (const event of thread.watch()) {
    if (event.type === type && matches(event as EventOf<Type>)) return event as EventOf<Type>;
  }
  throw new Error('unreachable: a watch never ends');
}

/** Waits for the end of a turn, by its number. */
export function endOf(thread: Thread, turn = 1) {
  return eventOf(thread, 'turn.completed', ({ turn_id }) => turn_id === `turn-${turn}`);
}

/** A shell command that waits until the workspace has this file. */
export function gate(file: string) {
  return `while [ ! -e ${file} ]; do sleep 0.02; done`;
}

function hooksFile(hooks: NonNullable<RigOptions['hooks']>) {
  const groupsOf = (command: string | object[]) =>
    typeof command === 'string' ? [{ hooks: [{ type: 'command', command }] }] : command;
  return JSON.stringify({
    hooks: Object.fromEntries(Object.entries(hooks).map(([event, given]) => [event, groupsOf(given)])),
  });
}

/** Matches the end of a turn that a brake stopped. */
export function limitReached(reason: string) {
  return { status: 'limit_reached', reason: expect.stringContaining(reason) };
}
