import { expect, test } from 'vitest';
import { type Agent, mailFrom, startFamily } from '../support/family.ts';
import { endOf, eventOf, eventsOf, gate } from '../support/rig.ts';

/** Resolves once the recipient's shell has answered for the mail. */
async function send(sender: Agent, agent_id: string, message: string) {
  (await sender.next()).call('message_agent', { agent_id, message }).finish();
  await eventOf(sender.thread, 'tool.completed', ({ name }) => name === 'message_agent');
}

/** A parent in mid-stream, with mail from its subagent waiting. */
async function parentWithMail(rigOptions = {}) {
  const { rig, parent, spawn } = await startFamily(rigOptions);
  const child = await spawn(parent);
  const stream = await parent.next();
  await send(child, 'parent', 'M');
  return { rig, parent, stream, mail: mailFrom(child, 'M') };
}

test('mail joins the next request of a turn that is still working', async () => {
  const { parent, stream, mail } = await parentWithMail();
  stream.exec('true').finish();

  expect((await parent.next()).story.slice(-3)).toEqual(['CALL:exec_command', 'OUT', mail]);
  expect((await eventsOf(parent.thread, 'step.started')).at(-1)?.reasons).toEqual(['tool_results', 'mail']);
});

test('mail does not lengthen a final answer, and waits for the next turn', async () => {
  const { parent, stream, mail } = await parentWithMail();
  stream.answer('A');

  expect(await endOf(parent.thread)).toMatchObject({ status: 'completed', steps: 2 });
  expect(await parent.thread.status()).toMatchObject({ status: 'idle', queue: [{ delivery: 'mail' }] });
  await parent.thread.send('U2');
  expect((await parent.next()).story.slice(-3)).toEqual(['A:A', mail, 'U:U2']);
});

test('a steer that is pending at the final answer keeps mail in the turn', async () => {
  const { parent, stream, mail } = await parentWithMail();
  await parent.thread.steer('S');
  stream.answer('A');

  expect((await parent.next()).story.slice(-3)).toEqual(['A:A', mail, 'U:S']);
});

test('a steer after the final answer brings mail back into the turn', async () => {
  const { rig, parent, stream, mail } = await parentWithMail({ hooks: { Stop: gate('go') } });
  stream.answer('A');
  await eventOf(parent.thread, 'hook.started');
  await parent.thread.steer('S');
  rig.write('go', '');

  expect((await parent.next()).story.slice(-3)).toEqual(['A:A', mail, 'U:S']);
  expect(await eventsOf(parent.thread, 'turn.started')).toHaveLength(1);
});

test('end_turn false lets mail in after an answer', async () => {
  const { parent, stream, mail } = await parentWithMail();
  stream.say('A').finish({ endTurn: false });

  expect((await parent.next()).story.slice(-2)).toEqual(['A:A', mail]);
});

test('a stop hook that blocks brings mail back into the turn', async () => {
  const { parent, stream, mail } = await parentWithMail({ hooks: { Stop: 'echo More >&2; exit 2' } });
  stream.answer('A');

  expect((await parent.next()).story.slice(-3)).toEqual(['A:A', expect.stringContaining('More'), mail]);
});

test('triggering mail that is pending at the final answer runs in the same turn', async () => {
  const { parent, spawn } = await startFamily();
  const child = await spawn(parent);
  const stream = await child.next();
  await send(parent, child.thread.id, 'M');
  stream.answer('A');

  expect((await child.next()).story.slice(-2)).toEqual(['A:A', mailFrom(parent, 'M')]);
  expect(await eventsOf(child.thread, 'turn.started')).toHaveLength(1);
});

test('triggering mail that no turn took starts a new turn once the thread is idle', async () => {
  const { rig, parent, spawn } = await startFamily({ hooks: { SubagentStop: gate('go') } });
  const child = await spawn(parent);
  (await child.next()).answer('A');
  await eventOf(child.thread, 'hook.started');
  await send(parent, child.thread.id, 'M');
  rig.write('go', '');

  expect(await endOf(child.thread)).toMatchObject({ status: 'completed', steps: 1 });
  const woken = await child.next();
  woken.answer('A2');
  expect(woken.story.slice(-2)).toEqual(['A:A', mailFrom(parent, 'M')]);
  expect(await endOf(child.thread, 2)).toMatchObject({ last_agent_message: 'A2' });
});

test.each([
  ['reasoning', (stream) => stream.reason('Thinking'), ['OUT']],
  ['commentary', (stream) => stream.say('Looking', { phase: 'commentary' }), ['OUT', 'A:Looking']],
])('waiting mail ends the sample early when a %s item finishes', async (_, finishItem, kept) => {
  const { parent, stream, mail } = await parentWithMail();
  finishItem(stream);

  await stream.closed;
  expect((await parent.next()).story.slice(2)).toEqual([...kept, mail]);
  expect((await eventsOf(parent.thread, 'step.started')).at(-1)?.reasons).toEqual(['mail']);
});
