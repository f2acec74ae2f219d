/**
 * The model of a chaos run. Like a real one, it knows only what the request says: asked again for a step that is not in
 * the transcript, it makes the same calls under new ids.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { type Exchange, startModel } from '../support/model.ts';
import { type Random, randomFor } from './random.ts';

export const INPUT = /input-\d+/g;
export const EFFECT = /effect:[\w.:-]+/g;
const OVER_THE_LIMIT = { usage: { input_tokens: 460_000 } };

/** What one request showed the model. */
export interface Sight {
  /** The inputs that were messages of their own, in order. */
  inputs: string[];
  /** Those, and the ones that the model's own summary names. */
  known: string[];
  rejection?: string;
}

type Call = (reply: Exchange, effect: string, random: Random) => unknown;

const command: Call = (reply, effect, random) =>
  reply.exec(`echo ${effect} >> "$LEDGER/effects"; sleep 0.${random.below(6)}`, { yield_time_ms: 30_000 });
const patch: Call = (reply, effect) =>
  reply.patch(`*** Begin Patch\n*** Update File: left\n+${effect}\n*** Update File: right\n+${effect}\n*** End Patch`);
const charge: Call = (reply, effect) => reply.call('charge_card', { effect });
const spawn: Call = (reply) => reply.call('spawn_agent', { task: 'Do your part.' });
const wait: Call = (reply) => reply.call('wait_agent');
const mail: Call = (reply, effect) => reply.call('message_agent', { agent_id: 'parent', message: effect });

export async function startAgent(seed: number) {
  const model = await startModel({ keep: false });
  const sights = new Map<string, Sight[]>();
  const faults = randomFor(seed, 'provider');
  model.script(async (reply) => {
    const { threadId, story, raw, pairingError: rejection } = reply;
    const inputs = story.flatMap((entry) => /^U:(input-\d+)$/.exec(entry)?.[1] ?? []);
    const known = [...new Set([...(/I was told: .*/.exec(story.join('\n'))?.[0].match(INPUT) ?? []), ...inputs])];
    sights.set(threadId, [...(sights.get(threadId) ?? []), { inputs, known, rejection }]);

    const done = Math.max(0, ...[...raw.matchAll(/\[step (\d+)\]/g)].map(([, step]) => Number(step)));
    if (faults.below(20) === 0) return reply.fail(503);
    if (!story.at(-1)?.includes('<compaction_request>')) return work(reply, seed, done + 1, faults.below(15) === 0);
    reply.delta(`I have done [step ${done}].`);
    await sleep(200);
    return reply.answer(` I was told: ${known.join(' ')}`);
  });
  return { url: model.url, close: model.close, sights };
}

async function work(reply: Exchange, seed: number, step: number, cut: boolean) {
  const { threadId } = reply;
  const random = randomFor(seed, threadId, step);
  const calls = callsOf(threadId.includes('.agent-'), step, random);
  reply.delta(calls.length > 0 ? `[step ${step}]` : 'Done.');
  for (const [place, call] of calls.entries()) {
    await sleep(random.below(100));
    call(reply, `effect:${threadId}:${step}:${place}`, random);
  }
  await sleep(random.below(200));
  return cut ? reply.cut() : reply.finish(calls.length > 0 && step % 3 === 2 ? OVER_THE_LIMIT : {});
}

function callsOf(isSubagent: boolean, step: number, random: Random): Call[] {
  const any = () => random.pick([command, command, patch, charge]);
  const plan = isSubagent
    ? [[any(), mail], [any()]]
    : [[charge, command], [any()], [spawn, any()], [patch], [any(), any()], [wait]];
  return plan[step - 1] ?? [];
}
