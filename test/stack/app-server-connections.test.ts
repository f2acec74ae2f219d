import { once } from 'node:events';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { MAX_FRAME_BYTES } from '../../frontends/app-server/rpc.ts';
import { connectSocket, connectStdio, startAppServer, text } from '../support/app-server.ts';
import { cli } from '../support/cli.ts';
import { loadSchema, type Schema } from '../support/codex.ts';
import { eventOf, startRig } from '../support/rig.ts';

let schema: Schema;
beforeAll(async () => {
  schema = await loadSchema();
});

async function attach(url: string, threadId: string, capabilities?: object) {
  const client = await connectSocket(url, schema);
  await client.initialize(capabilities);
  return { ...client, ...(await client.call('thread/resume', { threadId })) };
}

test('clients that join in mid-sentence get the whole message, and one that stalls holds up no other', async () => {
  const rig = await startRig();
  const { url } = await startAppServer(rig);
  const thread = await rig.thread();
  const early = await attach(url, thread.id);
  await thread.send('Work');
  const reply = (await rig.model.next()).delta('First, ');
  await early.got('item/agentMessage/delta');
  const late = await attach(url, thread.id);
  const muted = await attach(url, thread.id, { optOutNotificationMethods: ['item/agentMessage/delta'] });
  muted.socket.pause();
  reply.answer('second.');
  await Promise.all([early.ended(), late.ended()]);
  muted.socket.resume();
  await muted.ended();

  const streamed = ({ messages }) => messages.map(({ params }) => params?.delta ?? '').join('');
  expect(late.thread).toMatchObject({ status: { type: 'active' }, turns: [{ status: 'inProgress' }] });
  expect([early, late, muted].map(streamed)).toEqual(['First, second.', 'First, second.', '']);
  expect([...late.thread.turns[0].items, ...late.items()]).toEqual(early.items());
});

test('an approval outlives the server that asked for it, and the first answer counts', async () => {
  const rig = await startRig();
  const first = await startAppServer(rig);
  const thread = await rig.thread({ approvalPolicy: 'untrusted' });
  const before = await attach(first.url, thread.id);
  await thread.send('Work');
  (await rig.model.next()).exec('echo ran >> count').finish();
  const asked = await before.got('item/commandExecution/requestApproval');
  await first.kill();

  const { url } = await startAppServer(rig);
  const [one, other] = [await attach(url, thread.id), await attach(url, thread.id)];
  expect(await one.got('item/commandExecution/requestApproval')).toMatchObject({ id: asked.id });
  one.reply(asked, { decision: 'accept' });
  await other.got('serverRequest/resolved', ({ requestId }) => requestId === asked.id);
  other.reply(asked, { decision: 'cancel' });
  await other.call('thread/loaded/list');
  (await rig.model.next()).answer('Done.');

  expect(await other.ended()).toMatchObject({ status: 'completed' });
  expect(await eventOf(thread, 'approval.answered')).toMatchObject({ approved: true });
  expect(rig.read('count')).toBe('ran\n');
});

test('bad frames and requests get protocol errors, and the server lives on', async () => {
  const rig = await startRig({ worker: false });
  const client = connectStdio(rig, schema);
  const refusal = (method: string, params?: object) =>
    client.call(method, params).catch(({ code, message }) => `${code} ${message}`);

  expect(await refusal('thread/list')).toBe('-32600 Not initialized');
  for (const frame of ['{"id":', '[]', 'x'.repeat(MAX_FRAME_BYTES + 1), '\r']) client.write(frame);
  await client.initialize();
  expect(client.messages.filter(({ id }) => id === null).map(({ error }) => error)).toMatchObject([
    { code: -32700 },
    { code: -32600 },
    { code: -32600, message: 'The message is larger than 32 MiB' },
  ]);
  await expect(client.initialize()).rejects.toThrow('Already initialized');
  expect(await refusal('constructor')).toBe('-32601 Longhaul has no method constructor');
  expect(await refusal('turn/start', { threadId: 7 })).toMatch(/^-32600 threadId/);
  expect(await refusal('thread/resume', { threadId: '../x' })).toBe('-32600 no rollout found for thread id ../x');
  expect(await refusal('thread/start', { ephemeral: true })).toMatch(/^-32600 ephemeral: cannot be honoured/);
  expect(await refusal('thread/start', { cwd: join(rig.workspace, 'gone') })).toMatch(/does not exist/);
  expect(await rig.client.list()).toEqual([]);
  const { thread } = await client.call('thread/start');
  expect(await refusal('turn/start', { threadId: thread.id, input: [] })).toBe('-32600 input must not be empty');
  const input = [...text('Look'), { type: 'image', url: 'data:image/png;base64,AAAA' }];
  expect(await refusal('turn/start', { threadId: thread.id, input })).toMatch(/not a PNG/);
});

test('a socket needs the token if there is one, is refused from a web page, and is closed for too large a frame', async () => {
  const token = 'a-token-of-the-test';
  const rig = await startRig({ worker: false, files: { token: `\ufeff${token}\r\n` } });
  const { url } = await startAppServer(rig, { args: ['--ws-token-file', 'token'] });
  const authorization = `Bearer ${token}`;

  await expect(connectSocket(url, schema)).rejects.toThrow('401');
  await expect(connectSocket(url, schema, { authorization: 'Bearer another' })).rejects.toThrow('401');
  await expect(connectSocket(url, schema, { authorization, origin: 'http://page.invalid' })).rejects.toThrow('403');
  const { socket } = await connectSocket(url, schema, { authorization });
  socket.on('error', () => {}).send('x'.repeat(MAX_FRAME_BYTES + 1));
  expect((await once(socket, 'close'))[0]).toBe(1009);
  expect(await (await connectSocket(url, schema, { authorization })).initialize()).toHaveProperty('userAgent');
});

test.each([
  ['ws://0.0.0.0:0', '--ws-token-file'],
  ['unix://', 'ws://IP:PORT'],
])('--listen %s is refused', async (address, advice) => {
  const rig = await startRig({ worker: false });

  const result = await cli(rig, ['app-server', '--listen', address]);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(advice) });
});
