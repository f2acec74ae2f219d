/** Sampling: is this stream, and is each of its calls, done? */
import { setHandler } from '@temporalio/workflow';
import { type CallOutcome, type CallRef, callsSignal, type Obstacle, owesFollowUp } from '../protocol/lap.ts';
import { isEarlyCalls } from './own-signals.ts';
import type { Turn } from './turn.ts';

type Sampled = { kind: 'sampled'; needsFollowUp: boolean } | Obstacle;
type Done = Extract<CallOutcome, { kind: 'done' }>;

export async function sampleAndDrainTools(turn: Turn, inputs: string[]): Promise<Sampled> {
  const { step, reasons, opening } = turn.checkpoint;
  const running = new Map<number, Promise<Done>>();
  const start = (calls: CallRef[]) => {
    for (const call of calls.filter(({ index }) => !running.has(index))) {
      const first = call.after === undefined ? Promise.resolve() : running.get(call.after);
      if (!first) continue; // Its signal overtook the patch's. The sample's result lists both.
      const done = first.then(() => runCall(turn, step, call));
      done.catch(() => {}); // It is awaited below, but may fail before then.
      running.set(call.index, done);
    }
  };
  setHandler(callsSignal, (early) => {
    if (!isEarlyCalls(early)) turn.relay.pass(callsSignal.name, early);
    else if (early.step === step) start(early.calls);
  });

  const summary = `step ${step}: sample, ${turn.describeStep(inputs)}`;
  turn.show(summary);
  const request = { ...turn.ref, step, reasons, inputs, opening: opening.length > 0 };
  const sampling = turn.activity(summary).sample(request);
  // Whatever became of the stream, every call that has started is drained.
  await sampling.then((result) => result.kind === 'sampled' && start(result.calls)).catch(() => {});
  await Promise.allSettled(running.values());
  const [result, ...calls] = await Promise.all([sampling, ...running.values()]);

  turn.advance(result, inputs);
  if (result.kind !== 'sampled') return result;
  for (const { last_input } of [result, ...calls]) await turn.awaitForward(last_input);
  if (calls.some((call) => call.concludes_turn)) turn.checkpoint.reasons = [];
  const needsFollowUp = owesFollowUp(turn.checkpoint.reasons);
  if (!needsFollowUp) turn.noteFinalAnswer();
  return { kind: 'sampled', needsFollowUp };
}

/** A call that waits, for a person or another agent, does so here and holds no worker slot. */
async function runCall(turn: Turn, step: number, { index, summary }: CallRef): Promise<Done> {
  for (;;) {
    const wakeups = turn.wakeups;
    turn.show(`step ${step}: ${summary}`);
    const outcome = await turn.activity(summary).runTool({ ...turn.ref, step, index });
    if (outcome.kind === 'done') return outcome;
    await turn.sleep({ since: wakeups, ms: outcome.until && outcome.until - Date.now(), reason: outcome.reason });
  }
}
