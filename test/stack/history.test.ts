import { expect, test } from 'vitest';
import { SUMMARY } from '../support/compaction.ts';
import { endOf, eventOf, eventsOf, gate, startRig } from '../support/rig.ts';

/** A thread that has answered U1 with A1, U2 with A2, and so on. */
async function threadWithTurns(turns: number) {
  const rig = await startRig();
  const thread = await rig.thread();
  for (let turn = 1; turn <= turns; turn++) {
    await thread.send(`U${turn}`);
    (await rig.model.next()).answer(`A${turn}`);
    await endOf(thread, turn);
  }
  const ask = async (asked: typeof thread, text: string) => {
    const result = asked.run(text);
    const request = (await rig.model.next()).answer('A');
    await result;
    return request;
  };
  return { rig, thread, ask };
}

test('a fork has the history through a finished turn, and goes its own way', async () => {
  const { thread, ask } = await threadWithTurns(2);
  const fork = await thread.fork({ turnId: 'turn-1' });

  const forked = await ask(fork, 'F');
  expect(forked.story).toEqual(['U:U1', 'A:A1', 'U:F']);
  expect(forked.threadId).toBe(fork.id);
  expect((await ask(thread, 'U3')).story).toEqual(['U:U1', 'A:A1', 'U:U2', 'A:A2', 'U:U3']);
  expect(await fork.status()).toMatchObject({ forked_from: thread.id, last_turn: { id: 'turn-2' } });
  const events = await eventsOf(fork);
  expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
});

test('a fork or a rollback cuts only at a recorded, finished turn', async () => {
  const { rig, thread } = await threadWithTurns(1);
  await expect(thread.rollback()).rejects.toThrow('no earlier turn');
  await expect(thread.rollback({ turnId: 'turn-9' })).rejects.toThrow('There is no turn-9');
  await expect((await rig.thread()).fork()).rejects.toThrow('no finished turn');
  await thread.send('U2');
  await rig.model.next();

  await expect(thread.fork({ turnId: 'turn-2' })).rejects.toThrow(`turn-2 of thread ${thread.id} has not finished`);
  await expect(thread.fork({ turnId: 'turn-9' })).rejects.toThrow('There is no turn-9');
  await expect(thread.fork({ id: thread.id })).rejects.toThrow('already exists');
  await expect(thread.rollback({ turnId: 'turn-1' })).rejects.toThrow('is running turn-2');
});

test('a fork of a busy thread leaves out the open turn and what waits', async () => {
  const { rig, thread, ask } = await threadWithTurns(0);
  await thread.send('U1');
  const first = await rig.model.next();
  await thread.followup('U2');
  first.answer('A1');
  await rig.model.next();

  const fork = await thread.fork();

  expect(await fork.status()).toMatchObject({ status: 'idle', queue: [] });
  expect((await ask(fork, 'F')).story).toEqual(['U:U1', 'A:A1', 'U:F']);
});

test('a rollback takes turns out of the transcript, and deletes nothing from the log', async () => {
  const { thread, ask } = await threadWithTurns(3);
  const before = await eventsOf(thread);

  expect(await thread.rollback()).toBe('turn-2');
  expect(await thread.rollback()).toBe('turn-1');

  expect((await ask(thread, 'U4')).story).toEqual(['U:U1', 'A:A1', 'U:U4']);
  expect((await eventsOf(thread)).slice(0, before.length)).toEqual(before);
  await expect(thread.fork({ turnId: 'turn-2' })).rejects.toThrow('was rolled back');
  expect((await ask(await thread.fork(), 'F')).story).toEqual(['U:U1', 'A:A1', 'U:U4', 'A:A', 'U:F']);
});

test('a rollback past a compaction brings the full history back', async () => {
  const { rig, thread, ask } = await threadWithTurns(1);
  await thread.compact();
  (await rig.model.next()).answer('Summary');
  await endOf(thread, 2);
  expect((await ask(thread, 'U3')).story).toEqual([SUMMARY, 'U:U3']);

  await thread.rollback({ turnId: 'turn-1' });

  expect((await ask(thread, 'U4')).story).toEqual(['U:U1', 'A:A1', 'U:U4']);
});

test('a rollback to before the first request runs the SessionStart hooks again, and keeps their context', async () => {
  const rig = await startRig({ hooks: { SessionStart: 'echo House rules' } });
  rig.model.script((exchange) => exchange.answer('A'));
  const thread = await rig.thread();
  await thread.compact();
  await endOf(thread);
  await thread.run('U2');

  await thread.rollback();
  await thread.run('U3');

  expect(rig.model.requests.map(({ raw }) => raw.split('House rules').length - 1)).toEqual([1, 1]);
});

test("a user's command joins the running turn, with no second pair of start and end events", async () => {
  const { rig, thread } = await threadWithTurns(0);
  await thread.send('U');
  const first = await rig.model.next();

  const result = await thread.shell('echo seen; exit 3');
  first.answer('A');
  const second = (await rig.model.next()).answer('A2');
  await endOf(thread);

  expect(result).toMatchObject({ exit_code: 3, output: 'seen\n', turn_id: 'turn-1' });
  expect(second.story).toEqual(['U:U', 'A:A', expect.stringMatching(/\$ echo seen; exit 3\n.*3.*\nseen/)]);
  expect(await eventsOf(thread, 'turn.started')).toHaveLength(1);
  expect(await eventsOf(thread, 'turn.completed')).toHaveLength(1);
});

test("a user's command on an idle thread wakes nothing, and the next turn reads it", async () => {
  const { thread, ask } = await threadWithTurns(0);

  expect(await thread.shell('echo seen')).toMatchObject({ exit_code: 0, turn_id: null });

  expect(await thread.status()).toMatchObject({ status: 'idle' });
  expect((await ask(thread, 'U')).story).toEqual([expect.stringContaining('seen'), 'U:U']);
});

test("a user's command ends when its caller aborts, and runs once across a change of worker", async () => {
  const { rig, thread } = await threadWithTurns(0);
  const abort = new AbortController();
  const aborted = thread.shell(gate('never'), { signal: abort.signal });
  await eventOf(thread, 'shell.started');
  abort.abort();
  expect(await aborted).toMatchObject({ exit_code: null });

  const lasting = thread.shell(`echo ran >> runs; ${gate('go')}; echo done`);
  await expect.poll(() => rig.read('runs'), { timeout: 60_000 }).toBe('ran\n');
  await rig.worker?.stop();
  await rig.startWorker();
  rig.write('go', '');

  expect(await lasting).toMatchObject({ exit_code: 0, output: 'done\n' });
  expect(rig.read('runs')).toBe('ran\n');
});
