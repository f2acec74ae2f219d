import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, onTestFinished, vi } from 'vitest';
import { CODEX, offline } from './codex.ts';
import { scratchFolder } from './settings-home.ts';

const RELAY = fileURLToPath(new URL('codex-relay.js', import.meta.url));

/** Codex's terminal UI, attached to the server at `url`, in a tmux server of its own. */
export async function startTui(url: string, cwd: string, args: string[] = []) {
  const home = scratchFolder();
  const { hostname, port } = new URL(url);
  const way = join(home, 'relay.sock');
  const relay = createServer((socket) => pipeline(socket, connect(Number(port), hostname), socket, () => {}));
  await once(relay.listen(way), 'listening');
  onTestFinished(() => void relay.close());

  const tmux = async (...words: string[]) =>
    (await promisify(execFile)('tmux', ['-u', '-f', '/dev/null', '-S', join(home, 'tmux.sock'), ...words])).stdout;
  const command = await offline(home, [RELAY, port, way, CODEX, ...args, '--remote', url, '--no-alt-screen']);
  await tmux(
    'set',
    '-g',
    'remain-on-exit',
    'on',
    ';',
    'new-session',
    '-d',
    '-x',
    '120',
    '-y',
    '50',
    '-c',
    cwd,
    ...command,
  );
  onTestFinished(() => tmux('kill-server').then(() => {}));

  /** With what has scrolled away. */
  const screen = () => tmux('capture-pane', '-p', '-J', '-S', '-');
  const shows = (wanted: string | RegExp) =>
    vi.waitFor(async () => expect(await screen()).toMatch(wanted), { timeout: 90_000, interval: 200 });
  const press = (key: string) => tmux('send-keys', key);
  return {
    ...{ screen, shows, press },
    /** Pastes the text, so that the UI cannot take the Enter after it for a part of it. */
    async submit(text: string, key = 'Enter') {
      await tmux('set-buffer', text, ';', 'paste-buffer', '-p');
      await shows(text);
      await press(key);
    },
  };
}
