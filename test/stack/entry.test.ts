import { expect, test } from 'vitest';
import { MAX_INPUT_BYTES, MAX_QUEUE } from '../../protocol/input.ts';
import { operatorOf } from '../support/operator.ts';
import { endOf, eventOf, eventsOf, gate, startRig } from '../support/rig.ts';

test('each mode starts, steers or refuses, and refused input never reaches the model', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  const refused = (reason) => ({ status: 'not_submitted', reason });

  expect(await thread.send('too early', { turnId: 'turn-1' })).toMatchObject(refused('no_active_turn'));
  expect(await thread.send(' \r\n')).toMatchObject(refused('empty_input'));
  expect(await thread.send('U', { mode: 'start_if_idle' })).toMatchObject({ status: 'started', turn_id: 'turn-1' });
  const first = await rig.model.next();
  expect(await thread.send('busy', { mode: 'start_if_idle' })).toMatchObject(refused('not_idle'));
  expect(await thread.send('elsewhere', { turnId: 'turn-7' })).toMatchObject(refused('another_turn_active'));
  expect(await thread.send('S1', { turnId: 'turn-1' })).toMatchObject({ status: 'steered', turn_id: 'turn-1' });
  expect(await thread.send('S2')).toMatchObject({ status: 'steered', turn_id: 'turn-1' });
  first.answer('A');
  const second = (await rig.model.next()).answer('A2');
  await endOf(thread);

  expect(second.story).toEqual(['U:U', 'A:A', 'U:S1', 'U:S2']);
  expect((await eventsOf(thread, 'input.refused')).map(({ reason }) => reason)).toEqual([
    'no_active_turn',
    'empty_input',
    'not_idle',
    'another_turn_active',
  ]);
});

test("a steer through a turn's handle is strict, and one through the thread is not", async () => {
  const rig = await startRig();
  rig.model.script((request) => request.answer('A'));
  const thread = await rig.thread();
  const turn = await thread.turnOf(await thread.send('U'));
  await turn.result();

  const late = await turn.steer('S', { id: 'mine' });

  expect(late).toMatchObject({ status: 'not_submitted', reason: 'no_active_turn' });
  await expect(thread.turnOf(late)).rejects.toMatchObject({ name: 'NotSubmittedError', reason: 'no_active_turn' });
  // A refusal does not use up the id.
  expect(await thread.run('S', { id: 'mine' })).toMatchObject({ status: 'completed', turn_id: 'turn-2' });
});

test('of twenty concurrent submissions to an idle thread, one starts and nineteen steer', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  const texts = Array.from({ length: 20 }, (_, index) => `input ${index}`);

  const receipts = await Promise.all(texts.map((text) => thread.send(text, { id: text })));
  rig.model.script((request) => request.answer('A'));
  await endOf(thread);

  expect(receipts.map(({ status }) => status).sort()).toEqual(['started', ...Array(19).fill('steered')]);
  expect(receipts).toMatchObject(texts.map(() => ({ turn_id: 'turn-1' })));
  const [opener, ...steers] = (await eventsOf(thread, 'input.admitted')).map(({ input }) => `U:${input.id}`);
  expect(rig.model.requests.map(({ story }) => story)).toEqual([[opener], [opener, 'A:A', ...steers]]);
  expect(steers).toHaveLength(19);
});

test('the answer waits for no hook and no model', async () => {
  const rig = await startRig({ hooks: { UserPromptSubmit: gate('go') } });
  const thread = await rig.thread();

  expect(await thread.send('U')).toMatchObject({ status: 'started' });
  await eventOf(thread, 'hook.started');
  expect(await thread.send('S')).toMatchObject({ status: 'steered' });

  expect(rig.model.requests).toEqual([]);
  await (await thread.interrupt())!.result();
});

test('settings apply whether the input starts or steers, and turn options only if it starts', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U', { model: 'first-model', effort: 'low', maxSteps: 5 });
  const first = await rig.model.next();

  await thread.send('refused', { mode: 'start_if_idle', effort: 'minimal' });
  await thread.steer('S', { model: 'second-model', maxSteps: 1, outputSchema: { type: 'object' } });
  first.answer('A');
  const second = (await rig.model.next()).answer('not JSON');

  expect(first.body).toMatchObject({ model: 'first-model', reasoning: { effort: 'low' } });
  expect(second.body).toMatchObject({ model: 'second-model', reasoning: { effort: 'low' } });
  expect(second.body.text).toBeUndefined();
  expect(await endOf(thread)).toMatchObject({ status: 'completed', steps: 2 });
  expect((await eventOf(thread, 'turn.started')).options).toEqual({ max_steps: 5 });
});

test('a steer past the limit of the queue is refused as queue full, until there is room', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  const first = await rig.model.next();
  const shell = operatorOf(rig).shell(thread);
  for (let index = 0; index < MAX_QUEUE; index++) {
    await shell.signal('steer', { id: `waiting-${index}`, text: 'later', delivery: 'followup' });
  }
  await eventOf(thread, 'input.admitted', ({ input }) => input.id === `waiting-${MAX_QUEUE - 1}`);

  expect(await thread.steer('S')).toMatchObject({
    status: 'not_submitted',
    reason: 'queue_full',
    message: `queue full: ${MAX_QUEUE} inputs are waiting`,
  });
  await thread.withdraw('waiting-0');
  expect(await thread.steer('S')).toMatchObject({ status: 'steered' });
  first.answer('A');
  expect((await rig.model.next()).story).toEqual(['U:U', 'A:A', 'U:S']);
});

test('a prompt as large as the limit reaches the model whole, and a larger one starts nothing', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  const prompt = 'é'.repeat(MAX_INPUT_BYTES / 2);

  await expect(thread.send(`${prompt}.`)).rejects.toThrow('The input is larger than 4 MiB');
  expect(await eventsOf(thread)).toHaveLength(1);

  const result = thread.run(prompt);
  const request = (await rig.model.next()).answer('A');
  expect(request.story[0] === `U:${prompt}`).toBe(true);
  expect(await result).toMatchObject({ status: 'completed' });
});

test('a misspelt option is refused by its name, and nothing is made or sent', async () => {
  const rig = await startRig({ worker: false });
  await expect(rig.thread({ sandboxMode: 'read-only' } as object)).rejects.toThrow('no option "sandboxMode"');
  expect(await rig.client.list()).toEqual([]);
  await expect((await rig.thread()).send('U', { max_steps: 3 } as object)).rejects.toThrow('no option "max_steps"');
});
