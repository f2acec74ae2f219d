import { expect, test } from 'vitest';
import { endOf, eventOf, eventsOf, gate, startRig } from '../support/rig.ts';

/** No timer of these jobs fires within a test. */
const PATIENT = '[limits]\nretry_delay_ms = 5\npark_delay_ms = 3600000\n';
const QUOTA = { error: { code: 'insufficient_quota', message: 'You exceeded your current quota.' } };

async function startJob(config = PATIENT, options = {}) {
  const rig = await startRig({ config, ...options });
  const thread = await rig.thread();
  await thread.send('U');
  return { rig, thread, next: rig.model.next };
}

test('a spent quota parks the job at once, with its reason, and resume wakes it', async () => {
  const { rig, thread, next } = await startJob();
  (await next()).fail(429, QUOTA);

  const parked = await eventOf(thread, 'turn.parked');
  expect(parked).toMatchObject({ cause: 'quota', reason: expect.stringContaining(QUOTA.error.message) });
  expect(await rig.client.list({ status: 'parked' })).toHaveLength(1);
  expect(await thread.resume()).toEqual({ status: 'resumed', turn_id: 'turn-1' });
  const second = (await next()).answer('A');

  expect(await endOf(thread)).toMatchObject({ status: 'completed', steps: 1 });
  expect(second.story).toEqual(['U:U']);
  expect(await eventsOf(thread, 'sample.retrying')).toEqual([]);
  expect(await eventsOf(thread, 'turn.resumed')).toHaveLength(1);
});

test('an outage past the retries parks the job, and each park gets its retries again', async () => {
  const { rig, thread } = await startJob(`${PATIENT}[model_providers.openai]\nrequest_max_retries = 2`);
  rig.model.script((reply) => (rig.model.requests.length <= 5 ? reply.fail(503) : reply.answer('A')));

  expect(await eventOf(thread, 'turn.parked')).toMatchObject({ cause: 'outage' });
  expect(rig.model.requests).toHaveLength(3);
  await thread.resume();

  expect(await endOf(thread)).toMatchObject({ status: 'completed' });
  expect(await eventsOf(thread, 'turn.parked')).toHaveLength(1);
});

test('a key revoked in mid-job parks it, and a steer wakes it and is not lost', async () => {
  const { thread, next } = await startJob();
  (await next()).exec('true').finish();
  (await next()).fail(401, { error: { code: 'invalid_api_key', message: 'Revoked.' } });
  expect(await eventOf(thread, 'turn.parked')).toMatchObject({ cause: 'credentials' });

  await thread.steer('S');
  const third = (await next()).answer('A');

  expect(third.story).toEqual(['U:U', 'CALL:exec_command', 'OUT', 'U:S']);
  expect(await endOf(thread)).toMatchObject({ status: 'completed' });
});

test('a parked job tries again by itself, on a timer that outlives its worker', async () => {
  const { rig, thread, next } = await startJob('[limits]\npark_delay_ms = 1500');
  (await next()).fail(429, QUOTA);
  const { retry_at } = await eventOf(thread, 'turn.parked');
  await rig.worker.stop();
  await rig.startWorker();
  (await next()).answer('A');

  expect(await endOf(thread)).toMatchObject({ status: 'completed' });
  expect((await eventOf(thread, 'turn.resumed')).ts >= retry_at).toBe(true);
});

test('a parked job holds no worker slot', async () => {
  const { rig, thread, next } = await startJob(`${PATIENT}[worker]\nactivity_slots = 1`);
  (await next()).fail(429, QUOTA);
  await eventOf(thread, 'turn.parked');

  rig.model.script((reply) => (reply.outputs.length ? reply.answer('A') : reply.exec('true').finish()));

  expect(await (await rig.thread()).run('Another job')).toMatchObject({ status: 'completed', steps: 2 });
  expect(await thread.status()).toMatchObject({ status: 'parked' });
});

test('a job that may not park fails where it would', async () => {
  const rig = await startRig({ config: PATIENT });
  rig.model.script((reply) => reply.fail(429, QUOTA));

  const end = await (await rig.thread()).run('U', { neverPark: true });

  expect(end).toMatchObject({ status: 'failed', reason: expect.stringContaining(QUOTA.error.message) });
});

test('settings that break before a call park the job, and the call runs once they are mended', async () => {
  const { rig, thread, next } = await startJob();
  const first = await next();
  rig.configure('model = ');
  first.exec('echo once >> ran').finish();

  const parked = await eventOf(thread, 'turn.parked');
  expect(parked).toMatchObject({ cause: 'settings', reason: expect.stringContaining('config.toml') });
  rig.configure(PATIENT);
  await thread.resume();
  (await next()).answer('A');

  expect(await endOf(thread)).toMatchObject({ status: 'completed' });
  expect(rig.read('ran')).toBe('once\n');
});

test('settings that break before the stop hooks park the job, and the hooks run once they are mended', async () => {
  const { rig, thread, next } = await startJob(PATIENT, { hooks: { Stop: `echo once >> ran; ${gate('go')}` } });
  const first = await next();
  rig.configure('model = ');
  first.answer('A');

  expect(await eventOf(thread, 'turn.parked')).toMatchObject({ cause: 'settings' });
  rig.configure(PATIENT);
  await thread.resume();
  await eventOf(thread, 'hook.started');
  expect(await thread.status()).toMatchObject({ status: 'running' });
  rig.write('go', '');

  expect(await endOf(thread)).toMatchObject({ status: 'completed', steps: 1 });
  expect(rig.read('ran')).toBe('once\n');
});
