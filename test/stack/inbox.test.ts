import { expect, test } from 'vitest';
import { operatorOf } from '../support/operator.ts';
import { endOf, eventsOf, startRig } from '../support/rig.ts';

test('an injection wakes nothing, and goes at the front of the next turn', async () => {
  const rig = await startRig();
  rig.model.script((request) => request.answer('A'));
  const thread = await rig.thread();

  const injected = await thread.inject('I');
  expect(injected).toMatchObject({ status: 'queued' });
  expect(await thread.status()).toMatchObject({ status: 'idle', queue: [{ delivery: 'inject', preview: 'I' }] });
  await thread.steer('U');

  expect(await (await thread.turnOf(injected)).result()).toMatchObject({ turn_id: 'turn-1', steps: 1 });
  expect(rig.model.requests.map(({ story }) => story)).toEqual([['U:I', 'U:U']]);
});

test('each followup gets a turn of its own, in order, with its own settings and options', async () => {
  const rig = await startRig();
  const thread = await rig.thread({ model: 'first-model' });
  expect(await thread.followup('U')).toMatchObject({ status: 'started' });
  const first = await rig.model.next();

  const second = await thread.followup('F1', { model: 'second-model', maxSteps: 9 });
  await thread.followup('F2');
  await thread.steer('S');
  first.answer('A');
  rig.model.script((request) => request.answer('A'));
  await endOf(thread, 3);

  expect(second).toMatchObject({ status: 'queued' });
  expect((await thread.turnOf(second)).id).toBe('turn-2');
  expect(rig.model.requests.map(({ story, body }) => [story.at(-1), body.model])).toEqual([
    ['U:U', 'first-model'],
    ['U:S', 'first-model'],
    ['U:F1', 'second-model'],
    ['U:F2', 'second-model'],
  ]);
  expect((await eventsOf(thread, 'turn.started')).map(({ options }) => options)).toEqual([{}, { max_steps: 9 }, {}]);
});

test('both queues are listed, and a new shell rebuilds them from the log', async () => {
  const rig = await startRig();
  const shell = operatorOf(rig).shell;
  const thread = await rig.thread();
  await thread.send('U');
  await rig.model.next();
  const queue = [
    { id: 'f', delivery: 'followup', preview: 'F' },
    { id: 's', delivery: 'steer', preview: 'S' },
    { id: 'i', delivery: 'inject', preview: 'I' },
  ] as const;
  for (const { id, delivery, preview } of queue) await thread.send(preview, { id, delivery });
  expect((await thread.status()).queue).toEqual(queue);

  await shell(thread).terminate();
  await thread.inject('I2', { id: 'i2' });

  expect(await shell(thread).query('status')).toMatchObject({ phase: 'idle', pending: [...queue, { id: 'i2' }] });
  rig.model.script((request) => request.answer('A'));
  await thread.send('U2');
  await endOf(thread, 3);
  expect(rig.model.requests.at(-1)!.story).toEqual(['U:U', 'U:S', 'U:I', 'U:I2', 'U:U2', 'A:A', 'U:F']);
});

test('an input that is sent again under its id gets the first answer, and reaches the model once', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await Promise.all([thread.send('U', { id: 'u' }), thread.send('U', { id: 'u' })]);
  const first = await rig.model.next();
  await thread.steer('S', { id: 's' });
  await thread.steer('S', { id: 's' });
  first.answer('A');
  const second = (await rig.model.next()).answer('A2');
  await endOf(thread);

  expect(await thread.steer('S', { id: 's' })).toMatchObject({ status: 'steered', turn_id: 'turn-1' });
  expect(await thread.run('U', { id: 'u' })).toMatchObject({ turn_id: 'turn-1', last_agent_message: 'A2' });
  expect(second.story).toEqual(['U:U', 'A:A', 'U:S']);
  expect(rig.model.requests).toHaveLength(2);
});

test('a withdrawn input never reaches the model', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U', { id: 'u' });
  const first = await rig.model.next();
  const followup = await thread.followup('F');
  const steer = await thread.steer('S');

  await thread.withdraw(followup.input_id);
  await thread.withdraw(steer.input_id);
  first.answer('A');

  expect(await endOf(thread)).toMatchObject({ status: 'completed', steps: 1 });
  expect(await thread.status()).toMatchObject({ status: 'idle', queue: [] });
  await expect(thread.turnOf(followup)).rejects.toMatchObject({ reason: 'withdrawn' });
  await expect(thread.withdraw('u')).rejects.toThrow('The model may already have it');
});
