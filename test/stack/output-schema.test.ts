import { expect, test } from 'vitest';
import { heard, LISTENING } from '../support/hooks.ts';
import { eventsOf, startRig } from '../support/rig.ts';

const outputSchema = {
  type: 'object',
  properties: { count: { type: 'integer' } },
  required: ['count'],
  additionalProperties: false,
};

test('an answer that misses the output schema goes back to the model, before any stop hook sees it', async () => {
  const rig = await startRig({ hooks: { Stop: LISTENING } });
  const thread = await rig.thread();
  const result = thread.run('U', { outputSchema });

  const first = (await rig.model.next()).answer('Three.');
  const second = (await rig.model.next()).answer('{"count": "3"}');
  const third = (await rig.model.next()).answer('{"count": 3}');

  expect(first.body.text.format).toMatchObject({ type: 'json_schema', schema: outputSchema });
  expect(second.story.at(-1)).toContain('the answer is not JSON');
  expect(third.story.at(-1)).toContain('answer/count must be integer');
  expect(await result).toMatchObject({ status: 'completed', last_agent_message: '{"count": 3}' });
  // A hook that lets an active stop through would otherwise never do its check.
  expect(heard(rig)).toMatchObject([{ stop_hook_active: false }]);
});

test('a turn fails once its answer has missed the schema four times, and the next turn has no schema', async () => {
  const rig = await startRig();
  rig.model.script((exchange) => exchange.answer('{}'));
  const thread = await rig.thread();

  const failed = await thread.run('U', { outputSchema: { ...outputSchema, $async: true } });

  expect(failed).toMatchObject({ status: 'failed', steps: 4, reason: expect.stringContaining("property 'count'") });
  expect(await thread.run('U2')).toMatchObject({ status: 'completed', steps: 1 });
});

test('an invalid output schema is refused with its cause, and starts nothing', async () => {
  const thread = await (await startRig({ worker: false })).thread();

  await expect(thread.send('U', { outputSchema: { type: 'strng' } })).rejects.toThrow(/not a valid JSON Schema.*type/);
  await expect(thread.send('U', { outputSchema: [] })).rejects.toThrow('must be a JSON object');
  expect(await eventsOf(thread)).toHaveLength(1);
});
