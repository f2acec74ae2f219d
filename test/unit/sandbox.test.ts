import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { UsageError } from '../../protocol/errors.ts';
import { COMMAND_ENV, commandHost, WORKSPACE_WRITE } from '../support/commands.ts';
import { folderWith } from '../support/tool-calls.ts';

function sandboxHost(options = {}) {
  const host = commandHost(options);
  const confined = (command, policy = {}, spec = {}) =>
    host.run(command, { sandbox: { ...WORKSPACE_WRITE, ...policy }, ...spec });
  return { ...host, confined };
}

const succeeded = { exitCode: 0 };
const refused = { exitCode: 1, output: expect.stringMatching(/Read-only file system|resource busy/) };

describe('files', () => {
  test('a write outside the workspace fails, whether direct, by .. or by symlink', async () => {
    const { confined, root, read } = sandboxHost({ files: { 'outside/file': 'kept' } });
    expect(await confined('echo new >made; ln -s ../outside link; cat link/file')).toMatchObject({ output: 'kept' });
    for (const path of [`${root}/outside/file`, '../outside/file', 'link/file', '../new']) {
      expect(await confined(`echo lost >${path}`)).toMatchObject(refused);
    }
    expect([read('made'), read('../outside/file'), read('../new')]).toEqual(['new\n', 'kept', undefined]);
  });

  test('a writable root can be written, but not under read-only', async () => {
    const { confined } = sandboxHost();
    const writableRoots = [folderWith(), '/no/such/root'];
    expect(await confined(`touch ${writableRoots[0]}/a`, { writableRoots })).toMatchObject(succeeded);
    expect(await confined(`touch ${writableRoots[0]}/b`, { writableRoots, mode: 'read-only' })).toMatchObject(refused);
    expect(await confined('cat README && touch c', { mode: 'read-only' })).toMatchObject(refused);
    expect(readdirSync(writableRoots[0])).toEqual(['a']);
  });

  test('a writable root within the workspace cannot be made a link to somewhere else', async () => {
    const { confined, cwd } = sandboxHost({ files: { 'outside/file': 'kept' } });
    const policy = { writableRoots: [join(cwd, 'build')] };
    await confined('ln -s ../outside build', policy);
    expect(await confined('touch build/file', policy)).toMatchObject(refused);
  });

  test('danger-full-access needs no bubblewrap, and confines nothing', async () => {
    const { confined, read } = sandboxHost({ bwrap: () => Promise.reject(new Error('absent')) });
    await confined('echo made >../new', { mode: 'danger-full-access' });
    expect(read('../new')).toBe('made\n');
  });

  test("/tmp is the thread's own, and lasts from one command to the next", async () => {
    const { confined } = sandboxHost();
    const name = `/tmp/note-${crypto.randomUUID()}`;
    await confined(`echo kept >${name}`);
    expect(await confined(`cat ${name}`)).toMatchObject({ output: 'kept\n' });
    expect(await confined(`cat ${name}`, {}, { threadId: 'other' })).toMatchObject({ exitCode: 1 });
    expect(existsSync(name)).toBe(false);
  });

  test("a program on the PATH runs, also from the host's /tmp and by way of a link", async () => {
    const { confined, run } = sandboxHost();
    const [programs, link] = [folderWith({ hello: '#!/bin/sh\necho hello' }), join(folderWith(), 'bin')];
    symlinkSync(programs, link);
    await run(`chmod +x ${programs}/hello`);
    expect(await confined('hello', {}, { env: { PATH: link } })).toMatchObject({ output: 'hello\n' });
  });
});

describe('what is hidden', () => {
  test.each(['home', 'work/deep/home'])('the home at %s cannot be read, written or moved', async (homeAt) => {
    const { confined, home } = sandboxHost({ homeAt, files: { [`${homeAt}/config.toml`]: 'key' } });
    expect(await confined(`ls -A ${home}`)).toMatchObject({ exitCode: 0, output: '' });
    expect(await confined(`touch ${home}/hooks.json`)).toMatchObject(refused);
    expect(await confined(`mv ${home} moved || mv $(dirname ${home}) ${home}/../../moved`)).toMatchObject(refused);
    expect((await confined(`umount ${home}; cat ${home}/config.toml`)).output).toMatch(/config.toml: No such file/);
    expect(readFileSync(join(home, 'config.toml'), 'utf8')).toBe('key');
  });

  test('a hidden file in the workspace cannot be read or replaced', async () => {
    const { confined, cwd, read } = sandboxHost({ files: { 'work/store.db': 'private' } });
    const policy = { hiddenPaths: [join(cwd, 'store.db'), join(cwd, 'absent')] };
    expect((await confined('cat store.db; ln store.db copy; cat copy', policy)).output).not.toContain('private');
    expect(await confined('rm store.db', policy)).toMatchObject(refused);
    expect([read('store.db'), read('absent')]).toEqual(['private', undefined]);
  });

  test('a workspace within the home shows, and the rest of the home does not', async () => {
    const { confined, home } = sandboxHost({ workspace: 'home/workspaces/a', files: { 'home/config.toml': 'key' } });
    expect(await confined(`touch made && cat README && ls ${home}`)).toMatchObject({ output: 'readme\nworkspaces\n' });
  });

  test("another process's environment cannot be read", async () => {
    const { confined, run } = sandboxHost();
    const pid = (await run('sleep 999 & echo -n $!', { env: { ...COMMAND_ENV, PLANTED: 'value' } })).output;
    const look = `grep -ac PLANTED=value /proc/${pid}/environ`;
    expect(await run(look)).toMatchObject(succeeded);
    expect((await confined(look)).output).toMatch(/No such file/);
  });
});

describe('the network', () => {
  test.each([
    ['on loopback', () => ({ host: '127.0.0.1', port: 0 })],
    ['on a unix socket', (root) => ({ path: join(root, 'server.sock') })],
    ['on a unix socket in the workspace', (root) => ({ path: join(root, 'work', 'server.sock') })],
  ])('a server %s is out of reach unless network access is on', async (_, address) => {
    const { confined, root } = sandboxHost();
    const server = createServer((socket) => socket.end('reached')).listen(address(root));
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const target = JSON.stringify({ ...address(root), port: server.address().port });
    const connect = `node -e 'net.connect(${target}).on("error", () => console.log("failed")).pipe(process.stdout)'`;
    expect(await confined(connect)).toMatchObject({ output: 'failed\n' });
    expect(await confined(connect, { networkAccess: true })).toMatchObject({ output: 'reached' });
  });

  test('npm test works, with servers of its own on loopback and on a unix socket', async () => {
    const script = `
      const net = require('node:net');
      for (const address of [{ host: '127.0.0.1', port: 4000 }, { path: '/tmp/test.sock' }]) {
        const server = net.createServer((socket) => { socket.end('passed '); server.close(); });
        server.listen(address, () => net.connect(address).pipe(process.stdout));
      }`;
    const files = { 'work/package.json': '{"scripts":{"test":"node test.js"}}', 'work/test.js': script };
    const { confined, root } = sandboxHost({ files });
    const result = await confined('npm test --silent', {}, { env: { ...COMMAND_ENV, HOME: root } });
    expect(result).toMatchObject({ exitCode: 0, output: 'passed passed ' });
  });
});

describe('git', () => {
  const REPOSITORY = 'git init -q ../main && git -C ../main commit -q --allow-empty -m first';

  describe.each([
    ['a repository', 'git init -q'],
    ['a repository with no hooks folder', 'git init -q --template='],
    ['a worktree', `rm README && ${REPOSITORY} && git -C ../main worktree add -q ../work`],
  ])('in %s', (_, setUp) => {
    test('a command can branch and commit', async () => {
      const { confined, run } = sandboxHost();
      await run(setUp);
      expect(await confined('git checkout -qb topic && touch a && git add a && git commit -qm made')).toMatchObject(
        succeeded,
      );
      expect(await run('git log -1 --format=%s topic')).toMatchObject({ output: 'made\n' });
    });

    test('hooks and config can be neither written nor replaced', async () => {
      const { confined, run } = sandboxHost();
      await run(setUp);
      const common = '$(git rev-parse --git-common-dir)';
      const attempts = [
        `touch ${common}/hooks/pre-commit`,
        `echo >>${common}/config`,
        `mv ${common}/hooks ${common}/old`,
      ];
      for (const attempt of [...attempts, 'mv .git .old']) expect(await confined(attempt)).toMatchObject(refused);

      await confined('git config core.pager planted; echo /elsewhere >$(git rev-parse --git-dir)/commondir');
      expect((await run('git status --short >/dev/null && git config --local --list')).output).toMatch(/^core\./);
      expect(await run('git config core.pager')).toMatchObject({ output: '' });
    });
  });

  test("a submodule's hooks and config are protected, and a workspace that is one can commit", async () => {
    const { confined, run, cwd } = sandboxHost();
    await run(`${REPOSITORY} && git init -q && git -c protocol.file.allow=always submodule add -q ../main libs/sub`);
    for (const attempt of ['touch .git/modules/libs/sub/hooks/x', 'mv .git/modules/libs .git/modules/old']) {
      expect(await confined(attempt)).toMatchObject(refused);
    }
    const inSubmodule = { cwd: join(cwd, 'libs', 'sub') };
    expect(await confined('git commit -q --allow-empty -m made', {}, inSubmodule)).toMatchObject(succeeded);
  });

  test('a .git file that a command writes does not open another repository', async () => {
    const { confined, run } = sandboxHost();
    await run(`${REPOSITORY} && git -C ../main worktree add -q ../other`);
    await confined('echo "gitdir: ../main/.git/worktrees/other" >.git');
    expect(await confined('touch ../main/.git/HEAD')).toMatchObject(refused);
  });
});

describe('where no sandbox can start', () => {
  test('a missing bubblewrap is named, with the way out, and the command does not run', async () => {
    const { commands, confined, read } = sandboxHost({
      bwrap: () => Promise.reject(new UsageError('bwrap is not on PATH.')),
    });
    await expect(commands.checkSandbox()).rejects.toThrow(/bwrap is not on PATH, or .*danger-full-access/);
    await expect(confined('touch made')).rejects.toThrow(UsageError);
    expect(read('made')).toBeUndefined();
  });

  test("bubblewrap's own complaint is passed on, and a later check tries again", async () => {
    const program = join(folderWith({ bwrap: '#!/bin/sh\necho "bwrap: No permissions" >&2; exit 1' }), 'bwrap');
    const { commands, run } = sandboxHost({ bwrap: async () => program });
    await run(`chmod +x ${program}`);
    await expect(commands.checkSandbox()).rejects.toThrow(/^[^\n]*\(bwrap: No permissions\)\. Allow [^\n]*$/);
    await run(`echo '#!/bin/sh' >${program}`);
    await expect(commands.checkSandbox()).resolves.toBeUndefined();
  });
});
