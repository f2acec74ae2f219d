import { expect, test } from 'vitest';
import { endOf, eventOf, eventsOf, gate, startRig } from '../support/rig.ts';

test('an agent edits a file, runs a command and answers', async () => {
  const rig = await startRig({ files: { 'greet.sh': 'echo hello\n' } });
  const thread = await rig.thread();
  const result = thread.run('Greet the world');

  (await rig.model.next())
    .patch('*** Begin Patch\n*** Update File: greet.sh\n@@\n-echo hello\n+echo hello world\n*** End Patch')
    .finish();
  (await rig.model.next()).exec('sh greet.sh').finish();
  const last = await rig.model.next();
  last.answer('It greets the world.');

  expect(await result).toMatchObject({ status: 'completed', last_agent_message: 'It greets the world.', steps: 3 });
  expect(last.story).toEqual(['U:Greet the world', 'CALL:apply_patch', 'OUT', 'CALL:exec_command', 'OUT']);
  expect(last.outputs[1]).toContain('hello world');
  const events = await eventsOf(thread);
  expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
});

test('a steer sent during the stop hook runs in the same turn', async () => {
  const rig = await startRig({ hooks: { Stop: gate('go') } });
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).answer('A');
  await eventOf(thread, 'hook.started');

  expect(await thread.steer('S')).toMatchObject({ status: 'steered', turn_id: 'turn-1' });
  rig.write('go', '');
  const second = await rig.model.next();
  second.answer('A2');

  expect(second.story).toEqual(['U:U', 'A:A', 'U:S']);
  expect(await endOf(thread)).toMatchObject({ status: 'completed', last_agent_message: 'A2' });
  expect(await eventsOf(thread, 'turn.started')).toHaveLength(1);
});

test('an interrupt ends a running command, and its call gets an output', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).exec(gate('never'), { yield_time_ms: 30_000 }).finish();
  await eventOf(thread, 'tool.started');

  await thread.interrupt();

  expect(await endOf(thread)).toMatchObject({ status: 'interrupted' });
  expect(await eventsOf(thread, 'tool.completed')).toHaveLength(1);
});
