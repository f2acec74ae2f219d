import { expect, test } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../index.ts';
import { endOf, eventOf, eventsOf, startRig } from '../support/rig.ts';

const tool = (name: string, definition) =>
  defineTool({ name, description: name, parameters: z.object({}), ...definition });

test('a tool made by defineTool is offered to the model, and its result goes back', async () => {
  const lookUp = tool('look_up', {
    parameters: z.object({ ticket: z.number() }),
    run: ({ ticket }, { threadId, cwd }) => ({ ticket, threadId, cwd }),
  });
  const rig = await startRig({ tools: [lookUp] });
  const thread = await rig.thread();
  const result = thread.run('U');

  const first = (await rig.model.next()).call('look_up', { ticket: 7 }).finish();
  const second = (await rig.model.next()).answer('A');

  expect(first.body.tools.find(({ name }) => name === 'look_up').parameters.required).toEqual(['ticket']);
  expect(JSON.parse(second.outputs[0]!)).toEqual({ ticket: 7, threadId: thread.id, cwd: rig.workspace });
  expect(await result).toMatchObject({ status: 'completed' });
});

test('a tool that returns 4 MB runs once, and the model reads its head and tail', async () => {
  let runs = 0;
  const run = () => (runs++, `head${'.'.repeat(4_000_000)}tail`);
  const rig = await startRig({ tools: [tool('dump', { run })] });
  const thread = await rig.thread();
  const result = thread.run('U');

  (await rig.model.next()).call('dump').finish();
  const second = (await rig.model.next()).answer('A');

  expect(second.outputs[0]!.replace(/\.+/g, ' ')).toMatch(/^head …\d+ tokens truncated… tail$/);
  expect(second.size).toBeLessThan(100_000);
  expect(await result).toMatchObject({ status: 'completed' });
  expect(runs).toBe(1);
});

test('a tool whose result concludes the turn ends it with no further request, unless the tool fails', async () => {
  const run = ({ ready }) => (ready ? 'filed' : Promise.reject(new Error('not ready')));
  const parameters = z.object({ ready: z.boolean() });
  const rig = await startRig({
    tools: [tool('file', { parameters, run, concludesTurn: true })],
    hooks: { Stop: 'true' },
  });
  const thread = await rig.thread();
  const result = thread.run('U');

  (await rig.model.next()).call('file', { ready: false }).finish();
  (await rig.model.next()).call('file', { ready: true }).exec('echo beside').finish();

  expect(await result).toMatchObject({ status: 'completed', steps: 2 });
  expect(await eventsOf(thread, 'hook.completed')).toHaveLength(1);
  await thread.send('U2');
  expect((await rig.model.next()).outputs).toEqual(['not ready', 'filed', expect.stringContaining('beside')]);
});

test('a steer sent during a tool that concludes the turn still reaches the model in that turn', async () => {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const rig = await startRig({ tools: [tool('file', { run: () => held, concludesTurn: true })] });
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).call('file').finish();
  await eventOf(thread, 'tool.started');

  await thread.steer('S');
  release('filed');

  expect((await rig.model.next()).answer('A').story).toEqual(['U:U', 'CALL:file', 'OUT', 'U:S']);
  expect(await endOf(thread)).toMatchObject({ status: 'completed', steps: 2 });
});
