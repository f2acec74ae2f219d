import { expect, test } from 'vitest';
import { operatorOf } from '../support/operator.ts';
import { endOf, eventOf, eventsOf, gate, startRig } from '../support/rig.ts';

const stopHooks = (...commands: string[]) => ({
  Stop: [{ hooks: commands.map((command) => ({ type: 'command', command })) }],
});
const once = (name: string, command: string) => `[ -e ${name} ] || { touch ${name}; ${command}; }`;
const block = (prompt: string) => `echo '${prompt}' >&2; exit 2`;

test('a block with a prompt samples again in the same lap, with stop_hook_active set', async () => {
  const rig = await startRig({
    hooks: { Stop: `cat >> seen; echo >> seen; ${once('asked', block('Run the linter'))}` },
  });
  const thread = await rig.thread();
  await thread.send('U');

  (await rig.model.next()).answer('A');
  const second = (await rig.model.next()).exec('true').finish();
  (await rig.model.next()).answer('A2');

  expect(await endOf(thread)).toMatchObject({ status: 'completed', last_agent_message: 'A2' });
  expect(second.story).toEqual(['U:U', 'A:A', expect.stringMatching(/^U:<hook_prompt .*>Run the linter</)]);
  // It did not run after the call, which needed follow-up.
  expect(
    rig
      .read('seen')!
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { hook_event_name: 'Stop', session_id: thread.id, stop_hook_active: false, last_assistant_message: 'A' },
    { stop_hook_active: true, last_assistant_message: 'A2' },
  ]);
  expect(await operatorOf(rig).laps(thread)).toEqual(['turn-1/lap-1']);
});

test('a block without a prompt is reported and ignored', async () => {
  const rig = await startRig({ hooks: stopHooks(`echo '{"decision":"block"}'`, 'exit 2') });
  rig.model.script((request) => request.answer('A'));
  const thread = await rig.thread();

  expect(await thread.run('U')).toMatchObject({ status: 'completed', steps: 1 });

  const failed = { status: 'failed', reason: expect.stringContaining('reason') };
  expect(await eventsOf(thread, 'hook.completed')).toMatchObject([failed, failed]);
});

test("one hook's stop beats every block", async () => {
  const stop = `echo '{"continue":false,"stopReason":"The budget is spent."}'`;
  const rig = await startRig({ hooks: stopHooks(block('go on'), stop, block('go on')) });
  rig.model.script((request) => request.answer('A'));
  const thread = await rig.thread();

  expect(await thread.run('U')).toMatchObject({ status: 'stopped', reason: 'The budget is spent.', steps: 1 });
  expect(await eventsOf(thread, 'message.added')).toEqual([]);
});

test('stop hooks run side by side, and their prompts come in the order of the file', async () => {
  const rig = await startRig({
    hooks: stopHooks(once('first', `${gate('go')}; ${block('one')}`), once('second', block('two'))),
  });
  rig.model.script((request) => request.answer('A'));
  const thread = await rig.thread();
  await thread.send('U');

  expect(await eventOf(thread, 'hook.completed')).toMatchObject({ reason: 'two' });
  rig.write('go', '');

  expect(await endOf(thread)).toMatchObject({ status: 'completed', steps: 2 });
  expect(rig.model.requests[1]!.story.at(-1)).toMatch(/>one<.*>two</s);
});

test('a steer sent during a hook that blocks follows its prompt', async () => {
  const rig = await startRig({ hooks: { Stop: once('asked', `${gate('go')}; ${block('again')}`) } });
  rig.model.script((request) => request.answer('A'));
  const thread = await rig.thread();
  await thread.send('U');
  await eventOf(thread, 'hook.started');

  await thread.steer('S');
  rig.write('go', '');

  expect(await endOf(thread)).toMatchObject({ status: 'completed', steps: 2 });
  expect(rig.model.requests[1]!.story).toEqual(['U:U', 'A:A', expect.stringContaining('again'), 'U:S']);
});
