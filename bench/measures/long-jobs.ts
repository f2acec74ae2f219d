/** Whether time, memory and history stay in bounds as one job grows. */
import { complete, longhaul } from '../subjects/longhaul.ts';
import { integration } from '../subjects/temporal-workers.ts';
import { fact, median, ratio, round, type Row, timed, under } from '../support/figures.ts';
import { type Temporal, temporalServer } from '../support/machine.ts';
import { benchModel, calling, moment, type Script } from '../support/model.ts';

const NO_COMPACTION = 'model_context_window = 100000000';

export async function* longTurn(): AsyncGenerator<Row> {
  const steps = 10_000;
  await using model = await benchModel();
  await using temporal = await temporalServer();
  await using subject = await longhaul(model, temporal, { config: NO_COMPACTION });
  await using worker = await subject.workerWithTool();
  const memory = new Map<number, number>();
  const script = calling('nothing', steps);
  const gaps = await subject.job((reply, step) => {
    if (step === steps / 10 || step === steps) memory.set(step, worker.memory());
    return script(reply, step);
  });

  const around = (step: number) => median(gaps.slice(step - 50, step + 50));
  for (const step of [100, 1000, 3000, steps]) yield fact(`Step ${round(step)} of one turn`, around(step), ' ms');
  yield ratio('Step 3,000 to step 100', [around(3000)], [around(100)], { atMost: 1.5 });
  for (const [step, used] of memory) yield fact(`The worker's memory at step ${round(step)}`, used, ' MB');
  const { events, bytes } = await histories(temporal);
  yield under(10_000, '10,000 steps: the longest history', Math.max(...events), ' events');
  yield under(5, '10,000 steps: the largest history', Math.max(...bytes) / 1e6, ' MB');
  yield under(4, '10,000 steps: history for each step', bytes.reduce((a, b) => a + b) / steps / 1000, ' kB');
}

export async function* integrationLimit(): AsyncGenerator<Row> {
  await using model = await benchModel();
  await using temporal = await temporalServer();
  await using peer = await integration(model, temporal);
  let reached = 0;
  const script = calling('nothing', 3000);
  const ending = await peer
    .job((reply, step) => script(reply, (reached = step)))
    .catch((error) => error.cause?.message);
  const result = Array.isArray(ending) ? 'completes' : `ends at step ${round(reached)}: ${ending}`;
  yield { measure: 'A turn of 3,000 steps on the integration', result };
}

export async function* compactions(): AsyncGenerator<Row> {
  await using model = await benchModel();
  await using temporal = await temporalServer();
  await using subject = await longhaul(model, temporal, { config: 'model_context_window = 50000' });
  await using worker = await subject.worker();
  const memory: number[] = [];
  await subject.job((reply, step) => {
    if (reply.raw.includes('<compaction_request>')) {
      memory.push(worker.memory());
      return reply.answer('Numbers have been printed.');
    }
    return memory.length < 200 ? reply.exec(`seq ${step} ${step + 6000}`).finish() : reply.answer('Done.');
  });
  for (const from of [0, 40, 90, 190]) {
    yield fact(`The worker's memory, compactions ${from + 1} to ${from + 10}`, memory.slice(from, from + 10), ' MB');
  }
}

/** The same job at a usual size and at ten times that. */
export async function* growth(): AsyncGenerator<Row> {
  await using model = await benchModel();
  await using temporal = await temporalServer();
  await using subject = await longhaul(model, temporal, { config: NO_COMPACTION });
  await using worker = await subject.workerWithTool();
  await subject.job(calling('true', 200));

  for (const megabytes of [50, 500]) {
    const print: Script = (reply, step) => {
      const cmd = `yes 'a line of output' | head -c ${megabytes}000000`;
      return step === 1 ? reply.exec(cmd, { yield_time_ms: 30_000 }).finish() : reply.answer('Done.');
    };
    const before = worker.memory();
    worker.resetPeak();
    yield fact(`${megabytes} MB of output: time`, (await timed(() => subject.job(print))) / 1000, ' s');
    yield under(50, `${megabytes} MB of output: added to the worker's memory`, worker.peakMemory() - before, ' MB');
  }

  for (const kilobytes of [300, 3000]) {
    const { prompt, gaps } = model.job(calling('nothing', 60));
    await complete(await subject.thread(), `${prompt} ${'word '.repeat(kilobytes * 200)}`);
    yield fact(`Step with a transcript of ${round(kilobytes)} kB`, median(gaps), ' ms');
  }

  for (const steers of [25, 250]) {
    const [asked, steered] = [moment(), moment()];
    const { prompt } = model.job(async (reply) => {
      asked.mark();
      await steered.at;
      reply.answer('Done.');
    });
    const thread = await subject.thread();
    const done = complete(thread, prompt);
    await asked.at;
    const elapsed = await timed(async () => {
      for (let index = 0; index < steers; index++) await thread.steer(`Steer ${index}.`);
      steered.mark();
      await done;
    });
    yield fact(`${steers} steers into one step: time for each`, elapsed / steers, ' ms');
  }
}

async function histories({ client }: Temporal) {
  const [events, bytes]: [number[], number[]] = [[], []];
  for await (const { workflowId, runId } of client.workflow.list()) {
    const { historyLength, historySize } = await client.workflow.getHandle(workflowId, runId).describe();
    events.push(historyLength);
    bytes.push(historySize!);
  }
  return { events, bytes };
}
