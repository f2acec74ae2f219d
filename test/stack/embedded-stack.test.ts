import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { expect, onTestFinished, test, vi } from 'vitest';
import { isAlive } from '../../activities/commands/processes.ts';
import { readStackRecord, writeStackRecord } from '../../store/stack-record.ts';
import { temporalTarget } from '../../store/temporal-target.ts';
import { PARTS } from '../../worker/stack/layout.ts';
import { ensureStack, stackStatus, stopStack } from '../../worker/stack/stack.ts';
import { scratchFolder } from '../support/settings-home.ts';

const workerProgram = fileURLToPath(new URL('../fixtures/stand-in-worker.mjs', import.meta.url));
const until = (check) => vi.waitUntil(check, { timeout: 60_000, interval: 20 });

function newStack() {
  const home = scratchFolder();
  const { PATH, HOME, XDG_CACHE_HOME } = process.env;
  const env = { PATH, HOME, XDG_CACHE_HOME, LONGHAUL_HOME: home, OPENAI_API_KEY: 'planted-key' };
  const progress: string[] = [];
  const log = (part) => readFileSync(stackStatus(env).processes[part].log, 'utf8');
  onTestFinished(async () => {
    await stopStack(env);
  });
  return {
    home,
    env,
    progress,
    log,
    ensure: (variables = {}) =>
      ensureStack({ ...env, ...variables }, { workerProgram, onProgress: (line) => progress.push(line) }),
    workerListens: () => until(() => log('worker').includes(`worker ${readStackRecord(home)?.worker?.pid} `)),
    /** The record, once the stack runs with another process as this part. */
    replaced: async (part, old) => {
      await until(() => readStackRecord(home)[part]?.pid !== old[part].pid && stackStatus(env).running);
      return readStackRecord(home);
    },
  };
}

async function kill(...ids) {
  for (const id of ids) process.kill(id.pid, 'SIGKILL');
  await until(() => !ids.some(isAlive));
}

async function withClient(address, use) {
  const connection = await Connection.connect({ address });
  return use(new Client({ connection }).workflow).finally(() => connection.close());
}

const startJob = ({ address }) =>
  withClient(address, (workflows) => workflows.start('job', { workflowId: 'job', taskQueue: 'none' }));
const jobStatus = ({ address }) =>
  withClient(address, async (workflows) => (await workflows.getHandle('job').describe()).status.name);

test('calls at the same moment start one stack, which stops worker first and comes back on the same ports', async () => {
  const { ensure, env, log, progress, workerListens } = newStack();
  const [record, ...others] = await Promise.all([ensure(), ensure(), ensure()]);
  expect(others).toEqual([record, record]);
  expect(log('keeper').match(/server started/g)).toHaveLength(1);
  expect(await temporalTarget(env)).toMatchObject({ embedded: true, connection: { address: record.address } });
  expect(await (await fetch(record.uiUrl)).text()).toContain('<html');
  await startJob(record);

  progress.length = 0;
  expect(await ensure()).toEqual(record);
  expect(progress).toEqual([]);

  await workerListens();
  expect(await stopStack(env)).toBe(true);
  expect(log('worker')).toContain('drained');
  expect(PARTS.filter((part) => isAlive(record[part]))).toEqual([]);
  await expect(temporalTarget(env)).rejects.toThrow('longhaul up');
  expect(await stopStack(env)).toBe(false);

  const again = await ensure();
  expect(again).toMatchObject({ address: record.address, uiUrl: record.uiUrl });
  expect(await jobStatus(again)).toBe('RUNNING');
});

test('a killed worker or server is restarted, also by the keeper that took over from a killed one', async () => {
  const { ensure, replaced, env } = newStack();
  const first = await ensure();
  await startJob(first);
  await kill(first.worker);
  const second = await replaced('worker', first);
  expect(second.server).toEqual(first.server);

  await kill(second.keeper);
  expect(stackStatus(env)).toMatchObject({ running: false, processes: { server: { alive: true } } });
  const adopted = await ensure();
  expect(adopted).toEqual({ ...second, keeper: expect.anything() });
  expect(isAlive(adopted.keeper)).toBe(true);

  await kill(adopted.server);
  const last = await replaced('server', adopted);
  expect(last).toMatchObject({ address: first.address, worker: second.worker });
  expect(await jobStatus(last)).toBe('RUNNING');

  await kill(last.keeper);
  expect(await stopStack(env)).toBe(true);
  expect([isAlive(last.server), isAlive(last.worker)]).toEqual([false, false]);
});

test('after a reboot the jobs go on, though other programs have the old pids and the old port', async () => {
  const { ensure, home, env } = newStack();
  const before = await ensure();
  await startJob(before);
  await kill(before.keeper, before.server, before.worker);

  const bystander = spawn('sleep', ['600']);
  const squatter = createServer().listen(Number(before.address.split(':')[1]), '127.0.0.1');
  onTestFinished(() => void (bystander.kill(), squatter.close()));
  await once(squatter, 'listening');
  const reused = { pid: bystander.pid, started: before.keeper.started };
  const stale = { ...before, keeper: reused, server: reused, worker: reused };
  writeStackRecord(home, stale);
  expect(await stopStack(env)).toBe(false);

  writeStackRecord(home, stale);
  const after = await ensure();
  expect(after.address).not.toBe(before.address);
  expect(await jobStatus(after)).toBe('RUNNING');
  expect(bystander.signalCode).toBeNull();
});

test.runIf(process.platform === 'linux')('the key reaches the worker alone, also after its restart', async () => {
  const { ensure, replaced, workerListens, log, home } = newStack();
  const first = await ensure();
  await kill(first.worker);
  const { keeper, server, worker } = await replaced('worker', first);
  await workerListens();
  expect(log('worker')).toContain(`worker ${worker.pid} has the key planted-key`);
  const files = [keeper, server].flatMap(({ pid }) => [`/proc/${pid}/environ`, `/proc/${pid}/cmdline`]);
  for (const file of [...files, join(home, 'stack', 'stack.json')]) {
    expect(readFileSync(file, 'utf8')).not.toContain('planted-key');
  }
});

test("a store's relative path means to the worker what it meant to the caller", async () => {
  const { ensure, workerListens, log } = newStack();
  await ensure({ LONGHAUL_STORE_URL: 'sqlite:log.db' });
  await workerListens();
  expect(log('worker')).toContain(`and the store sqlite:${resolve('log.db')}`);
});

test('a caller hears of a worker that keeps crashing, or that serves another store or queue', async () => {
  const { ensure, home, progress, env } = newStack();
  writeFileSync(join(home, 'crash'), '');
  await until(async () => (await ensure()) && progress.some((line) => /worker is down.*worker\.log/.test(line)));
  rmSync(join(home, 'crash'));
  await until(() => stackStatus(env).running);

  await expect(ensure({ LONGHAUL_STORE_URL: 'sqlite:/other.db' })).rejects.toThrow('another LONGHAUL_STORE_URL');
  await ensure({ LONGHAUL_TASK_QUEUE: 'other' });
  expect(progress).toContain('The embedded worker polls longhaul, so other needs a worker of its own');
});

test('the keeper bounds the logs, restores a damaged record, and ends the stack when the home is deleted', async () => {
  const { ensure, home, env } = newStack();
  const record = await ensure();
  const { log } = stackStatus(env).processes.worker;
  appendFileSync(log, Buffer.alloc(9 * 2 ** 20, 'x'));
  await until(() => existsSync(`${log}.1`) && statSync(`${log}.1`).size === 8 * 2 ** 20);
  expect(statSync(log).size).toBeLessThan(1000);

  writeFileSync(join(home, 'stack', 'stack.json'), '{"addr');
  expect(await ensure()).toEqual(record);

  rmSync(home, { recursive: true, maxRetries: 3 }); // The keeper may put its record back meanwhile.
  await until(() => !PARTS.some((part) => isAlive(record[part])));
});

test('a server that cannot start is reported with its own words, and nothing is left running', async () => {
  const { ensure, home, log } = newStack();
  mkdirSync(join(home, 'stack'));
  writeFileSync(join(home, 'stack', 'temporal.db'), 'This is no database. '.repeat(100));
  await expect(ensure()).rejects.toThrow(/^The Temporal server did not start \(.*not a database.*server\.log$/);
  expect(readStackRecord(home)).toBeUndefined();
  expect(log('keeper')).toContain('The worker ended');
});
