import { expect, test } from 'vitest';
import { HOOK_EVENTS } from '../../protocol/hooks.ts';
import { FULL } from '../support/compaction.ts';
import { startFamily } from '../support/family.ts';
import { answering, group, heard, LISTENING } from '../support/hooks.ts';
import { endOf, eventOf, eventsOf, gate, startRig } from '../support/rig.ts';

const everyEvent = Object.fromEntries(HOOK_EVENTS.map((event) => [event, LISTENING]));
const STOP = answering({ continue: false, stopReason: 'Enough' });

test('each hook runs at its point of the turn, with its fields, and each run is an event', async () => {
  const rig = await startRig({ hooks: everyEvent });
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).exec('echo hi').finish(FULL);
  (await rig.model.next()).answer('Summary');
  (await rig.model.next()).answer('A');
  await endOf(thread);

  const call = { tool_name: 'Bash', tool_input: { command: 'echo hi' }, tool_use_id: 'turn-1/step-1/call-0' };
  const common = { session_id: thread.id, turn_id: 'turn-1', cwd: rig.workspace, transcript_path: null };
  expect(heard(rig)).toEqual(
    [
      { hook_event_name: 'SessionStart', source: 'startup' },
      { hook_event_name: 'UserPromptSubmit', prompt: 'U' },
      { hook_event_name: 'PreToolUse', ...call },
      { hook_event_name: 'PostToolUse', ...call, tool_response: expect.stringContaining('hi') },
      { hook_event_name: 'PreCompact', trigger: 'auto' },
      { hook_event_name: 'PostCompact', trigger: 'auto' },
      { hook_event_name: 'Stop', stop_hook_active: false, last_assistant_message: 'A' },
    ].map((fields) => ({ ...common, model: 'gpt-6.2-sol', permission_mode: 'bypassPermissions', ...fields })),
  );
  const names = heard(rig).map(({ hook_event_name }) => hook_event_name);
  expect((await eventsOf(thread, 'hook.started')).map(({ event }) => event)).toEqual(names);
  expect((await eventsOf(thread, 'hook.completed')).map(({ event }) => event)).toEqual(names);
});

test('a subagent runs SubagentStart and SubagentStop in place of SessionStart and Stop', async () => {
  const hooks = { ...everyEvent, SubagentStart: `${LISTENING}; echo Be brief`, PreToolUse: [], PostToolUse: [] };
  const { rig, parent, spawn } = await startFamily({ hooks });
  const child = await spawn(parent);
  const request = (await child.next()).answer('A');
  await endOf(child.thread);

  expect(request.raw).toContain('Be brief');
  expect(heard(rig).filter(({ session_id }) => session_id === child.thread.id)).toMatchObject([
    { hook_event_name: 'SubagentStart', agent_id: child.thread.id },
    { hook_event_name: 'SubagentStop', agent_id: child.thread.id, last_assistant_message: 'A' },
  ]);
});

test('SessionStart runs once, and its context comes before the prompt and outlasts a compaction', async () => {
  const hooks = { SessionStart: `${LISTENING}; echo House rules`, UserPromptSubmit: 'echo About the prompt' };
  const rig = await startRig({ hooks });
  const thread = await rig.thread();
  await thread.send('The prompt');
  const first = (await rig.model.next()).say('A').finish(FULL);
  await endOf(thread);
  await thread.send('U2');
  (await rig.model.next()).answer('Summary');

  expect(first.raw).toMatch(/House rules.*The prompt.*About the prompt/);
  expect((await rig.model.next()).raw).toContain('House rules');
  expect(heard(rig)).toHaveLength(1);
});

test.each([
  ['SessionStart', STOP],
  ['UserPromptSubmit', STOP],
  ['UserPromptSubmit', 'echo Enough >&2; exit 2'],
])('a turn whose opening input %s refuses ends as stopped, with no request', async (event, command) => {
  const rig = await startRig({ hooks: { [event]: command, Stop: LISTENING } });
  const thread = await rig.thread();

  expect(await thread.run('U')).toMatchObject({ status: 'stopped', reason: 'Enough' });
  expect(rig.model.requests).toEqual([]);
  expect(heard(rig)).toEqual([]);
});

const NO_SECRETS = 'grep -q secret || exit 0; echo Not that >&2; exit 2';

test('a blocked steer is dropped with an event, and the work goes on', async () => {
  const rig = await startRig({ hooks: { UserPromptSubmit: NO_SECRETS } });
  const thread = await rig.thread();
  await thread.inject('A secret aside');
  await thread.send('U');
  const first = await rig.model.next();
  await thread.steer('A secret steer', { id: 'blocked' });
  await thread.steer('S');
  first.exec('true').finish();

  expect((await rig.model.next()).story).toEqual(['U:U', 'CALL:exec_command', 'OUT', 'U:S']);
  expect(await eventsOf(thread, 'input.blocked')).toMatchObject([{}, { input_id: 'blocked', reason: 'Not that' }]);
});

test('a blocked steer that was the only reason to sample leads to the stop hooks', async () => {
  const rig = await startRig({ hooks: { UserPromptSubmit: NO_SECRETS, Stop: LISTENING } });
  const thread = await rig.thread();
  await thread.send('U');
  const first = await rig.model.next();
  await thread.steer('A secret steer');
  first.answer('A');

  expect(await endOf(thread)).toMatchObject({ status: 'completed', last_agent_message: 'A' });
  expect(rig.model.requests).toHaveLength(1);
  expect(heard(rig)).toMatchObject([{ hook_event_name: 'Stop' }]);
});

test('a UserPromptSubmit hook that crashes is reported, and the prompt goes through', async () => {
  const rig = await startRig({ hooks: { UserPromptSubmit: 'echo Oops >&2; exit 1' } });
  const thread = await rig.thread();
  await thread.send('U');

  expect((await rig.model.next()).story).toEqual(['U:U']);
  expect(await eventsOf(thread, 'hook.completed')).toMatchObject([
    { status: 'failed', reason: expect.stringContaining('Oops') },
  ]);
});

test.each([
  ['PreCompact', 0],
  ['PostCompact', 1],
])('a %s hook can stop the turn, and its matcher sees the trigger', async (event, compactions) => {
  const rig = await startRig({ hooks: { [event]: [group(STOP, { matcher: 'auto' })] } });
  rig.model.script((exchange) => exchange.say('A').finish(FULL));
  const thread = await rig.thread();
  await thread.run('U');
  await thread.compact();
  expect(await endOf(thread, 2)).toMatchObject({ status: 'completed' });
  await thread.run('U2');

  expect(await thread.run('U3')).toMatchObject({ status: 'stopped', reason: 'Enough' });
  expect(await eventsOf(thread, 'compaction.completed')).toHaveLength(1 + compactions);
});

test.each([
  ['text', `yes | head -c 3000000`],
  ['JSON', `printf '{"hookSpecificOutput":{"additionalContext":"'; yes | tr -d '\\n' | head -c 300000; echo '"}}'`],
])("a hook's oversized %s is cut, with a note", async (_, command) => {
  const rig = await startRig({ hooks: { UserPromptSubmit: command } });
  await (await rig.thread()).send('U');

  const context = JSON.stringify((await rig.model.next()).body.input.at(-1));
  expect(context).toMatch(/tokens truncated/);
  expect(context.length).toBeLessThan(20_000);
});

test('an interrupt ends a UserPromptSubmit hook, and the prompt is kept and screened again', async () => {
  const rig = await startRig({ hooks: { UserPromptSubmit: `${gate('go')}; ${LISTENING}` } });
  const thread = await rig.thread();
  await thread.send('U');
  await eventOf(thread, 'hook.started');

  await thread.interrupt();
  expect(await endOf(thread)).toMatchObject({ status: 'interrupted' });
  rig.write('go', '');
  await thread.send('U2');

  expect((await rig.model.next()).story).toEqual(['U:U', 'U:U2']);
  expect(heard(rig)).toMatchObject([{ prompt: 'U' }, { prompt: 'U2' }]);
});

test('a hook runs once across a change of worker', async () => {
  const rig = await startRig({ hooks: { UserPromptSubmit: `${LISTENING}; ${gate('go')}; echo Checked` } });
  await (await rig.thread()).send('U');
  await expect.poll(() => rig.read('heard.jsonl'), { timeout: 60_000 }).toBeTruthy();

  await rig.worker?.stop();
  await rig.startWorker();
  rig.write('go', '');

  expect((await rig.model.next()).raw).toContain('Checked');
  expect(heard(rig)).toHaveLength(1);
});
