import { expect, test } from 'vitest';
import { historyOf, operatorOf } from '../support/operator.ts';
import { endOf, eventOf, eventsOf, gate, startRig } from '../support/rig.ts';

/** Waits for the file `go`, and then says stop, the first time only. */
const STOP_ONCE = `${gate('go')}; [ -e said ] || { touch said; echo '{"continue":false,"stopReason":"enough"}'; }`;

test('a turn of two laps has one start, one end and one id', async () => {
  const rig = await startRig({ hooks: { Stop: gate('go') } });
  rig.model.script((request) => request.say('A').finish({ usage: { input_tokens: 100, output_tokens: 10 } }));
  const thread = await rig.thread();
  await thread.send('U');
  await eventOf(thread, 'hook.started');

  await thread.steer('S');
  rig.write('go', '');

  expect(await endOf(thread)).toMatchObject({ steps: 2, usage: { input_tokens: 200, output_tokens: 20 } });
  expect(await operatorOf(rig).laps(thread)).toEqual(['turn-1/lap-1', 'turn-1/lap-2']);
  const events = (await eventsOf(thread)).slice(2);
  expect(events.filter(({ type }) => type.startsWith('turn.'))).toEqual([events[0], events.at(-1)]);
  expect(new Set(events.map(({ turn_id }) => turn_id))).toEqual(new Set(['turn-1']));
});

test('a steer that came during a hook that said stop runs in the same turn, and the last lap decides', async () => {
  const rig = await startRig({ hooks: { Stop: STOP_ONCE } });
  rig.model.script((request) => request.answer('A'));
  const thread = await rig.thread();
  await thread.send('U');
  await eventOf(thread, 'hook.started');

  await thread.steer('S');
  rig.write('go', '');

  expect(await endOf(thread)).toMatchObject({ status: 'completed', reason: null });
  expect(await eventsOf(thread, 'hook.completed')).toMatchObject([{ status: 'stopped' }, { status: 'completed' }]);
  expect(rig.model.requests.at(-1)!.story).toEqual(['U:U', 'A:A', 'U:S']);
});

test('an injection is pending, and a followup is not', async () => {
  const rig = await startRig({ hooks: { Stop: gate('go') } });
  rig.model.script((request) => request.answer('A'));
  const thread = await rig.thread();
  await thread.send('U');
  await eventOf(thread, 'hook.started');

  await thread.followup('F');
  await thread.inject('I');
  rig.write('go', '');
  await endOf(thread, 2);

  expect(await operatorOf(rig).laps(thread)).toEqual(['turn-1/lap-1', 'turn-1/lap-2', 'turn-2/lap-1']);
  expect(rig.model.requests.at(-1)!.story).toEqual(['U:U', 'A:A', 'U:I', 'A:A', 'U:F']);
});

test.for([
  ['a failure', 'failed', {}, (request) => request.fail(404, { error: { code: 'model_not_found', message: 'No.' } })],
  ['a limit', 'limit_reached', { maxSteps: 1 }, (request) => request.say('A').finish({ endTurn: false })],
] as const)('%s ends the turn although input is pending, and the input is kept', async ([, status, options, reply]) => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U', options);
  const first = await rig.model.next();

  await thread.steer('S');
  reply(first);

  expect(await endOf(thread)).toMatchObject({ status, steps: 1 });
  expect(await thread.status()).toMatchObject({ status: 'idle', queue: [{ preview: 'S' }] });
  await thread.send('U2');
  expect((await rig.model.next()).answer('A').story.slice(-2)).toEqual(['U:S', 'U:U2']);
  expect(await endOf(thread, 2)).toMatchObject({ status: 'completed', steps: 1 });
});

test('a shell that has closed is started again by the next input, and rebuilds its queues from the log', async () => {
  const rig = await startRig({ config: '[worker]\nlinger_ms = 0' });
  rig.model.script((request) => request.answer('A'));
  const { shell } = operatorOf(rig);
  const thread = await rig.thread();
  await thread.run('U');
  await thread.inject('I');
  await shell(thread).result();
  const [closed] = await historyOf(shell(thread));

  expect(await thread.run('U2')).toMatchObject({ status: 'completed', turn_id: 'turn-2' });

  expect((await historyOf(shell(thread)))[0]).not.toEqual(closed);
  expect(rig.model.requests.at(-1)!.story).toEqual(['U:U', 'A:A', 'U:I', 'U:U2']);
});

test('a yield always laps, with no stop hook, and the next step says so', async () => {
  const rig = await startRig({ config: '[worker]\nhistory_events = 1', hooks: { Stop: 'true' } });
  const thread = await rig.thread();
  await thread.send('U');

  (await rig.model.next()).exec('true').finish();
  (await rig.model.next()).answer('A');

  expect(await endOf(thread)).toMatchObject({ status: 'completed', steps: 2 });
  expect(await eventsOf(thread, 'step.started')).toMatchObject([
    { reasons: ['first_input'] },
    { reasons: ['tool_results', 'yield'] },
  ]);
  expect(await eventsOf(thread, 'hook.started')).toHaveLength(1);
});

test('twenty jobs run at once on one worker, and each keeps to its own thread', async () => {
  const rig = await startRig();
  const threads = await Promise.all(Array.from({ length: 20 }, () => rig.thread()));
  await Promise.all(threads.map((thread) => thread.send(`U ${thread.id}`)));
  // None is answered until all twenty streams are open.
  const requests = await Promise.all(threads.map(() => rig.model.next()));

  await Promise.all(threads.map((thread) => thread.steer(`S ${thread.id}`)));
  rig.model.script((request) =>
    request.answer([...request.story, request.outputs[0]!.trim().split('\n').at(-1)].join()),
  );
  for (const request of requests) request.exec(`echo ${request.threadId}`).finish();

  expect(await Promise.all(threads.map((thread) => endOf(thread)))).toMatchObject(
    threads.map(({ id }) => ({
      status: 'completed',
      last_agent_message: `U:U ${id},CALL:exec_command,OUT,U:S ${id},${id}`,
    })),
  );
});
