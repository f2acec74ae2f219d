import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { classify } from '../../activities/sampling/classify.ts';
import { startLlama } from '../support/llama.ts';
import { APIS, BASE, clientFor, outputsFor, user } from '../support/wire.ts';

const WINDOW = 16_384;
let llama;
beforeAll(async () => {
  llama = await startLlama({ window: WINDOW });
}, 900_000);
afterAll(() => llama?.close());

describe.each(APIS)('a real llama-server on %s', (wireApi) => {
  const client = () => clientFor(llama.url, { wireApi, freeformTools: false });

  test('takes its own calls and answers back, and finds each request in its prompt cache', async () => {
    const { sample } = client();
    const history = [BASE, user(`Work through ${wireApi}.`)];
    const seen = new Set();
    let lastPrompt = 0;
    // The model picks at random, so this goes on until a call and an answer have both been sent back.
    for (let sentBoth = false; !sentBoth;) {
      sentBoth = seen.size === 2;
      const { items, calls, done, fault } = await sample([...history]);
      expect(fault).toBeUndefined();
      expect(done.usage.cached_input_tokens).toBeGreaterThanOrEqual(lastPrompt);
      if (calls.length > 0) expect(JSON.parse(calls[0].arguments).cmd).toContain('echo ran');
      else expect(items).toMatchObject([{ type: 'message', text: 'Done.' }]);
      seen.add(calls.length > 0);
      lastPrompt = done.usage.input_tokens;
      history.push(...items, ...(calls.length > 0 ? outputsFor(items) : [user('Again.')]));
    }
  });

  test('takes a history with a freeform call, a broken call and a developer message in the middle', async () => {
    const calls = [
      { type: 'call', call_id: 'a', name: 'apply_patch', arguments: '*** Begin Patch', freeform: true },
      { type: 'call', call_id: 'b', name: 'exec_command', arguments: '{"cmd": "l', cut_off: true },
    ];
    const { fault } = await client().sample([BASE, user('go \ud83d'), ...calls, ...outputsFor(calls), { ...BASE }]);
    expect(fault).toBeUndefined();
  });

  test('goes on after answers that did not end the turn', async () => {
    const said = ['First.', 'Second.'].map((text) => ({ type: 'message', text }));
    const { items, fault } = await client().sample([BASE, user('go'), ...said]);
    expect(fault).toBeUndefined();
    expect(JSON.stringify(items)).not.toContain('Second.');
  });

  test('has a request past its window compacted', async () => {
    const { fault } = await client().sample([BASE, user('x'.repeat(2 * WINDOW))]);
    expect(classify(fault, {})).toEqual({ kind: 'compact' });
  });
});
