import { expect, test } from 'vitest';
import { cli } from '../support/cli.ts';
import { startRig } from '../support/rig.ts';

test('run puts progress on stderr and only the final answer on stdout', async () => {
  const rig = await startRig();
  const running = cli(rig, ['run', 'Greet the world']);
  (await rig.model.next()).exec('echo hello').finish();
  (await rig.model.next()).answer('Greeted.');

  const { code, stdout, stderr } = await running;
  expect({ code, stdout }).toEqual({ code: 0, stdout: 'Greeted.\n' });
  expect(stderr).toContain('echo hello');
});
