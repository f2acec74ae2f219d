import { expect, test } from 'vitest';
import { standingAt } from '../../frontends/trace/page/answers.ts';
import { tell } from '../../frontends/trace/tell/tell.ts';
import { BEGAN, logOf, OPENING, stepOf } from '../support/trace.ts';

const storyOf = (entries: any[]) => tell('job', logOf([...OPENING, ...entries]), { now: BEGAN });

/** One call, from the model's arguments to its result. */
function callOf(step: number, text: string, result: object) {
  const call = { step, index: 0, name: 'tool', summary: 'tool' };
  return [
    { type: 'step.started', step, reasons: [] },
    { type: 'item.completed', ...call, item: { type: 'call', name: 'tool', arguments: text } },
    { type: 'tool.completed', ...call, status: 'completed', output: '', ...result },
  ];
}

test.for([
  ['blocked', 'A stop hook objects'],
  ['completed', 'No'],
  ['stopped', 'No'],
  ['failed', 'No'],
])('after a stop hook has %s, the turn answers "%s"', async ([status, answer]) => {
  const hook = { run: 'run', event: 'Stop', hook_id: 'hook' };
  const story = await storyOf([
    ...stepOf(1),
    { type: 'hook.started', ...hook, command: 'check' },
    { type: 'hook.completed', ...hook, status, duration_ms: 1 },
  ]);

  expect(standingAt(story, story.moments.at(-1)!).answers.turn).toBe(answer);
});

test.for([
  ['Process exited with code 0\nOutput:\nprinted', 'printed'],
  ['A hook withheld this.', 'A hook withheld this.'],
])("a command's output is what the model saw of it: %j", async ([output, shown]) => {
  const detail = { kind: 'command', command: 'make', exit_code: 0, output: 'printed' };

  const { spans } = await storyOf(callOf(1, '{}', { output, detail }));

  expect(spans.at(-1)!.excerpts!.map(({ text }) => text)).toEqual(['make', shown]);
});

test('arguments that a diff has replaced take none of the room for texts', async () => {
  const diff = 'x'.repeat(40_000);
  const detail = { kind: 'patch', changes: [{ path: 'a', diff }] };

  const { spans } = await storyOf(Array.from({ length: 50 }, (_, at) => callOf(at + 1, diff, { detail })).flat());

  expect(spans.at(-1)!.excerpts![0]!.text).toHaveLength(diff.length);
});
