import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ThreadOptions } from '../../client/client.ts';
import { connect, type Thread } from '../../index.ts';
import type { Env } from '../../store/home.ts';
import { inProject, runProgram, scratch, type Temporal, workerProcess } from '../support/machine.ts';
import type { Model, Script } from '../support/model.ts';

export type Longhaul = Awaited<ReturnType<typeof longhaul>>;

const CLI = inProject('dist/cli/main.js');

/** A new home and workspace. Without `temporal`, the CLI starts the embedded stack. */
export async function longhaul(model: Model, temporal?: Temporal, { config = '', env: given = {} as Env } = {}) {
  const folder = scratch();
  const [home, workspace] = [join(folder.path, 'home'), join(folder.path, 'workspace')];
  for (const path of [home, workspace]) mkdirSync(path);
  writeFileSync(join(home, 'config.toml'), config);
  const env = {
    ...{ PATH: process.env.PATH, HOME: process.env.HOME, LONGHAUL_HOME: home, TEMPORAL_ADDRESS: temporal?.address },
    ...{ LONGHAUL_TASK_QUEUE: randomUUID(), OPENAI_API_KEY: 'sk-scripted-model', OPENAI_BASE_URL: model.url, ...given },
  };
  const client = await connect({ env });
  const cli = (...args: string[]) => runProgram(process.execPath, [CLI, ...args], { env, cwd: workspace });
  const thread = async (options?: ThreadOptions) => (await client.openThread({ cwd: workspace, ...options })).thread;
  return {
    ...{ home, workspace, env, client, cli, thread },
    /** `longhaul worker`. */
    worker: () => workerProcess([CLI, 'worker'], env),
    /** A worker that also has a tool that does nothing. */
    workerWithTool: () => workerProcess([inProject('bench/programs/longhaul-worker.js')], env),
    /** Runs a job with nobody watching, and returns its gaps. */
    async job(script: Script, on?: Thread) {
      const { prompt, gaps } = model.job(script);
      await complete(on ?? (await thread()), prompt);
      return gaps;
    },
    /** Runs a job under `longhaul run`, and returns its gaps. */
    async run(script: Script, ...flags: string[]) {
      const { prompt, gaps } = model.job(script);
      await cli('run', prompt, ...flags);
      return gaps;
    },
    async [Symbol.asyncDispose]() {
      await client.close();
      if (!temporal) await cli('down');
      folder[Symbol.dispose]();
    },
  };
}

export async function complete(thread: Thread, prompt: string) {
  const { status, reason } = await thread.run(prompt);
  if (status !== 'completed') throw new Error(`A job ended as ${status}: ${reason}`);
}
