import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { connect } from '../../index.ts';
import { threadFolder } from '../../store/command-output.ts';
import { deleteThreads } from '../../store/prune.ts';
import { saveProfile } from '../../worker/settings/profile.ts';
import { cli, jsonLines } from '../support/cli.ts';
import { eventOf, eventsOf, type Rig, startRig } from '../support/rig.ts';
import { scratchFolder } from '../support/settings-home.ts';
import { createThread, note, opened, statesIn, storeKinds } from '../support/stores.ts';
import { PNG } from '../support/tool-calls.ts';

const config = '[worker]\nlinger_ms = 0';
const EVERYTHING = ['prune', '--older-than', '0.001s', '--json'];
const patiently = { timeout: 60_000 };

/** Again and again until these are the threads that are left, since a workflow closes a moment after its turn. */
async function pruneDownTo(rig: Rig, ids: string[], env = {}) {
  let verdicts: any[] = [];
  const left = async () => {
    verdicts = jsonLines((await cli(rig, EVERYTHING, { env })).stdout);
    return (await rig.client.list()).map(({ thread_id }) => thread_id).sort();
  };
  await expect.poll(left, patiently).toEqual(ids.toSorted());
  return Object.fromEntries(verdicts.map(({ thread_id, reason }) => [thread_id, reason]));
}

function runsOneCommand(rig: Rig) {
  rig.model.script((reply) => (reply.outputs.length === 0 ? reply.exec('echo hello').finish() : reply.answer('A')));
}

describe.each(storeKinds())('on $kind', ({ newStore }) => {
  test('prune takes a thread with its blobs, output and profile, and leaves what its fork needs', async () => {
    const { LONGHAUL_STORE_URL } = await newStore();
    const rig = await startRig({ config, env: { LONGHAUL_STORE_URL } });
    const store = await opened(rig.env);
    runsOneCommand(rig);
    const source = await rig.thread();
    await source.run('first', { images: [PNG], profile: saveProfile(rig.env, source.id) });
    const fork = await source.fork();
    await fork.inject('unread');
    await source.run('only in the source');
    const needed = await store.blobsOf(fork.id);
    const blobs = async () => (await store.db.read<{ id: string }>('SELECT id FROM blobs')).map(({ id }) => id).sort();
    expect(existsSync(threadFolder(rig.home, source.id))).toBe(true);

    expect(await pruneDownTo(rig, [fork.id])).toMatchObject({ [fork.id]: 'it has input that was never read' });
    expect(await blobs()).toEqual(needed.toSorted());
    expect(existsSync(threadFolder(rig.home, source.id))).toBe(false);
    expect(await fork.run('go on')).toMatchObject({ status: 'completed' });

    await pruneDownTo(rig, []);
    expect([await blobs(), await store.db.read('SELECT 1 FROM events')]).toEqual([[], []]);
    expect(existsSync(join(rig.home, 'profiles', `${source.id}.json`))).toBe(false);
    await (await rig.thread({ id: source.id })).run('anew');
    expect(rig.model.requests.at(-1)?.story).toEqual(['U:anew', 'CALL:exec_command', 'OUT']);
  });

  test('a thread that is written to, or sent an input, after prune has looked at it stays', async () => {
    const store = await opened(await newStore());
    for (const id of ['written', 'sent']) await createThread(store, id);
    const [written, sent] = [await store.state('written'), await store.state('sent')];
    await expect.poll(() => new Date().toISOString() > sent.updated_at).toBe(true);
    const before = new Date().toISOString();
    await note(store, 'written', 'late');
    await store.touch('sent');

    expect([await deleteThreads(store, [written], before), await deleteThreads(store, [sent], before)]).toEqual([
      false,
      false,
    ]);
    expect(await statesIn(store)).toHaveLength(2);
  });
});

test('prune keeps a running thread, a parent whose subagent runs, and an input that only Temporal holds', async () => {
  const rig = await startRig({ config });
  const [running, parent, deferred] = [await rig.thread(), await rig.thread(), await rig.thread()];
  rig.model.script((reply) => {
    if (reply.threadId !== parent.id) return;
    return reply.outputs.length === 0 ? reply.call('spawn_agent', { task: 'Look' }).finish() : reply.answer('A');
  });
  await running.send('U');
  await parent.run('U');
  const { agent_id } = await eventOf(parent, 'agent.spawned');
  const elsewhere = { LONGHAUL_TASK_QUEUE: `test-${randomUUID()}` };
  const client = await connect({ env: { ...rig.env, ...elsewhere } });
  expect(await (await client.thread(deferred.id)).send('U')).toMatchObject({ status: 'deferred' });
  await client.close();

  await expect
    .poll(() => pruneDownTo(rig, [running.id, parent.id, agent_id, deferred.id]), patiently)
    .toEqual({
      [running.id]: 'it has an open turn',
      [parent.id]: `its subagent ${agent_id} has an open turn`,
      [deferred.id]: 'it has a running workflow',
    });

  await Promise.all([running.interrupt(), parent.interrupt()]);
  await pruneDownTo(rig, [deferred.id]);
});

test("a prune on another host leaves the output to this host's next worker, and the id taken", async () => {
  const rig = await startRig({ config, env: { LONGHAUL_STORE_URL: `sqlite:${join(scratchFolder(), 'store.db')}` } });
  runsOneCommand(rig);
  const thread = await rig.thread();
  await thread.run('U');

  await pruneDownTo(rig, [], { LONGHAUL_HOME: scratchFolder() });
  expect(existsSync(threadFolder(rig.home, thread.id))).toBe(true);
  await (await rig.startWorker()).stop();

  expect(existsSync(threadFolder(rig.home, thread.id))).toBe(false);
  await expect(rig.thread({ id: thread.id })).rejects.toThrow('was pruned');
});

test('a dry run, the default age and an age with no unit delete nothing', async () => {
  const rig = await startRig({ worker: false });
  const { id } = await rig.thread();

  expect((await cli(rig, ['prune', '--older-than', '0.001s', '--dry-run'])).stdout).toContain(`Would prune ${id}`);
  expect(await cli(rig, ['prune'])).toMatchObject({ code: 0, stderr: 'Pruned 0 threads.\n' });
  expect(await cli(rig, ['prune', '--older-than', '30'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('30d'),
  });
  expect(await rig.client.list()).toHaveLength(1);
});

test('export writes the log as it is, with subagents and blobs on request, and needs no Temporal', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  rig.model.script((reply) => {
    const spawns = reply.threadId === thread.id && reply.outputs.length === 0;
    return spawns ? reply.call('spawn_agent', { task: 'Look' }).finish() : reply.answer('a\u001b[2J\u2028\u009b\r\nb');
  });
  await thread.run('U', { images: [PNG] });
  await eventOf(thread, 'input.admitted', ({ input }) => input.delivery === 'mail');
  await rig.worker?.stop();
  const events = await eventsOf(thread);
  const exported = async (...args: string[]) =>
    jsonLines((await cli(rig, ['export', thread.id, ...args], { env: { TEMPORAL_ADDRESS: undefined } })).stdout);

  expect(await exported()).toEqual(events);
  const whole = await exported('--subagents', '--blobs');
  expect(whole).toContainEqual(expect.objectContaining({ type: 'blob', base64: PNG.toString('base64') }));
  expect(whole.filter(({ type }) => type === 'thread.created')).toHaveLength(2);
  expect(await cli(rig, ['export', 'unknown'])).toMatchObject({ code: 2, stdout: '' });
});
