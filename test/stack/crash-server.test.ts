import { afterAll, beforeAll, expect, test } from 'vitest';
import { startCli } from '../support/cli.ts';
import { gatedCommand, started, watchThroughout } from '../support/crash.ts';
import { endOf, eventOf, eventsOf, startRig } from '../support/rig.ts';
import { startTemporal, type TestTemporal } from '../support/temporal.ts';

let server: TestTemporal;
beforeAll(async () => void (server = await startTemporal()));
afterAll(() => server.stop());

const startOwnRig = (options = {}) => startRig({ ...options, env: { TEMPORAL_ADDRESS: server.address } });

test('a stream and a command finish while the server is dead, and neither is repeated', async () => {
  const rig = await startOwnRig();
  const thread = await rig.thread();
  const sawEverything = watchThroughout(thread);
  await thread.send('U');
  const first = (await rig.model.next()).exec(gatedCommand('build', 'echo built'), { yield_time_ms: 30_000 });
  await started(rig);
  await thread.steer('S');

  await server.kill();
  first.finish();
  rig.write('go', '');
  await eventOf(thread, 'step.completed');
  await server.restart();
  const second = (await rig.model.next()).answer('A');

  expect(second.story).toEqual(['U:U', 'CALL:exec_command', 'OUT', 'U:S']);
  expect(await endOf(thread)).toMatchObject({ status: 'completed', steps: 2 });
  expect(rig.read('ran')).toBe('build\n');
  expect(rig.model.requests).toHaveLength(2);
  await sawEverything();
});

test('a command starts as its stream ends, before Temporal has scheduled its activity, and runs once', async () => {
  const rig = await startOwnRig();
  const thread = await rig.thread();
  await thread.send('U');
  const first = await rig.model.next();

  await server.kill();
  first.exec('echo once | tee -a runs').finish();
  await eventOf(thread, 'tool.completed');
  await server.restart();

  expect((await rig.model.next()).answer('A').outputs).toEqual([expect.stringContaining('once')]);
  await endOf(thread);
  expect(rig.read('runs')).toBe('once\n');
  expect(await eventsOf(thread, 'tool.started')).toHaveLength(1);
});

test('an acknowledged steer survives the death of server and worker together', async () => {
  const rig = await startOwnRig({ worker: false });
  const worker = await rig.spawnWorker();
  const thread = await rig.thread();
  await thread.send('U');
  await rig.model.next();
  await thread.steer('S1');

  await Promise.all([worker.kill(), server.kill()]);
  await server.restart();
  await rig.startWorker();
  await thread.steer('S2');
  rig.model.script((reply) => reply.answer('A'));

  expect(await endOf(thread)).toMatchObject({ status: 'completed' });
  expect(rig.model.requests.at(-1)?.story).toEqual(['U:U', 'A:A', 'U:S1', 'U:S2']);
  expect(await eventsOf(thread, 'turn.started')).toHaveLength(1);
});

test('a job goes on when the client that started it is killed', async () => {
  const rig = await startOwnRig();
  const client = startCli(rig, ['run', 'U', '--thread', 'orphan']);
  const first = await rig.model.next();

  client.child.kill('SIGKILL');
  await client.done;
  first.answer('A');

  expect(await endOf(await rig.client.thread('orphan'))).toMatchObject({
    status: 'completed',
    last_agent_message: 'A',
  });
});
