import { expect, onTestFinished, test } from 'vitest';
import { freePorts } from '../../worker/stack/temporal-server.ts';
import { cli, jsonLines, startCli } from '../support/cli.ts';
import { startPostgres } from '../support/postgres.ts';
import { endOf, eventOf, eventsOf, startRig } from '../support/rig.ts';
import { startTemporal } from '../support/temporal.ts';

const QUOTA = { error: { code: 'insufficient_quota', message: 'You exceeded your current quota.' } };
const patiently = { timeout: 60_000 };

async function monitoredRig({ config = '', env = {} } = {}) {
  const rig = await startRig({ config, env, worker: false });
  const worker = startCli(rig, ['worker'], { env: { LONGHAUL_METRICS_ADDRESS: '0', LONGHAUL_LOG_LEVEL: 'info' } });
  await worker.shows('Worker started');
  const { address, port } = jsonLines(worker.output.stderr).find((line) => line.port);
  const get = (path: string) => fetch(`http://${address}:${port}${path}`);
  const metrics = async () => {
    const samples = (await (await get('/metrics')).text()).matchAll(/^longhaul_(\S+) (\S+)$/gm);
    return Object.fromEntries(Array.from(samples, ([, name, value]) => [name, Number(value)]));
  };
  const health = async () => {
    const response = await get('/healthz');
    return { status: response.status, ...((await response.json()) as { checks: object }).checks };
  };
  return { ...rig, worker, address, metrics, health };
}

test('metrics and logs tell of steps, tokens, retries, parking and steers, and quote no one', async () => {
  const rig = await monitoredRig({ config: 'model = "m"\n[limits]\nretry_delay_ms = 5\npark_delay_ms = 3600000' });
  const thread = await rig.thread();
  await thread.send('private prompt');
  (await rig.model.next()).fail(503);
  (await rig.model.next()).exec('echo private command').finish();
  (await rig.model.next()).fail(429, QUOTA);
  await eventOf(thread, 'turn.parked');
  expect(await rig.metrics()).toMatchObject({ parked_jobs: 1, running_jobs: 0 });
  await thread.steer('private steer');
  (await rig.model.next()).answer('private answer');
  const { usage } = await endOf(thread);

  await expect.poll(rig.metrics, patiently).toMatchObject({
    'steps_total{model="m"}': (await eventsOf(thread, 'step.completed')).length,
    'tokens_total{model="m",kind="input"}': usage.input_tokens - usage.cached_input_tokens,
    'tokens_total{model="m",kind="output"}': usage.output_tokens,
    'retries_total{model="m"}': 1,
    'parks_total{cause="quota"}': 1,
    'turns_total{status="completed"}': 1,
    steer_delay_seconds_count: 1,
    parked_jobs: 0,
  });
  await rig.worker.shows('Turn ended');
  const lines = jsonLines(rig.worker.output.stderr).filter((line) => line.thread_id === thread.id);
  expect(lines.map(({ event }) => event)).toEqual([
    'turn.started',
    'sample.retrying',
    'turn.parked',
    'turn.resumed',
    'turn.completed',
  ]);
  expect(rig.worker.output.stderr).not.toMatch(/private|sk-key/);
  expect(rig.address).toBe('127.0.0.1');
});

test('health names the part that is away, recovers with it, and fails while the worker drains', async () => {
  const [temporal, postgres] = await Promise.all([startTemporal(), startPostgres()]);
  onTestFinished(() => Promise.all([temporal.stop(), postgres.stop()]).then(() => {}));
  const rig = await monitoredRig({ env: { TEMPORAL_ADDRESS: temporal.address, LONGHAUL_STORE_URL: postgres.url } });
  const healthy = { status: 200, worker: 'ok', store: 'ok', temporal: 'ok' };
  const failing = expect.not.stringMatching(/^ok$/);
  await expect.poll(rig.health, patiently).toEqual(healthy);

  await temporal.kill();
  expect(await rig.health()).toEqual({ ...healthy, status: 503, temporal: failing });
  await temporal.restart();
  await expect.poll(rig.health, patiently).toEqual(healthy);

  await postgres.kill();
  expect(await rig.health()).toMatchObject({ status: 503, store: failing });
  await postgres.restart();
  await expect.poll(rig.health, patiently).toEqual(healthy);

  await (await rig.thread()).send('U');
  await rig.model.next();
  rig.worker.child.kill('SIGTERM');
  await expect.poll(rig.health, patiently).toMatchObject({ status: 503, worker: 'not taking work' });
});

test('a bad address, a port in use and a bad log level are each refused by name', async () => {
  const [port] = await freePorts([0]);
  const rig = await startRig({ env: { LONGHAUL_METRICS_ADDRESS: `127.0.0.1:${port}` } });

  for (const [env, cause] of [
    [{}, /LONGHAUL_METRICS_ADDRESS.*EADDRINUSE/],
    [{ LONGHAUL_METRICS_ADDRESS: '99999' }, /LONGHAUL_METRICS_ADDRESS is "99999"/],
    [{ LONGHAUL_LOG_LEVEL: 'loud' }, /LONGHAUL_LOG_LEVEL is "loud"/],
  ] as const) {
    expect(await cli(rig, ['worker'], { env })).toMatchObject({ code: 2, stderr: expect.stringMatching(cause) });
  }
});
