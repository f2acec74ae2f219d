/** The other two contenders that run on Temporal: its own agent integration, and the floor. */
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { inProject, runProgram, scratch, type Temporal, workerProcess } from '../support/machine.ts';
import type { Model, Script } from '../support/model.ts';

async function workerOn(temporal: Temporal, program: string, env = {}) {
  const taskQueue = randomUUID();
  const worker = await workerProcess([inProject(program), temporal.address, taskQueue], env);
  const execute = (workflow: string, argument: unknown) =>
    temporal.client.workflow.execute(workflow, {
      ...{ taskQueue, workflowId: randomUUID(), args: [argument] },
      workflowExecutionTimeout: '5 minutes',
    });
  // Neither has anything to hand over.
  return { ...worker, taskQueue, execute, [Symbol.asyncDispose]: worker.kill };
}

/** `@temporalio/openai-agents`, with one tool, which is an activity that does nothing. */
export async function integration(model: Model, temporal: Temporal) {
  const env = { OPENAI_API_KEY: 'sk-scripted-model', OPENAI_BASE_URL: model.url };
  const worker = await workerOn(temporal, 'bench/peers/integration-worker.js', env);
  return {
    ...worker,
    async job(script: Script) {
      const { prompt, gaps } = model.job(script, { streams: false });
      await worker.execute('agent', prompt);
      return gaps;
    },
  };
}

/** A bare workflow with two empty activities a step: no model, no store and no tool. */
export async function floor(temporal: Temporal) {
  // Built beforehand, as Longhaul's is, so that the bundler is no part of the worker's memory.
  using folder = scratch();
  const BUNDLE = join(folder.path, 'bundle.js');
  const workflowsPath = inProject('bench/programs/floor-workflow.js');
  writeFileSync(BUNDLE, (await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('WARN') })).code);
  const worker = await workerOn(temporal, 'bench/programs/floor-worker.js', { BUNDLE });
  const client = [inProject('bench/programs/floor-client.js'), temporal.address, worker.taskQueue];
  return {
    ...worker,
    /** From the call of a connected client until the first activity. */
    start: () => untilActivity(async () => (await worker.execute('steps', 0))[0]),
    /** The same from the start of a client's process. */
    startFromProcess: () => untilActivity(() => runProgram(process.execPath, client, { env: {} })),
    async job(steps: number) {
      const times: number[] = await worker.execute('steps', steps);
      return times.slice(1).map((time, index) => time - times[index]!);
    },
  };
}

async function untilActivity(began: () => Promise<unknown>) {
  const start = performance.timeOrigin + performance.now();
  return Number(await began()) - start;
}
