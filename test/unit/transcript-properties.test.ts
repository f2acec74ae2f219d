import fc from 'fast-check';
import { expect, test } from 'vitest';
import { completeSample } from '../../activities/sampling/stream-step.ts';
import { Transcripts } from '../../activities/transcript/transcripts.ts';
import { sizeOf } from '../../protocol/items.ts';
import { rollBack } from '../../store/history.ts';
import { completeCall, completeTurn } from '../../store/turns.ts';
import { scratchFolder } from '../support/settings-home.ts';
import { createThread, opened } from '../support/stores.ts';

const step = fc.record({
  compact: fc.nat(5).map((number) => number === 0),
  inputs: fc.nat(2),
  items: fc.array(fc.constantFrom('message', 'reasoning', 'call', 'call'), { maxLength: 5 }),
  outcome: fc.constantFrom('completed', 'output_limit', 'preempted', 'broken'),
  /** Decides, move by move, what comes next: an item, the end of the stream, the output of an open call, or a note. */
  choices: fc.array(fc.nat(), { minLength: 20, maxLength: 20 }),
});
const turn = fc.record({
  steps: fc.array(step, { minLength: 1, maxLength: 4 }),
  /** After how many moves of its last step the turn is interrupted. */
  cutAfter: fc.option(fc.nat(8), { nil: Infinity, freq: 2 }),
  rollBack: fc.nat(4).map((number) => number === 0),
});

/** Writes one step, with its events in any order that a worker could give them. */
function writeStep(tx, { inputs, items, outcome, choices }, cutAfter: number) {
  const { turn } = tx.state;
  const number = (turn.step?.number ?? 0) + 1;
  const append = (body) => tx.append(`event/${tx.state.seq}`, body);
  const name = (kind: string) => `${kind} ${tx.state.seq}`;
  for (let left = inputs; left > 0; left--) {
    append({
      type: 'input.delivered',
      input_id: name('id'),
      delivery: 'steer',
      opening: number === 1,
      text: name('input'),
    });
  }
  append({ type: 'step.started', step: number, reasons: [] });

  let index = 0;
  const stream = () => {
    const type = items[index];
    if (!type) return completeSample(tx, turn, { outcome });
    // Every call has the same id, as some providers would have it.
    const item =
      type === 'call' ? { type, call_id: 'same', name: 'tool', arguments: name('call') } : { type, text: name(type) };
    append({ type: 'item.completed', step: number, index: index++, item });
  };
  const answer = (call) => () =>
    completeCall(tx, turn, call, { status: 'completed', output: `for call ${call.seq - 1}` });
  const note = () => append({ type: 'message.added', source: 'hook_context', role: 'developer', text: name('note') });
  for (let move = 0; move < cutAfter && !turn.step.completed; move++) {
    const open = turn.step.calls.filter(({ result }) => !result);
    const moves = [...(turn.step.sample ? [] : [stream]), ...open.map(answer), note];
    moves[(choices[move] ?? 0) % moves.length]!();
  }
}

/** Plays seeded threads, and gives `check` each request that the model would get. */
async function forAnyRequest(seed: number, check) {
  const store = await opened({ LONGHAUL_HOME: scratchFolder() });
  const warm = new Transcripts(store, 1000);
  let threads = 0;
  const property = fc.asyncProperty(fc.array(turn, { minLength: 1, maxLength: 4 }), async (turns) => {
    const id = `thread-${++threads}`;
    await createThread(store, id);
    let previous = [];
    /** The events that the request is made of. */
    let events = [];
    const write = async (work) =>
      events.push(...(await store.transact(id, async (tx) => (await work(tx), tx.appended))));
    const look = async () => {
      const state = await store.state(id);
      const conversation = await warm.of(state);
      await check({ conversation, previous, events, cold: () => new Transcripts(store, 1).of(state) });
      previous = [...conversation.items] as any;
    };

    for (const [number, { steps, cutAfter, rollBack: undone }] of turns.entries()) {
      const before = [...events];
      const turnId = `turn-${number + 1}`;
      await write((tx) =>
        tx.append(`${turnId}/start`, { type: 'turn.started', task: { kind: 'regular' }, inputs: [], options: {} }),
      );
      for (const each of steps) {
        if (each.compact) {
          await write((tx) => tx.append(`event/${tx.state.seq}`, { type: 'compaction.completed', items: [] }));
          [previous, events] = [[], []];
        }
        const last = each === steps.at(-1);
        await write((tx) => writeStep(tx, each, last ? cutAfter : Infinity));
        if (last) await write((tx) => completeTurn(tx, turnId, { status: 'interrupted' }));
        await look();
      }
      if (!undone || number === 0) continue;
      await rollBack(store, id);
      [previous, events] = [[], before];
      await look();
    }
  });
  await fc.assert(property, { seed, numRuns: 60 });
}

test('in any log, each call is followed by exactly its output, in call order, with no prompt between them', () =>
  forAnyRequest(1, ({ conversation, events }) => {
    const open: string[] = [];
    let outputs = 0;
    for (const item of conversation.items) {
      if (item.type === 'call') open.push(item.arguments);
      if (item.type === 'prompt') expect(open).toEqual([]);
      if (item.type !== 'output') continue;
      expect(item.text).toMatch(new RegExp(`^for ${open.shift()}$|^The turn ended`));
      outputs++;
    }
    expect(open).toEqual([]);
    expect(outputs).toBe(events.filter(({ item }) => item?.type === 'call').length);
  }));

test('in any log, every input, note and message is in the transcript once, in order', () =>
  forAnyRequest(2, ({ conversation, events }) => {
    for (const kind of ['input', 'note', 'message']) {
      const textsOf = (list) => list.map(({ text }) => text ?? '').filter((text) => text.startsWith(kind));
      expect(textsOf(conversation.items)).toEqual(textsOf(events.map((event) => event.item ?? event)));
    }
  }));

test('in any log, a request extends the last one until a compaction or a rollback, and no reasoning is left dangling', () =>
  forAnyRequest(3, ({ conversation: { items }, previous }) => {
    expect(items.slice(0, previous.length)).toEqual(previous);
    const followers = items.flatMap(({ type }, index) =>
      type === 'reasoning' ? (items[index + 1]?.type ?? 'nothing') : [],
    );
    expect(followers.filter((type) => !['reasoning', 'message', 'call'].includes(type))).toEqual([]);
  }));

test('in any log, a worker that followed the thread and one that reads it afresh build the same transcript', () =>
  forAnyRequest(4, async ({ conversation, cold }) => {
    expect(await cold()).toEqual(conversation);
    expect(conversation.size).toBe(sizeOf(conversation.items));
  }));
