import { expect, test } from 'vitest';
import { endOf, eventOf, eventsOf, startRig } from '../support/rig.ts';

test('a worker killed in mid-stream costs one more request, and half a message is no answer', async () => {
  const rig = await startRig({ worker: false });
  const worker = await rig.spawnWorker();
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).delta('Half of');
  await eventOf(thread, 'delta');
  await thread.steer('S');

  await worker.restart();
  const again = await rig.model.next();
  again.answer('A');
  const last = await rig.model.next();
  last.answer('A2');

  expect(again.story).toEqual(['U:U']);
  expect(last.story).toEqual(['U:U', 'A:A', 'U:S']);
  expect(await endOf(thread)).toMatchObject({ status: 'completed', steps: 2 });
  expect(await eventsOf(thread, 'turn.started')).toHaveLength(1);
});
