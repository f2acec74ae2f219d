import { expect, test } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../index.ts';
import { endOf, eventOf, eventsOf, gate, startRig } from '../support/rig.ts';

const HELD = { yield_time_ms: 30_000 };

test.for(['end', 'cut'] as const)('half a message is never an answer: the stream meets its %s early', async (how) => {
  const rig = await startRig({ config: '[limits]\nretry_delay_ms = 1' });
  const thread = await rig.thread();
  await thread.send('U');

  const first = (await rig.model.next()).say('finished, but not the response').delta('half');
  await eventOf(thread, 'delta');
  first[how]();
  const second = (await rig.model.next()).answer('whole');

  expect(second.story).toEqual(['U:U']);
  expect(await endOf(thread)).toMatchObject({ status: 'completed', last_agent_message: 'whole', steps: 1 });
  expect(await eventsOf(thread, 'item.completed')).toMatchObject([{ item: { text: 'whole' } }]);
});

test('a tool starts while the stream is still open', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');

  const first = (await rig.model.next()).exec('echo once >> runs');
  await eventOf(thread, 'tool.completed');

  expect(rig.read('runs')).toBe('once\n');
  expect(await eventsOf(thread, 'sample.completed')).toEqual([]);
  first.say('meanwhile').finish();
  expect((await rig.model.next()).answer('A').story).toEqual(['U:U', 'CALL:exec_command', 'A:meanwhile', 'OUT']);
  await endOf(thread);
  expect(rig.read('runs')).toBe('once\n');
});

test('calls run in parallel, all are awaited, and their outputs come in call order', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');

  (await rig.model.next())
    .exec(`${gate('go')}; echo slow`, HELD)
    .exec('echo quick')
    .finish();
  expect(await eventOf(thread, 'tool.completed')).toMatchObject({ index: 1 });
  rig.write('go', '');
  const second = (await rig.model.next()).answer('A');

  expect(second.outputs).toEqual([expect.stringContaining('slow'), expect.stringContaining('quick')]);
  expect(await endOf(thread)).toMatchObject({ status: 'completed', steps: 2 });
});

test('a command that follows a patch in one response sees the patch', async () => {
  const slowPatch = [{ matcher: 'apply_patch', hooks: [{ type: 'command', command: gate('go') }] }];
  const rig = await startRig({ hooks: { PreToolUse: slowPatch } });
  const thread = await rig.thread();
  await thread.send('U');

  (await rig.model.next())
    .exec('echo before')
    .patch('*** Begin Patch\n*** Add File: new\n+patched\n*** End Patch')
    .exec('cat new')
    .finish();
  await eventOf(thread, 'tool.completed');
  rig.write('go', '');

  expect((await rig.model.next()).answer('A').outputs[2]).toContain('patched');
  expect((await eventsOf(thread, 'tool.completed')).map(({ index }) => index)).toEqual([0, 1, 2]);
  await endOf(thread);
});

test('an unknown tool, malformed arguments and a tool that fails each go back to the model as an output', async () => {
  const run = () => Promise.reject(new Error('The printer is on fire.'));
  const rig = await startRig({
    tools: [defineTool({ name: 'print', description: '', parameters: z.object({}), run })],
  });
  const thread = await rig.thread();
  await thread.send('U');

  const first = await rig.model.next();
  first.call('teleport').call('exec_command', '{"cmd": "touch ran').call('exec_command', { cmd: 7 });
  first.patch('no patch').exec('exit 3').call('print').finish();
  const second = (await rig.model.next()).answer('A');

  expect(second.outputs).toEqual(
    [/unsupported call: teleport/, /arguments/, /cmd/, /Begin Patch/, /code 3/, /on fire/].map((it) =>
      expect.stringMatching(it),
    ),
  );
  expect(await endOf(thread)).toMatchObject({ status: 'completed' });
  expect((await eventsOf(thread, 'tool.completed')).map(({ status }) => status)).toEqual(Array(6).fill('failed'));
  expect(await eventsOf(thread, 'sample.retrying')).toEqual([]);
});

test('a provider that reuses one call id still has every call run', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  const append = (request, word) =>
    request.call('exec_command', { cmd: `echo ${word} | tee -a runs` }, { id: 'call_0' });
  await thread.send('U');

  append(await rig.model.next(), 'one').finish();
  append(await rig.model.next(), 'two').finish();
  append(append(await rig.model.next(), 'three'), 'four').finish();
  const last = (await rig.model.next()).answer('A');

  expect(last.outputs.map((output) => output.trim().split('\n').at(-1))).toEqual(['one', 'two', 'three', 'four']);
  expect(rig.read('runs')!.trim().split('\n').sort()).toEqual(['four', 'one', 'three', 'two']);
  expect(await endOf(thread)).toMatchObject({ status: 'completed' });
});

test('end_turn false asks for follow-up, and end_turn true does not cancel the follow-up of a call', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');

  (await rig.model.next()).say('not yet').finish({ endTurn: false });
  (await rig.model.next()).exec('true').finish({ endTurn: true });
  const third = (await rig.model.next()).say('A').finish({ endTurn: true });

  expect(third.story).toEqual(['U:U', 'A:not yet', 'CALL:exec_command', 'OUT']);
  expect(await endOf(thread)).toMatchObject({ status: 'completed', last_agent_message: 'A', steps: 3 });
});

test('usage is reported once the tools are drained, and an interrupt there still records outputs and usage', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  const usage = { input_tokens: 700, cached_input_tokens: 600, output_tokens: 50, reasoning_output_tokens: 20 };
  await thread.send('U');
  (await rig.model.next()).exec(gate('never'), HELD).finish({ usage });
  await Promise.all([eventOf(thread, 'sample.completed'), eventOf(thread, 'tool.started')]);
  expect((await thread.status()).usage.input_tokens).toBe(0);

  await thread.interrupt();
  await endOf(thread);

  expect((await eventsOf(thread)).slice(-3)).toMatchObject([
    { type: 'tool.completed' },
    { type: 'step.completed', usage },
    { type: 'turn.completed', status: 'interrupted', usage },
  ]);
});
