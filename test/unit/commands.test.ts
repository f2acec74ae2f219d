import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { isAlive } from '../../activities/commands/processes.ts';
import { findProgram } from '../../worker/programs.ts';
import { AWAIT_GATE, commandHost, eventually, WORKSPACE_WRITE } from '../support/commands.ts';

/** Starts the command from a worker process of its own, and kills that worker once the command has made `log`. */
async function startAndKillWorker(host, spec) {
  const module = createRequire(import.meta.url).resolve('#dist/activities/commands/commands.js');
  const script = `
    const [module, home, bwrap, spec] = process.argv.slice(1);
    const { createCommands } = await import(module);
    const never = new AbortController().signal;
    await createCommands({ home, bwrap: async () => bwrap })
      .run(JSON.parse(spec), { maxChars: 100, secrets: [], interrupted: never, detached: never });`;
  const args = [module, host.home, await findProgram('bwrap', process.env), JSON.stringify(spec)];
  const worker = spawn(process.execPath, ['--input-type=module', '-e', script, ...args], { stdio: 'inherit' });
  onTestFinished(() => void worker.kill('SIGKILL'));
  await eventually(() => host.read('log')).toBeDefined();
  worker.kill('SIGKILL');
  await once(worker, 'exit');
}

const sleepers = (host) => host.processes().filter((name) => name === 'sleep');

describe.each([
  ['unconfined', undefined],
  ['in the sandbox', WORKSPACE_WRITE],
])('%s', (_, sandbox) => {
  test('a command reports its exit code, and stdout and stderr in the order written', async () => {
    const result = await commandHost().run('echo a; echo b >/dev/stderr; echo c >/dev/stdout; exit 3', { sandbox });
    expect(result).toMatchObject({ status: 'exited', exitCode: 3, output: 'a\nb\nc\n', stderr: '' });
  });

  test('a command that a signal kills exits with 128 and its number', async () => {
    expect(await commandHost().run('kill -9 $$', { sandbox })).toMatchObject({ status: 'exited', exitCode: 137 });
  });

  test('a command takes stdin, and keeps stderr apart when asked', async () => {
    const stdin = 'x'.repeat(300_000);
    const result = await commandHost().run('wc -c; echo no >&2', { sandbox, stdin, splitStderr: true });
    expect(result).toMatchObject({ output: '300000\n', stderr: 'no\n' });
  });

  test('nothing waits on stdin, an editor or a pager', async () => {
    const { output } = await commandHost().run('cat; git init -q; git add .; git commit; git var GIT_PAGER', {
      sandbox,
    });
    expect(output).toMatch(/empty commit message.*\ncat\n$/);
  });

  test('a command that leaves nothing running leaves no live turn', async () => {
    const host = commandHost();
    await host.run('true', { sandbox });
    await eventually(() => host.commands.liveTurns()).toEqual([]);
  });

  test('background children do not hold up the result, and end with their own turn', async () => {
    const host = commandHost();
    const result = await host.run('sleep 999 & setsid sleep 999 & echo started', { sandbox });
    await host.run('sleep 999 >/dev/null 2>&1 &', { sandbox, turnId: 'other' });
    expect(result).toMatchObject({ status: 'exited', exitCode: 0, output: 'started\n' });
    await eventually(() => sleepers(host)).toHaveLength(3);

    await host.commands.endTurn('thread', 'turn');
    await eventually(() => sleepers(host)).toHaveLength(1);
    expect(await host.commands.liveTurns()).toEqual([{ threadId: 'thread', turnId: 'other' }]);
    await host.commands.endTurn('thread', 'other');
    await eventually(host.processes).toEqual([]);
  });

  test('the deadline kills a whole pipeline', async () => {
    const host = commandHost();
    const result = await host.run('(while :; do sleep 1; done) | cat', { sandbox, timeoutMs: 300 });
    expect(result).toMatchObject({ status: 'timed_out', exitCode: null });
    await eventually(host.processes).toEqual([]);
  });

  test('an interrupt kills what ignores SIGTERM and what left the group, and keeps the output', async () => {
    const host = commandHost();
    const interrupt = new AbortController();
    const command = 'trap "" TERM; echo so far; timeout 999 sleep 999 & setsid sleep 999 & sleep 999';
    const result = host.run(command, { sandbox }, { interrupted: interrupt.signal });
    await eventually(() => sleepers(host)).toHaveLength(3);
    interrupt.abort();
    expect(await result).toMatchObject({ status: 'interrupted', exitCode: null, output: 'so far\n' });
    await eventually(host.processes).toEqual([]);
  });

  test('a command outlives kill -9 of its worker, runs once, and reports its true result', async () => {
    const host = commandHost();
    const command = `echo before; echo ran >>log; ${AWAIT_GATE}; echo after; exit 7`;
    await startAndKillWorker(host, host.spec(command, { id: 'build', sandbox }));

    const retry = host.run(command, { id: 'build', sandbox }, { claimedElsewhere: true });
    writeFileSync(join(host.cwd, 'gate'), '');
    expect(await retry).toMatchObject({ status: 'exited', exitCode: 7, output: 'before\nafter\n' });
    expect(host.read('log')).toBe('ran\n');
    await eventually(() => isAlive(host.supervisorOf('build'))).toBe(false);
  });

  test('the next worker finds and ends what a dead one left running', async () => {
    const host = commandHost();
    await startAndKillWorker(host, host.spec('touch log; sleep 999', { sandbox }));
    expect(await host.commands.liveTurns()).toEqual([{ threadId: 'thread', turnId: 'turn' }]);
    await host.commands.endTurn('thread', 'turn');
    expect(await host.commands.liveTurns()).toEqual([]);
    await eventually(host.processes).toEqual([]);
  });

  test('when the supervisor dies the outcome is unknown, its orphans are killed, and the next command runs', async () => {
    const host = commandHost();
    const result = host.run('echo so far; sleep 999', { id: 'lost', sandbox });
    await eventually(() => host.commands.find('thread', 'lost')?.output().size).toBe(7);
    process.kill(host.supervisorOf('lost').pid, 'SIGKILL');
    expect(await result).toMatchObject({ status: 'unknown', exitCode: null, output: 'so far\n' });
    await eventually(host.processes).toEqual([]);
    expect(await host.run('echo next', { sandbox })).toMatchObject({ output: 'next\n' });
  });
});

test('the deadline holds with no worker alive', async () => {
  const host = commandHost();
  await startAndKillWorker(host, host.spec('touch log; sleep 999', { id: 'slow', timeoutMs: 1500 }));
  await eventually(host.processes).toEqual([]);
  expect(await host.run('', { id: 'slow' })).toMatchObject({ status: 'timed_out' });
});

test('a command that is sent to a supervisor that has just died runs under the next', async () => {
  const host = commandHost();
  await host.run('true', { id: 'first' });
  process.kill(host.supervisorOf('first').pid, 'SIGKILL');
  expect(await host.run('echo next')).toMatchObject({ status: 'exited', output: 'next\n' });
});

test('starts that race under one id run the command once', async () => {
  const host = commandHost();
  const results = await Promise.all([1, 2, 3].map(() => host.run('echo ran >>log; echo $$', { id: '../turn:1' })));
  expect(new Set(results.map((result) => result.output)).size).toBe(1);
  expect(host.read('log')).toBe('ran\n');
});

test('a hundred commands at once each get their own output', async () => {
  const host = commandHost();
  const numbers = Array.from({ length: 100 }, (_, index) => `${index}\n`);
  const results = await Promise.all(numbers.map((number) => host.run(`echo ${number}`)));
  expect(results.map((result) => result.output)).toEqual(numbers);
});

test('a worker that lets go throws, and leaves the command running', async () => {
  const host = commandHost();
  const detach = new AbortController();
  const first = host.run(`touch log; ${AWAIT_GATE}; echo done`, { id: 'kept' }, { detached: detach.signal });
  await eventually(() => host.read('log')).toBeDefined();
  detach.abort(new Error('draining'));
  await expect(first).rejects.toThrow('draining');
  host.commands.close();
  writeFileSync(join(host.cwd, 'gate'), '');
  expect(await host.run('', { id: 'kept' })).toMatchObject({ exitCode: 0, output: 'done\n' });
});

test('a command that another host may have started is unknown, and does not run here', async () => {
  const host = commandHost();
  expect(await host.run('touch log', {}, { claimedElsewhere: true })).toMatchObject({ status: 'unknown' });
  expect(host.read('log')).toBeUndefined();
});

test.each([
  ['true', { workdir: 'absent' }, /there is no folder .*absent/],
  ['echo \0', {}, /NUL/],
  [`: ${'x'.repeat(200_000)}`, {}, /longer than 128000 bytes/],
])('a command that cannot start says why (%#)', async (command, overrides, cause) => {
  expect(await commandHost().run(command, overrides)).toMatchObject({
    exitCode: 127,
    output: expect.stringMatching(cause),
  });
});
