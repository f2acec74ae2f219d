import { fileURLToPath } from 'node:url';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import * as workflows from '../../workflows/index.ts';
import { readFixture, releases } from '../support/releases.ts';

Runtime.install({ logger: new DefaultLogger('ERROR') });
const workflowBundle = { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) };

async function replay(histories: any[]) {
  const failures: string[] = [];
  for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle }, histories)) {
    if (error) failures.push(`${workflowId}: ${error.message}`);
  }
  return failures;
}

const historiesOf = (version: string) => readFixture(version, 'histories.json').toString();

test.for(releases())('the histories that release %s wrote still replay', async (version) => {
  const histories = JSON.parse(historiesOf(version));

  expect(histories.length).toBeGreaterThan(20);
  expect(await replay(histories)).toEqual([]);
});

test('a history whose workflow did something else fails to replay', async () => {
  const changed = JSON.parse(historiesOf(releases()[0]).replaceAll('"name":"runTool"', '"name":"runOther"'));

  const failures = await replay(changed.filter(({ workflowId }) => workflowId === 'steered/turn-1/lap-1'));

  expect(failures).toEqual([expect.stringMatching(/nondeterminism/i)]);
});

test('every workflow has a recorded history', () => {
  const recorded = releases().map(historiesOf).join();

  expect(Object.keys(workflows).filter((name) => !recorded.includes(`"workflowType":{"name":"${name}"}`))).toEqual([]);
});
