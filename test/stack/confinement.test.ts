import { readdirSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { endOf, eventOf, eventsOf, startRig } from '../support/rig.ts';
import { scratchFolder } from '../support/settings-home.ts';

test("the model's commands and patches, --until and a user's command all run in the sandbox", async () => {
  const [rig, outside] = [await startRig({ config: '# a line of the home' }), scratchFolder()];
  const thread = await rig.thread();
  const attempt = (name: string) =>
    `touch ${outside}/${name}; cat ${rig.home}/config.toml >> seen; echo ${name} >> seen`;

  await thread.shell(attempt('shell'));
  await thread.send('U', { until: attempt('until') });
  (await rig.model.next())
    .exec(attempt('exec'))
    .patch(`*** Begin Patch\n*** Add File: ${outside}/patch\n+x\n*** End Patch`)
    .finish();
  const last = (await rig.model.next()).answer('A');

  expect(await endOf(thread)).toMatchObject({ status: 'completed' });
  expect(last.outputs[1]).toContain('Not run');
  expect(readdirSync(outside)).toEqual([]);
  expect(rig.read('seen')).toBe('shell\nexec\nuntil\n');
});

test("a thread beyond the worker's caps fails with the cause, and asks the model nothing", async () => {
  const rig = await startRig();
  rig.configure(`[worker]\nmax_sandbox_mode = "workspace-write"\nworkspace_roots = ["${rig.workspace}"]`);

  for (const [options, cap] of [
    [{ sandbox: 'danger-full-access' }, 'max_sandbox_mode'],
    [{ cwd: scratchFolder() }, 'workspace_roots'],
  ] as const) {
    const thread = await rig.thread(options);
    expect(await thread.run('U')).toMatchObject({ status: 'failed', reason: expect.stringContaining(cap) });
  }
  expect(rig.model.requests).toEqual([]);
});

test('the model gets the head and tail of a long output, a tool reads the rest, and the client all of it', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).exec('seq 100000 599999', { yield_time_ms: 30_000 }).finish();
  const { detail, output } = await eventOf(thread, 'tool.completed');
  const { session_id } = detail as { session_id: number };
  (await rig.model.next()).call('read_output', { session_id, offset: 7 * 250_000, max_output_tokens: 100 }).finish();

  expect(output).toMatch(/100000\n[^]*tokens truncated[^]*599999\n$/);
  expect((await rig.model.next()).outputs[1]).toContain('Output:\n350000\n');
  expect(await text(thread.output(session_id))).toHaveLength(7 * 500_000);
});

test('what a turn left running has ended when the turn has', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).exec('flock lock sh -c "touch held; sleep 600"', { yield_time_ms: 250 }).finish();
  await expect.poll(() => rig.read('held'), { timeout: 60_000 }).toBe('');
  (await rig.model.next()).answer('A');
  await endOf(thread);

  expect(await eventsOf(thread, 'tool.completed')).toMatchObject([{ detail: { running: true } }]);
  expect(await thread.shell('flock --nonblock lock true')).toMatchObject({ exit_code: 0 });
});
