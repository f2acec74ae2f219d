import { expect, test } from 'vitest';
import { cli, jsonLines, startCli } from '../support/cli.ts';
import { endOf, startRig } from '../support/rig.ts';

const NO_STDIN = { stdin: '' };

test('exec prints only the answer, writes it to -o, and adds what is piped in to the prompt', async () => {
  const rig = await startRig();
  const running = cli(rig, ['exec', '-o', 'answer.txt', '-c', 'model=gpt-5.5', 'Sum up'], { stdin: 'a diff\n' });
  const request = (await rig.model.next()).exec('echo looking').finish();
  (await rig.model.next()).answer('Summed.');

  expect(await running).toMatchObject({
    code: 0,
    stdout: 'Summed.\n',
    stderr: expect.stringContaining('$ echo looking'),
  });
  expect(rig.read('answer.txt')).toBe('Summed.');
  expect(request.story).toEqual(['U:Sum up\n\n<stdin>\na diff\n</stdin>']);
  expect(request.body.model).toBe('gpt-5.5');
});

test('resume --last continues the latest thread of the folder, and fork a copy of it', async () => {
  const rig = await startRig();
  rig.model.script((reply) => reply.answer('A'));
  const thread = await rig.thread();
  await thread.run('One');
  await rig.client.openThread({ cwd: rig.home });
  const resumed = await cli(rig, ['exec', 'resume', '--last', '--json', 'Two']);
  const forked = await cli(rig, ['exec', '--json', 'fork', thread.id, 'Three']);

  expect(jsonLines(resumed.stdout)[0]).toEqual({ type: 'thread.started', thread_id: thread.id });
  expect(jsonLines(forked.stdout)[0].thread_id).not.toBe(thread.id);
  expect(rig.model.requests[2].story).toEqual(['U:One', 'A:A', 'U:Two', 'A:A', 'U:Three']);
});

test('exec on a busy thread waits for a turn of its own', async () => {
  const rig = await startRig();
  const thread = await rig.thread();
  await thread.send('One');
  const first = await rig.model.next();
  const waiting = startCli(rig, ['exec', 'resume', thread.id, 'Two']);
  await waiting.shows('Waiting for turn-1');
  first.answer('First.');
  (await rig.model.next()).answer('Second.');

  expect(await waiting.done).toMatchObject({ code: 0, stdout: 'Second.\n' });
  expect(await endOf(thread, 1)).toMatchObject({ last_agent_message: 'First.' });
});

test('exec review prints the findings as text', async () => {
  const rig = await startRig();
  rig.write('.git/HEAD', 'ref: refs/heads/main\n');
  for (const folder of ['objects', 'refs']) rig.write(`.git/${folder}/.keep`, '');
  const finding = { title: 'Off by one', body: 'Stop earlier.', priority: 1, file: 'a.c', start_line: 3, end_line: 3 };
  rig.model.script((reply) =>
    reply.answer(JSON.stringify({ findings: [finding], verdict: 'incorrect', summary: 'No.' })),
  );

  const { code, stdout } = await cli(rig, ['exec', 'review', '--uncommitted']);
  expect({ code, stdout }).toEqual({ code: 0, stdout: 'No.\n\n[P1] Off by one\na.c:3\nStop earlier.\n' });
});

test('a job goes on when exec is killed outright', async () => {
  const rig = await startRig();
  const running = startCli(rig, ['exec', 'Work'], NO_STDIN);
  const request = await rig.model.next();
  running.child.kill('SIGKILL');
  await running.done;
  request.answer('Done.');

  expect(await endOf(await rig.client.thread(request.threadId))).toMatchObject({ last_agent_message: 'Done.' });
});

test('SIGTERM with no worker up exits 1, and the turn is interrupted when one starts', async () => {
  const rig = await startRig({ worker: false });
  const running = startCli(rig, ['exec', '--json', 'Work'], NO_STDIN);
  await running.shows('No worker is running');
  running.child.kill('SIGTERM');
  const { code, stdout } = await running.done;
  await rig.startWorker();

  expect(code).toBe(1);
  expect(await endOf(await rig.client.thread(jsonLines(stdout)[0].thread_id))).toMatchObject({ status: 'interrupted' });
});

test.each([
  [['--ephemeral', 'Work'], 2, '--ephemeral'],
  [['--enable', 'apps', 'Work'], 2, 'features.apps'],
  [['-c', 'sandbox_mode=open', 'Work'], 2, 'sandbox_mode'],
  [['-c', 'model', 'Work'], 2, 'key=value'],
  [[], 1, 'The prompt is empty'],
  [['resume', 'nowhere', 'Work'], 1, 'no thread nowhere'],
])('exec %j exits %i, names the cause, and makes no thread', async (args, code, cause) => {
  const rig = await startRig({ worker: false });

  const result = await cli(rig, ['exec', ...args], NO_STDIN);
  expect(result).toMatchObject({ code, stdout: '', stderr: expect.stringContaining(cause) });
  expect(await rig.client.list()).toEqual([]);
});
