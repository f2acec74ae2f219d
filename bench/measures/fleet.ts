/** Jobs at the pace of a real model, on one worker: what a step costs, and whether a crowd of them keeps up. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Turn } from '../../index.ts';
import { openStore } from '../../store/open.ts';
import { type Longhaul, longhaul } from '../subjects/longhaul.ts';
import { fact, median, none, percentile, round, type Row, under } from '../support/figures.ts';
import { postgresServer, type Temporal, temporalServer } from '../support/machine.ts';
import { benchModel, type Model, moment, type Script } from '../support/model.ts';

const RESPONSE_MS = 20_000;
/** A response ends with a remark, which streams for this long, and then a command. */
const REMARK = { pieces: 20, everyMs: 100 };
const OUTPUT_BYTES = 2000;
const STARTING_AT_ONCE = 4;

/** The window is three steps. It holds about one progress report of each job, which is more than a long job sends. */
export async function* stepCost(): AsyncGenerator<Row> {
  const [jobs, windowMs] = [20, 60_000];
  await using model = await benchModel();
  await using temporal = await temporalServer();
  await using postgres = await postgresServer();
  await using subject = await longhaul(model, temporal, { env: { LONGHAUL_STORE_URL: postgres.url } });
  await using _worker = await subject.worker();
  await subject.job((reply) => reply.answer('Done.'));
  await sleep(2000);
  yield fact('Actions for a job that answers at once', total(await temporal.actions()), '');

  const store = await openStore(subject.env);
  const count = async () => {
    const [stored] = await store.db.read<{ commits: number; bytes: number }>(
      `SELECT count(DISTINCT xmin::text)::int AS commits, pg_total_relation_size('events')::int AS bytes FROM events`,
    );
    return {
      ...stored!,
      steps: fleet.gaps().length,
      actions: await temporal.actions(),
      history: await historyBytes(temporal),
    };
  };
  const fleet = await staggered(model, subject, jobs);
  await sleep(RESPONSE_MS + 500); // Every job is under way, and no step is about to end.
  const [before] = await Promise.all([count(), sleep(windowMs)]);
  const after = await count();
  await Promise.all([fleet.stop(), store.close()]);

  const steps = after.steps - before.steps;
  const actions = (total(after.actions) - total(before.actions)) / steps;
  yield { ...fact('Actions for a step of 20 s', actions, ''), target: 'at most 5', met: actions <= 5 };
  for (const [type, sum] of after.actions) {
    const added = sum - (before.actions.get(type) ?? 0);
    if (added > 0) yield fact(`Of those, \`${type}\``, added / steps, '');
  }
  yield fact('Commits of the store for a step of 20 s', (after.commits - before.commits) / steps, '');
  yield fact(
    "What a step adds to the store's events, with their indexes",
    (after.bytes - before.bytes) / steps / 1000,
    ' kB',
  );
  yield fact("What a step adds to Temporal's histories", (after.history - before.history) / steps / 1000, ' kB');
}

/** `BENCH_SECONDS` shortens it, for a trial. */
export async function* fleet(jobs: number): AsyncGenerator<Row> {
  const seconds = Number(process.env.BENCH_SECONDS ?? 600);
  await using model = await benchModel();
  await using temporal = await temporalServer();
  await using subject = await longhaul(model, temporal);
  await using worker = await subject.worker();
  await subject.job((reply, step) => (step > 1 ? reply.answer('Done.') : reply.exec('true').finish()));

  const count = () => ({ worker: worker.cpuMs(), server: temporal.cpuMs() });
  const idle = count();
  const running = await staggered(model, subject, jobs);
  const before = count();
  await sleep(1000 * seconds);
  const after = count();
  const gaps = running.gaps();
  const failed = await running.stop();

  const what = `${jobs} jobs with responses of 20 s, for ${round(seconds)} s`;
  const steps = gaps.length;
  yield none(`${what}: failures`, failed);
  yield fact(`${what}: steps`, steps, '');
  yield fact(`${what}: the median gap between steps`, median(gaps), ' ms');
  yield under(1000, `${what}: the gap at the 99th percentile`, percentile(gaps, 99), ' ms');
  yield fact(`${what}: the longest gap`, percentile(gaps, 100), ' ms');
  yield fact(`${what}: the worker's peak memory`, worker.peakMemory(), ' MB');
  for (const part of ['worker', 'server'] as const) {
    yield fact(`${what}: the ${part}'s processor time for a step`, (after[part] - before[part]) / steps, ' ms');
    yield fact("The same for a job's start and first step", (before[part] - idle[part]) / jobs, ' ms');
  }
}

/**
 * Starts the jobs, a few at a time, and holds each after its first step. Then it lets them go at even intervals.
 * They work until `stop`, which returns how many did not complete.
 */
async function staggered(model: Model, subject: Longhaul, count: number) {
  const stopping = new AbortController();
  const release = moment();
  const script =
    (index: number, onHeld: () => void): Script =>
    async (reply, step) => {
      if (step === 2) {
        onHeld();
        await release.at;
        await sleep((index * RESPONSE_MS) / count);
      } else if (step > 2) {
        await sleep(RESPONSE_MS - REMARK.pieces * REMARK.everyMs);
        for (let piece = 0; piece < REMARK.pieces; piece++)
          await sleep(REMARK.everyMs, reply.delta('A few more words. '));
      }
      if (stopping.signal.aborted) reply.answer('Done.');
      else reply.exec(`seq ${step}000000 ${step}999999 | head -c ${OUTPUT_BYTES}`, { login: false }).finish();
    };
  const jobs: { gaps: number[] }[] = [];
  const turns: Turn[] = [];
  const startRest = async () => {
    while (jobs.length < count) {
      const held = moment();
      const job = model.job(script(jobs.length, held.mark));
      jobs.push(job);
      const thread = await subject.thread();
      turns.push(await thread.turnOf(await thread.send(job.prompt)));
      await held.at;
    }
  };
  await Promise.all(Array.from({ length: STARTING_AT_ONCE }, startRest));
  release.mark();
  return {
    gaps: () => jobs.flatMap(({ gaps }) => gaps.slice(1)),
    async stop() {
      stopping.abort();
      const stuck = sleep(6 * RESPONSE_MS, { status: 'stuck' }, { ref: false });
      const results = await Promise.all(turns.map((turn) => Promise.race([turn.result(), stuck])));
      return results.filter(({ status }) => status !== 'completed').length;
    },
  };
}

/** Of the open workflows. */
async function historyBytes({ client }: Temporal) {
  let bytes = 0;
  for await (const { workflowId } of client.workflow.list({ query: 'ExecutionStatus = "Running"' })) {
    bytes += (await client.workflow.getHandle(workflowId).describe()).historySize ?? 0;
  }
  return bytes;
}

function total(actions: Map<string, number>) {
  return [...actions.values()].reduce((sum, each) => sum + each, 0);
}
