import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { findOnPath } from '../../worker/programs.ts';
import { CLI } from '../support/cli.ts';
import { type Rig, startRig } from '../support/rig.ts';
import { scratchFolder } from '../support/settings-home.ts';

/** Runs the CLI in a real terminal, on a tmux server of the test's own. */
async function openTerminal({ env, workspace }: Rig, args: string[]) {
  const server = ['-u', '-f', '/dev/null', '-S', join(scratchFolder(), 'tmux')];
  const tmux = async (...words: string[]) => (await promisify(execFile)('tmux', [...server, ...words], { env })).stdout;
  const command = ['sh', '-c', '"$@"; echo "exit $?"; read -r _', 'sh', process.execPath, CLI, ...args];
  await tmux('new-session', '-d', '-x', '60', '-y', '30', '-c', workspace, ...command);
  onTestFinished(async () => {
    await tmux('kill-server');
  });
  const text = () => tmux('capture-pane', '-p', '-S', '-');
  const shows = (wanted: RegExp) =>
    vi.waitFor(async () => (expect(await text()).toMatch(wanted), text()), { timeout: 60_000, interval: 100 });
  return { tmux, shows };
}

test.skipIf(!findOnPath('tmux', process.env))(
  'a terminal shows text as it streams, and keeps neither a void attempt nor the status line',
  async () => {
    const rig = await startRig({ config: '[limits]\nretry_delay_ms = 5' });
    const thread = await rig.thread();
    const { tmux, shows } = await openTerminal(rig, ['run', '-t', thread.id, 'U']);

    const first = (await rig.model.next()).delta('Void \x1b]2;hijacked\x07words');
    await shows(/• Void ␛\]2;hijacked␇words\s+. writing · .*s · step 1 · 0 tokens/);
    first.cut();
    const second = await rig.model.next();
    await thread.steer('Be brief');
    await shows(/pending: Be brief/);
    second.answer('Long. '.repeat(20));
    (await rig.model.next()).answer('Brief.');

    const screen = await shows(/exit 0/);
    expect(screen).toMatch(/retry 1.*• Long\..*› steer: Be brief\s+Brief\.\s+✔ completed/s);
    expect(screen.match(/Long\./g)).toHaveLength(20);
    expect(screen).not.toMatch(/Void|pending|writing|thinking/);
    expect(await tmux('display-message', '-p', '#{pane_title}')).not.toContain('hijacked');
  },
);
