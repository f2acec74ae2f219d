/** The model is done and nothing is pending. May the turn end? */
import type { BodyOf } from '../../protocol/events.ts';
import type { HookResult } from '../../protocol/hooks.ts';
import { turnKey } from '../../protocol/ids.ts';
import type { Parked, StopOutcome, StopRequest } from '../../protocol/lap.ts';
import type { Review } from '../../protocol/review.ts';
import { headAndTail } from '../../protocol/text.ts';
import { answerOf } from '../../store/turns.ts';
import type { CommandResult } from '../commands/command.ts';
import { describeEnd } from '../commands/describe.ts';
import { ended, halted, type Job, withJob } from '../job.ts';
import { withSoundSettings } from '../sampling/faults.ts';
import { outputSchemaOf } from '../sampling/output-schema.ts';
import type { Services } from '../services.ts';
import { type NamedResult, runHooks, runJournalled } from './run.ts';
import { stopVerdict } from './verdict.ts';

const MAX_SCHEMA_MISMATCHES = 3;
const MAX_UNTIL_OUTPUT = 10_000;

export function runStopHooks(services: Services, request: StopRequest): Promise<StopOutcome | Parked> {
  return withJob(services, request, (job) => withSoundSettings(job, () => askToStop(job, request)));
}

async function askToStop(job: Job, request: StopRequest): Promise<StopOutcome> {
  const { turn } = job;
  const key = `${job.turnId}/stop-${request.round}`;
  const log = job.services.store.log(job.threadId);
  if (await log.has(`${key}/prompt`)) return { kind: 'block' };
  const answer = await answerOf(log, turn);
  await job.save(); // A command may have gone on writing since the last call.

  const mismatch = await checkAnswer(job, answer);
  if (mismatch && turn.counts.schema_mismatches >= MAX_SCHEMA_MISMATCHES) {
    return ended('failed', `the final answer does not fit its schema: ${mismatch}`);
  }
  if (mismatch) {
    const prompt = `Your final answer does not fit its JSON Schema: ${mismatch}. Answer again, with the JSON alone.`;
    return block(job, key, 'output_schema', prompt);
  }
  if (turn.task.kind === 'review') return completeReview(job, answer ?? '');

  // An answer that went back for its schema was blocked by no hook.
  const stop_hook_active = request.stop_hook_active && turn.counts.stop_blocks > 0;
  const fields = { stop_hook_active, last_assistant_message: answer };
  const results = await Promise.all([
    runHooks(job, job.state.parent ? 'SubagentStop' : 'Stop', { key, fields }),
    runUntil(job, key),
  ]);
  if (job.interrupted.aborted) return halted(job);

  const verdict = stopVerdict(results.flat());
  if (verdict.kind === 'allow') return { kind: 'ended', ending: { status: 'completed' } };
  if (verdict.kind === 'stop')
    return { kind: 'ended', ending: { status: 'stopped', reason: verdict.reason ?? 'a stop hook said stop' } };
  const cap = job.settings.limits.stopHookBlocks;
  if (turn.counts.stop_blocks < cap) return block(job, key, 'stop_hook', verdict.prompt);
  const who = results[1][0]?.status === 'blocked' ? 'the --until command still fails' : 'a stop hook still blocks';
  return ended('limit_reached', `stop_hook_blocks: ${who} after ${cap} blocks`);
}

async function block(
  job: Job,
  key: string,
  source: BodyOf<'message.added'>['source'],
  text: string,
): Promise<StopOutcome> {
  await job.transact((tx) => tx.appendOnce(`${key}/prompt`, { type: 'message.added', source, role: 'user', text }));
  return { kind: 'block' };
}

async function checkAnswer(job: Job, answer: string | null): Promise<string | undefined> {
  const schema = await outputSchemaOf(job);
  if (!schema) return undefined;
  const { compileOutputSchema } = await import('../../protocol/output-schema.ts');
  return compileOutputSchema(schema)(answer ?? '');
}

async function completeReview(job: Job, answer: string): Promise<StopOutcome> {
  const { findings, verdict, summary } = JSON.parse(answer) as Review;
  await job.transact((tx) =>
    tx.appendOnce(turnKey(job.turnId, 'review'), { type: 'review.completed', findings, verdict, summary }),
  );
  return ended('completed');
}

/** Unlike a hook, it runs in the sandbox: it is likely to run code that the agent wrote. */
async function runUntil(job: Job, key: string): Promise<NamedResult[]> {
  const { until: command } = job.turn.options;
  if (!command) return [];
  const { sandbox, limits } = job.settings;
  const read = (result: CommandResult): HookResult => {
    if (result.status === 'exited' && result.exitCode === 0) return { status: 'completed' };
    const output = headAndTail(result.output, MAX_UNTIL_OUTPUT);
    return {
      status: 'blocked',
      reason: `The job is not done until \`${command}\` exits 0. It ${describeEnd(result)}.\n${output}`.trim(),
    };
  };
  const spec = { command, sandbox, timeoutMs: limits.commandTimeoutMs };
  return [await runJournalled(job, { run: `${key}/until`, event: 'Stop', id: 'until' }, spec, read)];
}
