import { expect, test } from 'vitest';
import { recordBeat } from '../../store/workers.ts';
import { historyOf, operatorOf } from '../support/operator.ts';
import { endOf, eventOf, eventsOf, startRig } from '../support/rig.ts';
import { opened } from '../support/stores.ts';

test('a bare string sent with the temporal CLI steers a turn, and starts one on a closed shell', async () => {
  const rig = await startRig({ config: '[worker]\nlinger_ms = 0' });
  const { cli, shell } = operatorOf(rig);
  const thread = await rig.thread();
  await thread.send('U');
  const first = await rig.model.next();

  await cli('workflow', 'signal', '-w', thread.id, '--name', 'steer', '--input', '"use pytest"');
  await eventOf(thread, 'input.admitted', ({ answer }) => answer.status === 'steered');
  first.answer('A');
  (await rig.model.next()).answer('A2');
  await shell(thread).result();
  await cli(
    ...['workflow', 'signal-with-start', '-w', thread.id, '--type', 'taskShell'],
    ...['--task-queue', rig.env.LONGHAUL_TASK_QUEUE!, '--signal-name', 'steer', '--signal-input', '"go on"'],
  );
  const third = (await rig.model.next()).answer('A3');

  expect(third.story).toEqual(['U:U', 'A:A', 'U:use pytest', 'A:A2', 'U:go on']);
  expect(await endOf(thread, 2)).toMatchObject({ status: 'completed' });
});

test('a steer sent with no worker up is deferred, and runs once there is one', async () => {
  const rig = await startRig({ worker: false });
  rig.model.script((request) => request.answer('A'));
  const thread = await rig.thread();

  const receipt = await thread.steer('S');
  expect(receipt).toMatchObject({ status: 'deferred' });
  await rig.startWorker();

  expect(await (await thread.turnOf(receipt)).result()).toMatchObject({ status: 'completed', turn_id: 'turn-1' });
  expect(rig.model.requests.map(({ story }) => story)).toEqual([['U:S']]);
});

test('a steer that a live worker does not answer is deferred, and reaches the model once', async () => {
  const rig = await startRig({ worker: false });
  rig.model.script((request) => request.answer('A'));
  const thread = await rig.thread();
  // A worker that says that it is alive, and takes no task.
  const { db } = await opened(rig.env);
  await recordBeat(db, { id: 'stuck', host: 'host', task_queue: rig.env.LONGHAUL_TASK_QUEUE! });
  await db.write((query) => query('UPDATE workers SET seen_at = seen_at + 3600000'));

  const receipt = await thread.steer('S');
  expect(receipt).toMatchObject({ status: 'deferred' });
  await rig.startWorker();

  expect(await (await thread.turnOf(receipt)).result()).toMatchObject({ status: 'completed', turn_id: 'turn-1' });
  expect(rig.model.requests.map(({ story }) => story)).toEqual([['U:S']]);
});

test('requests that waited for a worker are served in the order in which they were sent', async () => {
  const rig = await startRig({ worker: false });
  const thread = await rig.thread();
  await thread.interrupt();
  await thread.send('U1');
  await thread.interrupt();
  await thread.send('U2');
  const update = operatorOf(rig)
    .shell(thread)
    .executeUpdate('submit', { args: ['S'] });

  await rig.startWorker();

  expect(await update).toEqual({ status: 'steered', turn_id: 'turn-2' });
  rig.model.script((request) => request.answer('A'));
  await endOf(thread, 2);
  expect(await eventsOf(thread, 'turn.completed')).toMatchObject([{ status: 'interrupted' }, { status: 'completed' }]);
  expect(rig.model.requests.at(-1)!.story).toEqual(['U:U1', 'U:U2', 'A:A', 'U:S']);
});

test('a refused signal leaves an event', async () => {
  const rig = await startRig({ worker: false });
  const thread = await rig.thread();
  const receipt = await thread.steer('S', { turnId: 'turn-1' });

  await rig.startWorker();

  await expect(thread.turnOf(receipt)).rejects.toThrow('Not submitted: no turn is active.');
  expect(await eventsOf(thread)).toMatchObject([
    { type: 'thread.created' },
    { type: 'input.refused', input_id: receipt.input_id, reason: 'no_active_turn' },
  ]);
});

test('a steer and an interrupt that are sent to the lap act on its thread', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  const first = await rig.model.next();
  const lap = operatorOf(rig).lap(thread);

  await lap.signal('steer', 'S');
  await eventOf(thread, 'input.admitted', ({ answer }) => answer.status === 'steered');
  first.answer('A');
  expect((await rig.model.next()).story).toEqual(['U:U', 'A:A', 'U:S']);
  await lap.signal('interrupt');

  expect(await endOf(thread)).toMatchObject({ status: 'interrupted' });
});

const NOT_JSON = '{"unfinished';
const MALFORMED = {
  steer: [
    NOT_JSON,
    '42',
    'null',
    '{"text":7}',
    '{"txet":"S"}',
    '{"admitted":{"id":"x"}}',
    `{"blob":"${'0'.repeat(64)}"}`,
  ],
  interrupt: [NOT_JSON, '{"turn_id":1}', '["turn-1"]'],
  approve: [NOT_JSON, '{"approval_id":1}'],
  deny: [NOT_JSON, '7'],
  resume: [NOT_JSON],
  progress: [NOT_JSON, '{"turn_id":"turn-1","step":1,"offered":[],"taken":[],"gauges":{"model":5}}'],
  calls: [NOT_JSON, '{"step":1,"calls":[null]}'],
  stear: ['"a slip of the finger"'],
};

test.for(['shell', 'lap'])('a malformed signal to the %s leaves an event, and fails no workflow task', async (to) => {
  const rig = await startRig();
  const { temporal, shell, lap } = operatorOf(rig);
  const thread = await rig.thread();
  await thread.send('U');
  const first = await rig.model.next();
  const target = (to === 'shell' ? shell : lap)(thread);
  const signal = (signalName, json) =>
    temporal.workflowService.signalWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: target.workflowId },
      signalName,
      input: { payloads: [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from(json) }] },
    });
  const sent = Object.entries(MALFORMED).flatMap(([name, payloads]) => payloads.map((json) => [name, json]));
  sent.push(['steer', JSON.stringify('x'.repeat(1_600_000))]);

  for (const [name, json] of sent) await signal(name, json);
  // These two read no payload.
  for (const name of ['wake', 'yield']) await lap(thread).signal(name, { any: 'thing' });
  const traces = [];
  for await (const event of thread.watch()) {
    if ((event.type === 'input.refused' || event.type === 'warning') && traces.push(event.message) === sent.length)
      break;
  }
  first.answer('A');

  expect(await endOf(thread)).toMatchObject({ status: 'completed', steps: 1 });
  expect(traces).toEqual(
    expect.arrayContaining([
      'malformed input: the payload is not JSON',
      'malformed input: the payload is larger than 1500000 bytes',
      'malformed input: Unrecognized key: "txet"',
      'A signal named "stear" was ignored: a thread takes steer, interrupt, resume, approve, deny.',
    ]),
  );
  const history = [...(await historyOf(shell(thread))), ...(await historyOf(lap(thread)))];
  expect(history.filter((event) => event.workflowTaskFailedEventAttributes?.failure?.source)).toEqual([]);
});
