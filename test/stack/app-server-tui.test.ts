import { expect, test } from 'vitest';
import { startAppServer } from '../support/app-server.ts';
import { startTui } from '../support/codex-tui.ts';
import { endOf, eventOf, gate, startRig } from '../support/rig.ts';

/** Two programs start, and one of them twice. */
const timeout = 300_000;

test(
  "Codex's terminal UI prompts, steers and interrupts, and finds its turn after the server is killed",
  { timeout },
  async () => {
    const rig = await startRig();
    const server = await startAppServer(rig);
    const tui = await startTui(server.url, rig.workspace, ['--cd', rig.workspace, '--sandbox', 'workspace-write']);
    await tui.shows('gpt-6.2-sol');
    await tui.submit('Build it');
    const first = (await rig.model.next())
      .exec(`${gate('go')}; echo ran >> count`, { yield_time_ms: timeout })
      .finish();
    const thread = await rig.client.thread(first.threadId);
    await tui.shows('Running while');
    await tui.submit('Mind the tests');
    await eventOf(thread, 'input.admitted', ({ answer }) => answer.status === 'steered');
    rig.write('go', '');
    const second = (await rig.model.next()).delta('Before the kill.\n\n');
    await tui.shows('Before the kill.');

    await server.kill();
    second.delta('With no server.\n\n');
    await startAppServer(rig, { url: server.url });
    await tui.shows('With no server.');
    second.say('After the kill.').exec(gate('never'), { yield_time_ms: timeout }).finish();
    await tui.shows(/After the kill.[^]*Running while/);
    await tui.press('Escape');

    expect(await endOf(thread)).toMatchObject({ status: 'interrupted', steps: 2 });
    await tui.shows(/interrupted/i);
    expect(second.story).toEqual(['U:Build it', 'CALL:exec_command', 'OUT', 'U:Mind the tests']);
    expect(rig.read('count')).toBe('ran\n');
  },
);

test(
  "Codex's terminal UI attaches to a job by its name, and approves the command that waits",
  { timeout },
  async () => {
    const rig = await startRig();
    const thread = await rig.thread({ id: `nightly-${process.pid}`, approvalPolicy: 'untrusted' });
    await thread.send('Tidy up');
    (await rig.model.next()).exec('echo tidy > done').finish();
    await eventOf(thread, 'approval.requested');
    const tui = await startTui((await startAppServer(rig)).url, rig.workspace, ['resume', thread.id]);
    await tui.shows(/Tidy up[^]*Yes, proceed/);
    await tui.press('y');
    (await rig.model.next()).answer('All is tidy.');

    await tui.shows('All is tidy.');
    expect(rig.read('done')).toBe('tidy\n');
  },
);
