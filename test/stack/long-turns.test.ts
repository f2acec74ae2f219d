import { expect, test } from 'vitest';
import { z } from 'zod';
import { defineTool, type Thread } from '../../index.ts';
import { until } from '../support/crash.ts';
import { historyOf, operatorOf } from '../support/operator.ts';
import { endOf, eventOf, eventsOf, type Rig, startRig } from '../support/rig.ts';

const tools = [
  defineTool({
    name: 'fetch',
    description: 'Returns text.',
    parameters: z.object({ page: z.number(), chars: z.number().default(1) }),
    run: ({ chars }) => 'word '.repeat(chars / 5),
  }),
];
const shortHistories = (events: number) => `[worker]\nhistory_events = ${events}`;

/** The histories of the thread's shell, run by run, and of all its laps. */
async function historiesOf(rig: Rig, thread: Thread) {
  const { workflow } = operatorOf(rig).temporal;
  const shells: any[][] = [];
  let runId: string | undefined = (await eventOf(thread, 'turn.started')).shell;
  while (runId) {
    shells.push(await historyOf(workflow.getHandle(thread.id, runId)));
    runId = shells.at(-1)?.at(-1).workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
  }
  const children = shells
    .flat()
    .flatMap((event) => event.childWorkflowExecutionStartedEventAttributes?.workflowExecution ?? []);
  const laps = await Promise.all(children.map((child) => historyOf(workflow.getHandle(child.workflowId, child.runId))));
  return { shells, laps };
}

test('steers that race yields and continue-as-new each reach the model once, in order, within one turn', async () => {
  const rig = await startRig({ tools, config: shortHistories(30) });
  const thread = await rig.thread();
  const steers = Array.from({ length: 20 }, (_, place) => `S${place + 1}`);
  rig.model.script((reply) =>
    reply.story.includes('U:S20') ? reply.answer('A') : reply.call('fetch', { page: reply.outputs.length }).finish(),
  );

  await thread.send('U');
  for (const steer of steers) expect(await thread.steer(steer)).toMatchObject({ status: 'steered', turn_id: 'turn-1' });

  expect(await endOf(thread)).toMatchObject({ status: 'completed', steps: rig.model.requests.length });
  const said = rig.model.requests.at(-1)?.story.filter((entry) => entry.startsWith('U:'));
  expect(said).toEqual(['U', ...steers].map((text) => `U:${text}`));
  expect(await eventsOf(thread, 'turn.started')).toHaveLength(1);
  const { shells, laps } = await historiesOf(rig, thread);
  expect(Math.min(shells.length, laps.length)).toBeGreaterThan(1);
});

test('an id that is sent again after continue-as-new gets its first answer', async () => {
  const rig = await startRig({ config: shortHistories(1) });
  const thread = await rig.thread();
  const answer = { status: 'started', turn_id: 'turn-1' };
  rig.model.script((reply) => reply.answer('A'));
  expect(await thread.send('U', { id: 'once' })).toMatchObject(answer);
  await endOf(thread);
  await until(async () => (await historiesOf(rig, thread)).shells.length > 1);

  expect(await thread.send('U', { id: 'once' })).toMatchObject(answer);
  await thread.run('U2');

  expect(rig.model.requests.map(({ story }) => story)).toEqual([['U:U'], ['U:U', 'A:A', 'U:U2']]);
});

test('a yield runs no stop hook, and carries stop_hook_active to the next lap', async () => {
  const Stop = `if grep -q '"stop_hook_active":true'; then echo active >> ran; else echo first >> ran; echo More >&2; exit 2; fi`;
  const rig = await startRig({ tools, config: shortHistories(1), hooks: { Stop } });
  const thread = await rig.thread();
  rig.model.script((reply) =>
    reply.story.at(-1) === 'OUT' ? reply.answer('A') : reply.call('fetch', { page: reply.outputs.length }).finish(),
  );

  expect(await thread.run('U')).toMatchObject({ status: 'completed', steps: 4 });

  expect(rig.read('ran')).toBe('first\nactive\n');
  expect((await historiesOf(rig, thread)).laps).toHaveLength(4);
});

test('an interrupt that races a yield ends the turn, and the thread goes on', async () => {
  const rig = await startRig({ tools, config: shortHistories(1) });
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).call('fetch', { page: 1 }).finish();
  await eventOf(thread, 'step.completed');

  await thread.interrupt();

  expect(await endOf(thread)).toMatchObject({ status: 'interrupted' });
  rig.model.script((reply) => reply.answer('A'));
  expect(await thread.run('U2')).toMatchObject({ status: 'completed', turn_id: 'turn-2' });
});

test('no history holds the prompt, the answer or a result of 4 MB', async () => {
  const rig = await startRig({ tools });
  const thread = await rig.thread();
  const long = 'word '.repeat(40_000);
  rig.model.script((reply) =>
    reply.outputs.length > 0 ? reply.answer(long) : reply.call('fetch', { page: 1, chars: 4_000_000 }).finish(),
  );

  expect(await thread.run(long)).toMatchObject({ status: 'completed', last_agent_message: long });

  expect(rig.model.requests[1].outputs[0].length).toBeLessThan(50_000);
  const { shells, laps } = await historiesOf(rig, thread);
  const { historySize } = await operatorOf(rig).shell(thread).describe();
  const { historySize: lapSize } = await operatorOf(rig).lap(thread).describe();
  expect([shells.length, laps.length]).toEqual([1, 1]);
  expect(historySize! + lapSize!).toBeLessThan(40_000);
});
