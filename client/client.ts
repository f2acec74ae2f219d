import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { UsageError } from '../protocol/errors.ts';
import type { Portable } from '../protocol/events.ts';
import { checkThreadId } from '../protocol/ids.ts';
import type { Phase } from '../protocol/thread-state.ts';
import { type Env, hostId } from '../store/home.ts';
import { openStore } from '../store/open.ts';
import { Backend } from './backend.ts';
import { settingsOf, type SettingsOptions } from './options.ts';
import { statusOf, type ThreadStatus } from './status.ts';
import { newThreadId, Thread } from './thread.ts';
import { checkCommand } from './user-shell.ts';

export interface ConnectOptions {
  /** Where to read `LONGHAUL_*` and `TEMPORAL_*`. The default is `process.env`. */
  env?: Env;
}

export interface ThreadOptions extends SettingsOptions {
  id?: string;
  /** The workspace: a folder on this host. The default is the current one. */
  cwd?: string;
  /** Upload the folder to the store, so that any worker can run the thread. The folder itself is left alone. */
  portable?: boolean;
  /** A git URL to clone as a portable workspace, in place of a folder. */
  repo?: string;
  /** A command that runs after each restore of a portable workspace, such as `npm ci`. */
  setup?: string;
}

export interface Client {
  /** Creates the thread if its id is new. A thread that exists keeps its folder and settings. */
  openThread(options?: ThreadOptions): Promise<{ thread: Thread; created: boolean }>;
  /** Throws a `UsageError` if there is no such thread. */
  thread(id: string): Promise<Thread>;
  /** The most recently changed first. */
  list(options?: { status?: Phase; limit?: number }): Promise<ThreadStatus[]>;
  /** Ends this client's watches. Jobs go on. */
  close(): Promise<void>;
}

/** Opens the store. Temporal is reached when something is first sent, and nothing is started. */
export async function connect({ env = process.env }: ConnectOptions = {}): Promise<Client> {
  const backend = new Backend(env, await openStore(env));
  const { store } = backend;
  return {
    async openThread(options = {}) {
      const id = checkThreadId(options.id ?? newThreadId());
      const thread = new Thread(id, backend);
      if (await store.findState(id)) return { thread, created: false };
      const { parse, threadSettingsSchema } = await import('../protocol/schemas.ts');
      const settings = parse(threadSettingsSchema, settingsOf(options));
      const place = { ...(await filesOf(backend, id, options)), host: hostId(backend.home) };
      const created = await store.create(id, (tx) =>
        tx.append('created', { type: 'thread.created', ...place, settings }),
      );
      return { thread, created };
    },
    async thread(id) {
      return new Thread((await store.state(checkThreadId(id))).id, backend);
    },
    async list({ status, limit } = {}) {
      const liveHosts = await backend.liveHosts();
      return (await store.list({ phase: status, limit })).map((state) => statusOf(state, liveHosts));
    },
    close: () => backend.close(),
  };
}

export async function filesOf(
  backend: Backend,
  threadId: string,
  { cwd, portable, repo, setup }: ThreadOptions,
): Promise<{ cwd: string; workspace?: Portable }> {
  if (repo !== undefined && cwd !== undefined) throw new UsageError('Give a folder or a repository, not both.');
  if (!portable && repo === undefined) {
    if (setup !== undefined) throw new UsageError('A setup command needs a portable workspace or a repository.');
    return { cwd: workspaceFolder(cwd ?? '.') };
  }
  if (setup !== undefined) checkCommand(setup, 'The setup command');
  const { uploadClone, uploadFolder, withoutCredentials } = await import('./upload.ts');
  if (repo === undefined) {
    const folder = workspaceFolder(cwd ?? '.');
    return { cwd: folder, workspace: { snapshot: await uploadFolder(backend, threadId, folder), setup } };
  }
  const snapshot = await uploadClone(backend, threadId, repo);
  return { cwd: withoutCredentials(repo), workspace: { snapshot, cloned: true, setup } };
}

/** The folder's real path. Throws a `UsageError` if it is not a folder. */
export function workspaceFolder(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) throw new UsageError(`${resolve(path)} ${stats ? 'is not a folder' : 'does not exist'}.`);
  return realpathSync(path);
}
