/** The demo's folders and environment. It touches nothing of the user's own home, store or task queue. */
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { isEmbedded, stackStatus, stopStack } from '../../worker/stack/stack.ts';
import { EXIT } from '../exit-codes.ts';
import { HOOKS, PROJECT } from './story.ts';

/** Makes the folders, and points this process at them and at the scripted model. */
export function setStage(modelUrl: string): { home: string; workspace: string; threadId: string } {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'longhaul-demo-')));
  const [home, workspace] = [join(folder, 'home'), join(folder, 'project')];
  mkdirSync(home, { mode: 0o700 });
  mkdirSync(workspace);
  writeFileSync(join(home, 'hooks.json'), JSON.stringify(HOOKS, null, 2));
  for (const [name, text] of Object.entries(PROJECT)) writeFileSync(join(workspace, name), text);
  delete process.env.LONGHAUL_STORE_URL;
  delete process.env.LONGHAUL_TASK_QUEUE;
  Object.assign(process.env, { LONGHAUL_HOME: home, OPENAI_BASE_URL: modelUrl, OPENAI_API_KEY: 'no-key-is-needed' });
  Object.assign(process.env, { NO_PROXY: '127.0.0.1', no_proxy: '127.0.0.1' });
  return { home, workspace, threadId: basename(folder).replace('longhaul-', '') };
}

/** Sees that the job will have a worker. Returns the way to stop it. */
export async function provideWorker(threadId: string, keepStack: boolean): Promise<() => Promise<unknown>> {
  const { env } = process;
  if (await isEmbedded(env)) {
    if (keepStack) return async () => {};
    endStackOnExit();
    return () => stopStack(env);
  }
  // The server's own workers have another store, so they must not get this job.
  env.LONGHAUL_TASK_QUEUE = threadId;
  env.LONGHAUL_LOG_LEVEL ??= 'error';
  const { createWorker } = await import('../../worker/worker.ts');
  const worker = await createWorker({ graceMs: 0 });
  const running = worker.run();
  return () => (worker.shutdown(), running);
}

/** The stack is detached, and nobody would think to look for one in a scratch home. */
function endStackOnExit(): void {
  process.once('exit', () => {
    const { pid, alive } = stackStatus(process.env).processes.keeper;
    if (pid && alive) process.kill(pid, 'SIGTERM');
  });
  for (const signal of ['SIGHUP', 'SIGTERM']) process.once(signal, () => process.exit(EXIT.interrupted));
  // While a turn is followed, Ctrl-C has a listener that interrupts it.
  process.prependListener('SIGINT', () => process.listenerCount('SIGINT') === 1 && process.exit(EXIT.interrupted));
}
