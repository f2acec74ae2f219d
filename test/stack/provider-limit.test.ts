import { expect, test } from 'vitest';
import { endOf, eventOf, startRig } from '../support/rig.ts';

test("jobs past a provider's limit wait their turn, can be interrupted, and hold up no other provider", async () => {
  const rig = await startRig();
  const provider = (id: string) => `[model_providers.${id}]\nbase_url = "${rig.model.url}"\n`;
  rig.configure(`${provider('narrow')}max_concurrent_requests = 2\n${provider('wide')}`);
  const start = async (provider: string) => {
    const thread = await rig.thread({ provider });
    await thread.send('U');
    await eventOf(thread, 'sample.started');
    return thread;
  };
  const [a, b] = [await start('narrow'), await start('narrow')];
  const held = [await rig.model.next(), await rig.model.next()];
  const [interrupted, waiting, other] = [await start('narrow'), await start('narrow'), await start('wide')];

  expect((await rig.model.next()).answer('A').threadId).toBe(other.id);
  await interrupted.interrupt();
  expect(await endOf(interrupted)).toMatchObject({ status: 'interrupted' });
  expect(rig.model.requests).toHaveLength(3);

  held[0]!.answer('A');
  expect((await rig.model.next()).answer('A').threadId).toBe(waiting.id);
  held[1]!.answer('A');
  for (const thread of [a, b, waiting, other]) expect(await endOf(thread)).toMatchObject({ status: 'completed' });
});
