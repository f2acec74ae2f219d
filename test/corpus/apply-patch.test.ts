import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { applyPatchTool } from '../../activities/tools/apply-patch/tool.ts';
import { CORPUS } from '../support/corpus.ts';
import { callContext, callTool, contentsOf, folderWith } from '../support/tool-calls.ts';

const scenarios = join(CORPUS, 'apply-patch', 'scenarios');
const files = (folder) => Object.entries(contentsOf(folder)).filter(([, content]) => content !== '/');

test.each(readdirSync(scenarios))('%s', async (name) => {
  const at = (part) => join(scenarios, name, part);
  const cwd = folderWith();
  if (existsSync(at('input'))) cpSync(at('input'), cwd, { recursive: true });
  const before = contentsOf(cwd);

  const input = readFileSync(at('patch.txt'), 'utf8');
  const result = callTool(applyPatchTool({ home: folderWith() }), { input }, callContext({ cwd }));

  // A failed patch changes nothing here, even where the scenario expects its first half to stay.
  if (/rejects|requires|fail/.test(name)) {
    await expect(result).rejects.toThrow(/^apply_patch verification failed: /);
    expect(contentsOf(cwd)).toEqual(before);
  } else {
    expect((await result).output).toMatch(/^Exit code: 0\n/);
    expect(files(cwd)).toEqual(files(at('expected')));
  }
});
