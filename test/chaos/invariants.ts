/** What must hold of a finished job. The log is checked against what the model saw and what is on the disk. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { ThreadEvent } from '../../index.ts';
import { EFFECT, type Sight } from './agent.ts';
import { type FinishedJob, ofType } from './job.ts';

export function* violations(job: FinishedJob, sights: Map<string, Sight[]>, ledger: string): Generator<string> {
  yield* inputsArriveOnceAndInOrder(job, sights.get(job.id) ?? []);
  yield* effectsHappenOnce(job, linesOf(ledger, 'effects'));
  if (!isDeepStrictEqual(job.watched, job.logs.get(job.id)))
    yield `${job.id}: its watcher saw other events than the log has`;
  for (const [id, log] of job.logs) {
    const rejections = (sights.get(id) ?? []).flatMap(({ rejection }) => rejection ?? []);
    const found = [
      ...logIsWhole(log),
      ...hooksRunOnce(job, id, linesOf(ledger, 'hooks')),
      ...agentsExistOnce(log),
      ...rejections,
    ];
    yield* found.map((violation) => `${id}: ${violation}`);
  }
}

/** This needs no finished job, so it is asked before each kill. */
export function repeatedEffects(ledger: string) {
  return repeats(linesOf(ledger, 'effects'));
}

function repeats(effects: string[]) {
  const repeated = new Set(effects.filter((effect, place) => effects.indexOf(effect) !== place));
  return [...repeated].map((effect) => `${effect} happened ${count(effects, effect)} times`);
}

function* inputsArriveOnceAndInOrder({ id, sent, logs }: FinishedJob, sights: Sight[]) {
  const delivered = ofType(logs.get(id)!, 'input.delivered').map(({ input_id }) => input_id);
  const firstSeen = [...new Set(sights.flatMap(({ inputs }) => inputs))];
  // A followup waits for a turn of its own, so later steers pass it.
  for (const followups of [false, true]) {
    const wanted = sent.filter(({ delivery }) => (delivery === 'followup') === followups).map((input) => input.id);
    for (const [where, all] of Object.entries({ 'the log': delivered, 'the model': firstSeen })) {
      const got = all.filter((input) => wanted.includes(input));
      if (!isDeepStrictEqual(got, wanted)) yield `${id}: ${where} got [${got.join()}] of [${wanted.join()}]`;
    }
  }
  const doubled = sights.find(({ inputs }) => new Set(inputs).size < inputs.length);
  if (doubled) yield `${id}: one request had an input twice: [${doubled.inputs.join()}]`;
  for (const input of sent) if (!sights.at(-1)?.known.includes(input.id)) yield `${id}: ${input.id} left the context`;
}

function* effectsHappenOnce(job: FinishedJob, noted: string[]) {
  const { names, left, right } = job.files;
  const mail = ofType(job.logs.get(job.id)!, 'input.delivered').flatMap(({ text }) => text.match(EFFECT) ?? []);
  const effects = [...noted.filter((effect) => effect.split(/[:.]/)[1] === job.id), ...left, ...mail];
  const calls = [...job.logs.values()].flatMap(callsOf);
  yield* repeats(effects);
  for (const effect of new Set(effects)) {
    if (!calls.some((call) => call.effect === effect)) yield `${effect} happened, and the log has no call for it`;
  }
  for (const { name, effect, results } of calls) {
    const { status, output } = results[0] ?? {};
    // On the same host, every other tool can find out what became of its call.
    if (status === 'unknown' && (name === 'charge_card' || hasMoved(job))) continue;
    // A PreToolUse hook that was lost in a move denies its call.
    if (status === 'denied' && hasMoved(job) && !effects.includes(effect ?? '')) continue;
    if (status !== 'completed') yield `${job.id}: a call of ${name} ended as ${status}: ${output}`;
    else if (effect && !effects.includes(effect)) yield `${effect} was reported as done, and never happened`;
  }
  if (!isDeepStrictEqual(left, right)) yield `${job.id}: a patch was applied by half`;
  if (names.length !== 2) yield `${job.id}: a patch left files behind: ${names.join()}`;
}

function* logIsWhole(log: ThreadEvent[]) {
  if (log.some(({ seq }, place) => seq !== place + 1)) yield 'the log has a gap';
  const edges = log.filter(({ type }) => type === 'turn.started' || type === 'turn.completed');
  const got = edges.map(({ turn_id, type }) => `${turn_id} ${type}`);
  const turns = [...new Set(edges.map(({ turn_id }) => turn_id))];
  const wanted = turns.flatMap((turn) => [`${turn} turn.started`, `${turn} turn.completed`]);
  if (!isDeepStrictEqual(got, wanted)) yield `its turns do not each start and end once: ${got.join(', ')}`;
  for (const { turn_id, status, reason } of ofType(log, 'turn.completed')) {
    if (status !== 'completed') yield `${turn_id} ended as ${status}: ${reason}`;
  }
  for (const { seq, results } of callsOf(log)) {
    if (results.length !== 1) yield `the call in event ${seq} has ${results.length} outputs`;
  }
  const delivered = ofType(log, 'input.delivered').map(({ input_id }) => input_id);
  for (const { input } of ofType(log, 'input.admitted')) {
    if (count(delivered, input.id) !== 1) yield `${input.id} was delivered ${count(delivered, input.id)} times`;
  }
}

function* hooksRunOnce(job: FinishedJob, threadId: string, noted: string[]) {
  const ran = noted
    .map((line) => JSON.parse(line))
    .flatMap(({ session_id, hook_event_name }) => (session_id === threadId ? hook_event_name : []));
  const results = ofType(job.logs.get(threadId)!, 'hook.completed');
  const logged = results.map(({ event, hook_id }) => (hook_id === 'until' ? hook_id : event));
  for (const event of new Set([...ran, ...logged])) {
    const [runs, entries] = [count(ran, event), count(logged, event)];
    if (hasMoved(job) ? runs > entries : runs !== entries)
      yield `${event} hooks ran ${runs} times, and the log has ${entries}`;
  }
  if (hasMoved(job)) return;
  for (const { run, status, reason } of results) if (status === 'failed') yield `the hook ${run} failed: ${reason}`;
}

function* agentsExistOnce(log: ThreadEvent[]) {
  const calls = callsOf(log).filter(
    ({ name, results }) => name === 'spawn_agent' && results[0]?.status !== 'denied',
  ).length;
  const agents = ofType(log, 'agent.spawned').length;
  if (agents !== calls || agents > 1) yield `${calls} calls spawned ${agents} subagents`;
}

function callsOf(log: ThreadEvent[]) {
  return ofType(log, 'item.completed').flatMap(({ seq, turn_id, step, index, item }) => {
    if (item.type !== 'call') return [];
    const results = ofType(log, 'tool.completed').filter(
      (result) => result.turn_id === turn_id && result.step === step && result.index === index,
    );
    return { seq, name: item.name, effect: item.arguments.match(EFFECT)?.[0], results };
  });
}

export function hasMoved({ id, logs }: FinishedJob) {
  return ofType(logs.get(id)!, 'workspace.leased').length > 1;
}

function linesOf(ledger: string, file: string) {
  return readFileSync(join(ledger, file), 'utf8').split('\n').filter(Boolean);
}

function count(all: string[], one: string) {
  return all.filter((each) => each === one).length;
}
