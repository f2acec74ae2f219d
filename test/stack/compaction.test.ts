import { expect, test } from 'vitest';
import { asksForSummary, FULL, printing, SUMMARY } from '../support/compaction.ts';
import { endOf, eventOf, eventsOf, startRig } from '../support/rig.ts';

test('a turn that needs follow-up with a full context compacts first', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).exec('echo found').finish(FULL);

  const summarising = await rig.model.next();
  expect(summarising.story.slice(0, -1)).toEqual(['U:U', 'CALL:exec_command', 'OUT']);
  summarising.answer('It printed "found".');
  const after = await rig.model.next();
  after.answer('A');

  expect(after.story).toEqual(['U:U', expect.stringContaining('It printed "found".')]);
  expect(after.raw).toContain('<environment_context>');
  expect(await endOf(thread)).toMatchObject({ status: 'completed', last_agent_message: 'A' });
  expect((await eventsOf(thread, 'step.started')).at(-1)?.reasons).toEqual(['tool_results', 'compaction']);
  expect(await eventsOf(thread, 'tool.completed')).toMatchObject([{ output: expect.stringContaining('found') }]);
});

test("a full context is compacted before the next turn's first request, and the old task becomes history", async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('Task X');
  (await rig.model.next()).say('X is done').finish(FULL);
  await endOf(thread);
  expect(await eventsOf(thread, 'compaction.started')).toEqual([]);

  await thread.send('Task Y');
  const summarising = await rig.model.next();
  summarising.answer('X was done.');
  const first = await rig.model.next();

  expect(summarising.raw).not.toContain('Task Y');
  expect(first.story).toEqual([expect.stringContaining('<earlier_message>Task X</earlier_message>'), 'U:Task Y']);
});

test('the current request survives a compaction verbatim and is marked as current', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('Task X');
  (await rig.model.next()).answer('X is done');
  await endOf(thread);
  await thread.inject('A long aside');
  await thread.send('Task Y');
  (await rig.model.next()).exec('true').finish(FULL);
  (await rig.model.next()).answer('Working.');

  const after = await rig.model.next();
  expect(after.story).toEqual(['U:Task Y', expect.stringContaining('<earlier_message>Task X</earlier_message>')]);
  expect(JSON.stringify(after.body.input.at(-3))).toContain('The current request follows');
});

test('a resumed job keeps its task as the current request', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('The task', { maxSteps: 1 });
  (await rig.model.next()).exec('true').finish();
  await endOf(thread);

  await thread.resume({ maxSteps: 5 });
  (await rig.model.next()).exec('true').finish(FULL);
  (await rig.model.next()).answer('Working.');

  expect((await rig.model.next()).story).toEqual(['U:The task', expect.stringContaining('Continue'), SUMMARY]);
});

test('after a mid-turn compaction the model continues once before a steer enters', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).exec('true').finish(FULL);
  const summarising = await rig.model.next();

  expect(await thread.steer('S')).toMatchObject({ status: 'steered' });
  summarising.answer('Summary');
  const continuing = await rig.model.next();
  continuing.answer('A');
  const steered = await rig.model.next();
  steered.answer('A2');

  expect(continuing.story).toEqual(['U:U', SUMMARY]);
  expect(steered.story).toEqual(['U:U', SUMMARY, 'A:A', 'U:S']);
  expect(await endOf(thread)).toMatchObject({ status: 'completed', last_agent_message: 'A2' });
});

test('where only a steer needs follow-up, it enters straight after the compaction, with one sent during it', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  const first = await rig.model.next();
  await thread.steer('S1');
  first.say('A').finish(FULL);
  const summarising = await rig.model.next();

  await thread.steer('S2');
  summarising.answer('Summary');

  expect((await rig.model.next()).story).toEqual(['U:U', SUMMARY, 'U:S1', 'U:S2']);
});

test('a steer that was dealt with reads as history after two compactions', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  const first = await rig.model.next();
  await thread.steer('Bump the version');
  first.exec('true').finish();
  for (const summary of ['The version is bumped.', 'Still working.']) {
    (await rig.model.next()).exec('true').finish(FULL);
    (await rig.model.next()).answer(summary);
  }

  const { story } = await rig.model.next();
  expect(story).toEqual(['U:U', expect.stringContaining('<earlier_message>Bump the version</earlier_message>')]);
  expect(story[1]).toContain('not new requests');
});

test('an overflow error compacts at once, with no retry, and keeps the unanswered steer', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  const first = await rig.model.next();
  await thread.steer('S');
  first.exec('true').finish();
  (await rig.model.next()).fail(400, { error: { code: 'context_length_exceeded', message: 'Too long.' } });

  const summarising = await rig.model.next();
  expect(asksForSummary(summarising)).toBe(true);
  summarising.answer('Summary');
  const after = await rig.model.next();
  after.answer('A');

  expect(after.story).toEqual(['U:U', SUMMARY, 'U:S']);
  expect(await endOf(thread)).toMatchObject({ status: 'completed' });
  expect(await eventsOf(thread, 'sample.retrying')).toEqual([]);
});

test('an empty or failed summary erases nothing, and is tried again', async () => {
  const rig = await startRig({ config: '[limits]\nretry_delay_ms = 1' });
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).exec('true').finish(FULL);

  const empty = await rig.model.next();
  empty.answer(' ');
  (await rig.model.next()).fail(503);
  (await rig.model.next()).delta('Half a summ').cut();
  const last = await rig.model.next();
  expect(last.raw).toBe(empty.raw);
  expect(await eventsOf(thread, 'compaction.completed')).toEqual([]);
  last.answer('Whole');

  const after = await rig.model.next();
  expect(after.story).toEqual(['U:U', expect.stringContaining('Whole')]);
  expect(after.raw).not.toContain('Half a summ');
});

test('a summary that meets a spent quota parks the job, which compacts when it is resumed', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).exec('true').finish(FULL);
  (await rig.model.next()).fail(429, { error: { code: 'insufficient_quota', message: 'No credit.' } });
  await eventOf(thread, 'turn.parked');

  await thread.resume();
  (await rig.model.next()).answer('Summary');

  expect((await rig.model.next()).story).toEqual(['U:U', SUMMARY]);
});

test('an interrupt during a compaction leaves the conversation whole', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).exec('true').finish(FULL);
  const summarising = (await rig.model.next()).delta('Half');

  await thread.interrupt();
  await summarising.closed;
  expect(await endOf(thread)).toMatchObject({ status: 'interrupted' });
  await thread.send('U2');

  expect((await rig.model.next()).story.slice(0, -1)).toEqual(['U:U', 'CALL:exec_command', 'OUT']);
});

test('a compaction task takes no steer, and a followup waits for it', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).exec(printing(100)).finish();
  const last = await rig.model.next();
  expect(await thread.compact()).toMatchObject({ status: 'not_submitted', reason: 'not_idle' });
  last.answer('A');
  await endOf(thread);

  expect(await thread.compact()).toMatchObject({ status: 'started', turn_id: 'turn-2' });
  const summarising = await rig.model.next();
  expect(await thread.steer('S')).toMatchObject({ status: 'not_submitted', reason: 'not_steerable' });
  expect(await thread.followup('F')).toMatchObject({ status: 'queued' });
  summarising.answer('Summary');

  expect(await endOf(thread, 2)).toMatchObject({ status: 'completed', steps: 0 });
  expect((await rig.model.next()).story).toEqual([SUMMARY, 'U:F']);
  expect(await eventsOf(thread, 'compaction.started')).toMatchObject([{ trigger: 'manual' }]);
});

test('a compaction task on an empty thread asks the model nothing', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.compact();

  expect(await endOf(thread)).toMatchObject({ status: 'completed', reason: 'there was nothing to compact' });
  expect(rig.model.requests).toEqual([]);
});
