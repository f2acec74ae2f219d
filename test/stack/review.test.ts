import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { toolNames } from '../support/family.ts';
import { heard, LISTENING } from '../support/hooks.ts';
import { endOf, eventsOf, startRig } from '../support/rig.ts';

const finding = { title: 'Off by one', body: 'It skips 0.', priority: 1, file: 'a.txt', start_line: 2, end_line: 3 };
const REVIEW = { findings: [finding], verdict: 'incorrect', summary: 'One bug.' };

/** A repository on the branch `work`, with a commit beyond `main` and a change that is not committed. */
async function repository(rigOptions = {}) {
  const rig = await startRig(rigOptions);
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], { cwd: rig.workspace });
  git('init', '-qb', 'main');
  for (const text of ['on main', 'on the branch']) {
    rig.write('a.txt', `${text}\n`);
    git('add', '.');
    git('commit', '-qm', text);
    git('checkout', '-qB', 'work');
  }
  rig.write('a.txt', 'not committed\n');
  return { rig, thread: await rig.thread({ sandbox: 'danger-full-access', approvalPolicy: 'on-request' }) };
}

test.each([
  [{ type: 'uncommitted' }, '-on the branch\n+not committed'],
  [{ type: 'base', branch: 'main' }, '-on main\n+not committed'],
  [{ type: 'commit', sha: 'HEAD' }, '-on main\n+on the branch'],
] as const)('a review of %j is told how to see that change, and returns its findings', async (target, diff) => {
  const { rig, thread } = await repository();
  const turn = await thread.turnOf(await thread.review(target, { instructions: 'Mind the edges.' }));

  const first = await rig.model.next();
  expect(first.story).toEqual([expect.stringContaining('Mind the edges.')]);
  first.exec(/`(git (diff|show) \w+)`/.exec(first.story[0]!)![1]!).finish();
  const second = (await rig.model.next()).answer(JSON.stringify(REVIEW));

  expect(second.outputs[0]).toContain(diff);
  expect(await turn.result()).toMatchObject({ status: 'completed', review: REVIEW });
});

test('a review cannot write, whatever the thread may do', async () => {
  const { rig, thread } = await repository();
  await thread.review({ type: 'uncommitted' });

  const first = await rig.model.next();
  first
    .exec('echo x > direct')
    .exec('echo x > escalated', { sandbox_permissions: 'require_escalated' })
    .patch('*** Begin Patch\n*** Add File: patched\n+x\n*** End Patch')
    .call('spawn_agent', { task: 'Write' })
    .finish();

  expect((await rig.model.next()).outputs).toEqual(
    ['Read-only file system', 'Not run', 'unsupported call', 'unsupported call'].map((text) =>
      expect.stringContaining(text),
    ),
  );
  expect(toolNames(first)).not.toContain('apply_patch');
  expect(['direct', 'escalated', 'patched'].filter((file) => rig.read(file))).toEqual([]);
});

test('a review has its own prompt and history, takes no steer, and a followup waits for its findings', async () => {
  const { rig, thread } = await repository();
  await thread.send('The first task');
  (await rig.model.next()).answer('A');
  await endOf(thread);
  await thread.review({ type: 'uncommitted' });
  const reviewing = await rig.model.next();

  expect(await thread.steer('S')).toMatchObject({
    reason: 'not_steerable',
    message: expect.stringContaining('review'),
  });
  expect(await thread.followup('Fix them')).toMatchObject({ status: 'queued' });
  reviewing.answer(JSON.stringify(REVIEW));

  expect(reviewing.raw).toContain('You review a code change');
  expect(reviewing.raw).not.toContain('The first task');
  const findings = expect.stringContaining('[P1] Off by one\na.txt:2-3');
  expect((await rig.model.next()).story).toEqual(['U:The first task', 'A:A', findings, 'U:Fix them']);
});

test('a review runs none of the hooks of the turn loop, and SessionStart waits for the first regular turn', async () => {
  const { rig, thread } = await repository({
    hooks: { SessionStart: LISTENING, UserPromptSubmit: LISTENING, Stop: LISTENING },
  });
  rig.model.script((exchange) => exchange.answer(JSON.stringify(REVIEW)));
  await thread.review({ type: 'uncommitted' });
  await endOf(thread);
  expect(heard(rig)).toEqual([]);

  await thread.run('U');
  expect(heard(rig).map(({ hook_event_name }) => hook_event_name)).toEqual([
    'SessionStart',
    'UserPromptSubmit',
    'Stop',
  ]);
});

test('findings that do not fit the schema go back to the reviewer', async () => {
  const { rig, thread } = await repository();
  await thread.review({ type: 'uncommitted' });
  (await rig.model.next()).answer(JSON.stringify({ ...REVIEW, findings: [{ ...finding, priority: 7 }] }));
  const again = (await rig.model.next()).answer(JSON.stringify(REVIEW));
  await endOf(thread);

  expect(again.story.at(-1)).toContain('answer/findings/0/priority must be <= 3');
  expect(await eventsOf(thread, 'review.completed')).toMatchObject([REVIEW]);
});

test('a review of what git does not know names the cause, and starts nothing', async () => {
  const { rig, thread } = await repository({ worker: false });
  const outside = await rig.thread({ cwd: rig.home });

  await expect(outside.review({ type: 'uncommitted' })).rejects.toThrow('not in a git repository');
  await expect(thread.review({ type: 'base', branch: 'mian' })).rejects.toThrow('no commit or branch "mian"');
  await expect(thread.review({ type: 'commit', sha: '--all' })).rejects.toThrow('no commit or branch "--all"');
  expect(await eventsOf(thread)).toHaveLength(1);
});
