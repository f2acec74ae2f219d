import { describe, expect, test } from 'vitest';
import { eventually, processesIn } from '../support/commands.ts';
import { operatorOf } from '../support/operator.ts';
import { endOf, eventOf, eventsOf, gate, startRig } from '../support/rig.ts';

const HELD = { yield_time_ms: 30_000 };

const [CANCELLED, TERMINATED] = ['its workflow was cancelled', 'its workflow was terminated'];
const WAYS = [
  ['an interrupt', null, (_, thread) => thread.interrupt()],
  ['cancelling the shell', CANCELLED, ({ shell }, thread) => shell(thread).cancel()],
  ['cancelling the lap', CANCELLED, ({ lap }, thread) => lap(thread).cancel()],
  ['terminating the shell', TERMINATED, ({ shell }, thread) => shell(thread).terminate()],
  ['terminating the lap', TERMINATED, ({ lap }, thread) => lap(thread).terminate()],
] as const;

describe.for(WAYS)('%s', ([, reason, end]) => {
  test('ends the stream and every process, gives each call an output, and keeps the steer for the next turn', async () => {
    const rig = await startRig();
    const thread = await rig.thread();
    await thread.send('U');
    const first = await rig.model.next();
    first.exec('echo quick').exec('sleep 600 & echo once >> runs; sleep 600', HELD).delta('half a thou');
    await eventOf(thread, 'tool.completed');
    await eventually(() => rig.read('runs')).toBe('once\n');
    expect(processesIn(rig.workspace)).toContain('sleep');
    await thread.steer('S');

    await end(operatorOf(rig), thread);

    expect(await endOf(thread)).toMatchObject({ status: 'interrupted', reason });
    await first.closed;
    await eventually(() => processesIn(rig.workspace)).toEqual([]);
    expect(await thread.status()).toMatchObject({ status: 'idle', queue: [{ preview: 'S' }] });
    expect(await thread.send('U2')).toMatchObject({ status: 'started', turn_id: 'turn-2' });
    const second = (await rig.model.next()).answer('A');
    expect(second.story).toEqual(['U:U', 'CALL:exec_command', 'CALL:exec_command', 'OUT', 'OUT', 'U:S', 'U:U2']);
    expect(second.outputs).toEqual([
      expect.stringContaining('quick'),
      expect.stringMatching(/may (already )?have had effects/),
    ]);
    expect(await endOf(thread, 2)).toMatchObject({ status: 'completed', steps: 1 });
    expect(await eventsOf(thread, 'turn.completed')).toHaveLength(2);
    expect(rig.read('runs')).toBe('once\n');
  });

  test('ends a parked turn', async () => {
    const rig = await startRig();
    const thread = await rig.thread();
    const operator = operatorOf(rig);
    await thread.send('U');
    (await rig.model.next()).fail(429, { error: { code: 'insufficient_quota', message: 'Spent.' } });
    await eventually(() => operator.shell(thread).query('status')).toMatchObject({ phase: 'parked' });

    await end(operator, thread);

    expect(await endOf(thread)).toMatchObject({ status: 'interrupted', reason });
    expect(await thread.status()).toMatchObject({ status: 'idle', parked: undefined });
  });
});

test('a call that had not started is told apart from one that may have had effects', async () => {
  const hold = { matcher: 'apply_patch', hooks: [{ type: 'command', command: gate('never') }] };
  const rig = await startRig({ hooks: { PreToolUse: [hold] } });
  const thread = await rig.thread();
  await thread.send('U');
  const first = (await rig.model.next()).exec('echo once | tee runs; sleep 600', HELD);
  first.patch('*** Begin Patch\n*** Add File: new\n+text\n*** End Patch').finish();
  await eventOf(thread, 'hook.started');
  await eventually(() => rig.read('runs')).toBe('once\n');

  await (await thread.interrupt())!.result();
  await thread.send('U2');

  expect((await rig.model.next()).outputs).toEqual([
    expect.stringMatching(/interrupted before it finished. It may already have had effects.*once/s),
    'The turn ended before this call started. It had no effect.',
  ]);
  expect(rig.read('new')).toBeUndefined();
});

test('input that arrives after an interrupt belongs to the next turn', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).exec(gate('never'), HELD).finish();
  await eventOf(thread, 'tool.started');
  await thread.steer('S');

  await thread.interrupt();
  const receipt = await thread.steer('U2');

  expect(receipt).toMatchObject({ status: 'started', turn_id: 'turn-2' });
  expect((await rig.model.next()).answer('A').story).toEqual(['U:U', 'CALL:exec_command', 'OUT', 'U:S', 'U:U2']);
  expect(await endOf(thread, 2)).toMatchObject({ status: 'completed', steps: 1 });
});

test('an interrupt during the stop hook ends the hook, and a followup goes on waiting', async () => {
  const rig = await startRig({ hooks: { Stop: gate('go') } });
  rig.model.script((request) => request.answer('A'));
  const thread = await rig.thread();
  await thread.send('U');
  await eventOf(thread, 'hook.started');
  await thread.followup('F');

  await thread.interrupt();

  expect(await endOf(thread)).toMatchObject({ status: 'interrupted', last_agent_message: 'A' });
  expect(await thread.status()).toMatchObject({ status: 'idle', queue: [{ preview: 'F' }] });
  await eventually(() => processesIn(rig.workspace)).toEqual([]);
  rig.write('go', '');
  await thread.send('U2');
  await endOf(thread, 3);
  expect(rig.model.requests.at(-1)!.story).toEqual(['U:U', 'A:A', 'U:U2', 'A:A', 'U:F']);
});

test('an interrupt of an idle thread, or of a turn that has ended, does nothing', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  expect(await thread.interrupt()).toBeUndefined();
  const earlier = await thread.turnOf(await thread.send('U'));
  (await rig.model.next()).answer('A');
  await earlier.result();
  await thread.send('U2');
  const second = await rig.model.next();

  await earlier.interrupt();
  // Requests are served in order, so the interrupt has been by now.
  expect(await thread.steer('S')).toMatchObject({ status: 'steered', turn_id: 'turn-2' });
  second.answer('A2');
  (await rig.model.next()).answer('A3');

  expect(await endOf(thread, 2)).toMatchObject({ status: 'completed' });
  expect(await eventsOf(thread, 'turn.halting')).toEqual([]);
});

test('with no worker up, a watcher closes the turn of a terminated shell', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  const turn = await thread.turnOf(await thread.send('U'));
  await rig.model.next();
  await rig.worker!.stop();

  await operatorOf(rig).shell(thread).terminate();

  expect(await turn.result()).toMatchObject({ status: 'interrupted', reason: TERMINATED });
});

test('a turn that starts just after its shell was cancelled can be cancelled too', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  const shell = operatorOf(rig).shell(thread);
  await thread.send('U');
  await rig.model.next();
  await shell.cancel();
  await eventOf(thread, 'turn.halting');
  await thread.send('U2');
  await rig.model.next();

  await shell.cancel();

  expect(await endOf(thread, 2)).toMatchObject({ status: 'interrupted', reason: CANCELLED });
  await expect(shell.result()).rejects.toThrow('cancelled');
});
