import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { toolNames } from '../support/family.ts';
import { answering, heard, LISTENING } from '../support/hooks.ts';
import { operatorOf } from '../support/operator.ts';
import { endOf, eventOf, eventsOf, startRig } from '../support/rig.ts';
import { scratchFolder } from '../support/settings-home.ts';
import { startTemporal } from '../support/temporal.ts';

const ESCALATED = { sandbox_permissions: 'require_escalated', justification: 'It has to write.' };
const WRITE = 'echo ran >> runs';

/** A read-only job whose first call asks to leave the sandbox. */
async function escalating(rigOptions = {}, sendOptions = {}) {
  const rig = await startRig(rigOptions);
  const thread = await rig.thread({ sandbox: 'read-only', approvalPolicy: 'on-request' });
  await thread.send('U', sendOptions);
  const first = (await rig.model.next()).exec(WRITE, ESCALATED).finish();
  return { rig, thread, first };
}

test.each([
  ['the policy is never', {}, { approvalPolicy: 'never' }, 'the approval policy is never'],
  ['the turn may not park', {}, { neverPark: true }, 'nobody can answer'],
])('where %s, an escalation is refused and there is no tool to ask with', async (_, rigOptions, options, why) => {
  const { rig, thread, first } = await escalating(rigOptions, options);

  expect((await rig.model.next()).outputs[0]).toContain(why);
  expect(toolNames(first)).not.toContain('ask_user');
  expect(await eventsOf(thread, 'approval.requested')).toEqual([]);
  expect(rig.read('runs')).toBeUndefined();
});

test('an escalation parks the job until it is approved, and the approval covers that one command', async () => {
  const { rig, thread } = await escalating();
  await eventOf(thread, 'approval.requested');
  expect(await thread.status()).toMatchObject({
    status: 'parked',
    parked: { cause: 'approval', reason: `waiting for approval: ${WRITE}` },
    approvals: [{ kind: 'approval', action: WRITE, justification: ESCALATED.justification }],
  });
  await thread.steer('S');
  await thread.resume();
  expect(rig.read('runs')).toBeUndefined();

  await thread.approve();
  const second = (await rig.model.next()).exec(WRITE).finish();

  expect(second.story).toEqual(['U:U', 'CALL:exec_command', 'OUT', 'U:S']);
  expect((await rig.model.next()).outputs[1]).toContain('Read-only file system');
  expect(rig.read('runs')).toBe('ran\n');
  await expect(thread.approve()).rejects.toThrow('Nothing on thread');
});

test('a denial reaches the model with its reason', async () => {
  const { rig, thread } = await escalating();
  await eventOf(thread, 'approval.requested');
  await thread.deny({ text: 'Not on a Friday' });

  expect((await rig.model.next()).outputs).toEqual(['Not run: the user declined: Not on a Friday.']);
  expect(rig.read('runs')).toBeUndefined();
});

test('a request that nobody answers is denied at its deadline', async () => {
  const { rig, thread } = await escalating({ config: '[limits]\napproval_timeout_sec = 1' });

  expect((await rig.model.next()).outputs).toEqual(['Not run: nobody answered before the deadline.']);
  expect(await eventsOf(thread, 'approval.answered')).toMatchObject([{ approved: false, by: 'deadline' }]);
});

test('a bare signal approves, and one that fits no request leaves a warning', async () => {
  const { rig, thread } = await escalating();
  await eventOf(thread, 'approval.requested');
  const shell = operatorOf(rig).shell(thread);

  await shell.signal('approve', { approval_id: 'request-0' });
  await shell.signal('deny', 42);
  await shell.signal('approve');

  await rig.model.next();
  expect(rig.read('runs')).toBe('ran\n');
  expect(await eventsOf(thread, 'warning')).toMatchObject([
    { message: expect.stringContaining('Name one of the requests') },
    { message: expect.stringContaining('A signal to deny was ignored') },
  ]);
});

test('an interrupt takes the request back, and its call is recorded as not started', async () => {
  const { rig, thread } = await escalating();
  await eventOf(thread, 'approval.requested');
  await thread.interrupt();

  expect(await endOf(thread)).toMatchObject({ status: 'interrupted' });
  expect(await eventsOf(thread, 'tool.completed')).toMatchObject([{ status: 'not_started' }]);
  await expect(thread.approve()).rejects.toThrow('Nothing on thread');
  expect(rig.read('runs')).toBeUndefined();
});

test("a worker's cap holds against an escalation, and nobody is asked", async () => {
  const { rig } = await escalating({ config: 'sandbox_mode = "read-only"\n[worker]\nmax_sandbox_mode = "read-only"' });

  expect((await rig.model.next()).outputs[0]).toContain('this worker lets nothing out of the sandbox');
});

test.each([
  [{ behavior: 'allow' }, 'ran\n', 'exited with code 0'],
  [{ behavior: 'deny', message: 'No writes' }, undefined, 'a PermissionRequest hook denied it: No writes'],
])('a PermissionRequest hook that answers %j stands in for the person', async (decision, runs, output) => {
  const hook = `${LISTENING}; ${answering({ hookSpecificOutput: { decision } })}`;
  const { rig, thread } = await escalating({ hooks: { PermissionRequest: hook } });

  expect((await rig.model.next()).outputs[0]).toContain(output);
  expect(rig.read('runs')).toBe(runs);
  expect(heard(rig)).toMatchObject([{ tool_name: 'Bash', tool_input: { command: WRITE }, permission_mode: 'default' }]);
  expect(await eventsOf(thread, 'approval.requested')).toEqual([]);
});

test('a PermissionRequest hook that fails leaves it to the person, and no hook runs again after the wait', async () => {
  const hooks = { PreToolUse: LISTENING, PermissionRequest: `${LISTENING}; exit 1` };
  const { rig, thread } = await escalating({ hooks });
  await eventOf(thread, 'approval.requested');
  await thread.approve();

  await rig.model.next();
  expect(heard(rig).map(({ hook_event_name }) => hook_event_name)).toEqual(['PreToolUse', 'PermissionRequest']);
});

test('under untrusted, reading needs no approval, and what is approved still runs in the sandbox', async () => {
  const [rig, outside] = [await startRig({ files: { 'a.txt': 'text' } }), scratchFolder()];
  const thread = await rig.thread({ approvalPolicy: 'untrusted' });
  await thread.send('U');
  (await rig.model.next())
    .exec('cat a.txt')
    .exec(`${WRITE}; touch ${outside}/file`)
    .patch('*** Begin Patch\n*** Delete File: a.txt\n*** End Patch')
    .finish();
  const [command, patch] = await Promise.all(
    [1, 2].map((place) => eventOf(thread, 'approval.requested', ({ index }) => index === place)),
  );

  await expect(thread.approve()).rejects.toThrow('Name one of the requests');
  await thread.deny({ approvalId: patch!.approval_id });
  await thread.approve({ approvalId: command!.approval_id });

  await rig.model.next();
  const results = (await eventsOf(thread, 'tool.completed')).toSorted((a, b) => a.index - b.index);
  expect(results).toMatchObject([{ output: expect.stringContaining('text') }, {}, { status: 'denied' }]);
  expect([rig.read('runs'), rig.read('a.txt')]).toEqual(['ran\n', 'text']);
  expect(existsSync(join(outside, 'file'))).toBe(false);
});

test('a question parks the job until it is answered or declined', async () => {
  const rig = await startRig();
  const thread = await rig.thread({ approvalPolicy: 'on-request' });
  await thread.send('U');
  (await rig.model.next()).call('ask_user', { question: 'Which port?' }).finish();
  await eventOf(thread, 'approval.requested');
  expect((await thread.status()).parked?.reason).toBe('waiting for an answer: Which port?');

  await expect(thread.approve()).rejects.toThrow('is a question');
  await thread.approve({ text: '8080' });
  (await rig.model.next()).call('ask_user', { question: 'Which host?' }).finish();
  await eventOf(thread, 'approval.requested', ({ step }) => step === 2);
  await thread.deny();

  expect((await rig.model.next()).outputs).toEqual(['8080', 'No answer: the user declined. Decide for yourself.']);
});

test(
  'an approval survives kill -9 of the worker and the server, and its command runs once',
  { timeout: 300_000 },
  async () => {
    const temporal = await startTemporal();
    onTestFinished(temporal.stop);
    const rig = await startRig({ worker: false, env: { TEMPORAL_ADDRESS: temporal.address } });
    const worker = await rig.spawnWorker();
    const thread = await rig.thread({ sandbox: 'read-only', approvalPolicy: 'on-request' });
    await thread.send('U');
    (await rig.model.next()).exec(WRITE, ESCALATED).finish();
    await eventOf(thread, 'approval.requested');

    await worker.kill();
    await temporal.restart();
    expect(await thread.status()).toMatchObject({ status: 'parked' });
    await thread.approve();
    await temporal.restart();
    await worker.restart();
    (await rig.model.next()).answer('A');

    expect(await endOf(thread)).toMatchObject({ status: 'completed' });
    expect(await eventsOf(thread, 'approval.requested')).toHaveLength(1);
    expect(rig.read('runs')).toBe('ran\n');
  },
);
