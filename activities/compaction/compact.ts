/** Replaces a conversation by its summary, in one write. Until that write, nothing is lost. */
import type { Item } from '../../protocol/items.ts';
import type { CompactOutcome, CompactRequest, Ended, Parked } from '../../protocol/lap.ts';
import { estimateTokens } from '../../protocol/text.ts';
import type { Usage } from '../../protocol/usage.ts';
import { firstWith, runHooks } from '../hooks/run.ts';
import { ended, halted, type Job, withJob } from '../job.ts';
import { overheadOf } from '../sampling/begin-step.ts';
import { fenced, orParkOnSettings, remedy, unpark } from '../sampling/faults.ts';
import type { Fault } from '../sampling/model.ts';
import { basePrompt } from '../sampling/prompts.ts';
import type { Services } from '../services.ts';
import { offerTools } from '../tools/offer.ts';
import { sizeOf } from '../transcript/conversation.ts';
import { compacted, shrink, SUMMARY_REQUEST } from './summary.ts';

/** A compaction has to bring the context this far under its limit, or the next one follows at once. */
const HEADROOM = 0.8;
const MAX_WITHOUT_HEADROOM = 3;
/** Of the limit, for the user's earlier messages. */
const HISTORY_SHARE = 0.1;
const MIN_REQUEST_CHARS = 1000;

type Summary = { kind: 'summary'; text: string; usage?: Usage };

export function compact(services: Services, request: CompactRequest): Promise<CompactOutcome> {
  return withJob(services, request, (job) =>
    orParkOnSettings(job, async () => {
      const key = `${job.turnId}/compaction-${request.number}`;
      const done = await services.store.log(job.threadId).has(key);
      return (
        (done ? undefined : await summariseAndReplace(job, key)) ??
        (await hookSaysStop(job, 'PostCompact', key)) ?? { kind: 'compacted' }
      );
    }),
  );
}

async function summariseAndReplace(job: Job, key: string): Promise<Parked | Ended | undefined> {
  const { turn, services } = job;
  const limit = job.settings.model.autoCompactTokenLimit;
  const conversation = await services.transcripts.of(job.state);
  const overhead = overheadOf(turn, (await offerTools(job)).tools);
  const before = conversation.tokens(() => overhead);
  if (!conversation.compactable && turn.task.kind === 'compact')
    return ended('completed', 'there was nothing to compact');
  if (!conversation.compactable || turn.counts.compactions_without_headroom >= MAX_WITHOUT_HEADROOM) {
    return ended(
      'limit_reached',
      `context window: compaction cannot bring the context (about ${before} tokens) under its limit`,
    );
  }
  const stopped = await hookSaysStop(job, 'PreCompact', key);
  if (stopped) return stopped;

  const { seq: epoch } = await job.transact((tx, now) => {
    unpark(tx, now);
    return tx.append(`attempt/${tx.state.seq}`, {
      type: 'compaction.started',
      trigger: triggerOf(job),
      tokens: before,
    });
  });
  // What the model has not answered is kept as it is, so it is not summarised too.
  const summary = await summarise(
    job,
    epoch,
    conversation.items.filter((item) => item.type !== 'prompt' || !conversation.unanswered.includes(item)),
  );
  if (summary.kind !== 'summary') return summary;

  const items = compacted(conversation, summary.text, 4 * limit * HISTORY_SHARE);
  const tokens = estimateTokens(overhead + sizeOf([...conversation.context.values(), ...items]));
  // The estimate can be far too low. What the provider counted after the last compaction shows that.
  const headroom = Math.max(tokens, conversation.floor ?? 0) < limit * HEADROOM;
  const completed = { items, tokens, headroom, usage: summary.usage };
  await fenced(job, epoch, (tx) => tx.append(key, { type: 'compaction.completed', ...completed }));
  return undefined;
}

/** A request that overflows is halved and sent again. */
async function summarise(job: Job, epoch: number, history: Item[]): Promise<Summary | Parked | Ended> {
  for (let room = Math.min(sizeOf(history), 4 * job.settings.model.contextWindow); ; room /= 2) {
    const items = [basePrompt(job.turn), ...shrink(history, room), SUMMARY_REQUEST];
    const answer = await ask(job, items).catch((error: unknown) => {
      if (!job.interrupted.aborted) throw error;
    });
    if (!answer) return halted(job);
    if ('kind' in answer) return answer;
    const obstacle = await remedy(job, epoch, answer, items);
    if (obstacle.kind !== 'context_full') return obstacle;
    if (room < MIN_REQUEST_CHARS)
      return ended('limit_reached', 'context window: not even the request for a summary fits');
  }
}

async function ask({ services, settings, threadId, interrupted }: Job, items: Item[]): Promise<Summary | Fault> {
  const { provider, model } = settings;
  const signal = AbortSignal.any([interrupted, services.detached]);
  const loadImage = ({ blob }: { blob: string }) => services.store.getBlob(blob);
  let text = '';
  for await (const event of services.streamModel({ provider, model, threadId, items, tools: [], loadImage, signal })) {
    if (event.type === 'fault') return event.fault;
    if (event.type === 'item' && event.item.type === 'message') text = `${text}\n\n${event.item.text}`.trim();
    if (event.type !== 'done') continue;
    // With the context this full, a summary that is cut off has most likely run into the window.
    if (event.outputLimit) return { code: 'context_length_exceeded', message: 'The summary was cut off.' };
    if (text) return { kind: 'summary', text, usage: event.usage };
  }
  return { code: 'empty_summary', message: 'The summary was empty.' };
}

async function hookSaysStop(job: Job, event: 'PreCompact' | 'PostCompact', key: string): Promise<Ended | undefined> {
  const trigger = triggerOf(job);
  const stop = firstWith('stopped', await runHooks(job, event, { key, subjects: [trigger], fields: { trigger } }));
  return stop && ended('stopped', stop.reason ?? `a ${event} hook said stop`);
}

function triggerOf({ turn }: Job): 'auto' | 'manual' {
  return turn.task.kind === 'compact' ? 'manual' : 'auto';
}
