import { execFileSync } from 'node:child_process';
import { symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { viewImageTool } from '../../activities/tools/view-image.ts';
import { callContext, callTool, folderWith, PNG } from '../support/tool-calls.ts';

test('an image is known by its bytes, and travels by reference', async () => {
  const context = callContext({ cwd: folderWith({ 'plot.jpg': PNG }), sandbox: { mode: 'read-only' } });
  const { images } = await callTool(viewImageTool, { path: 'plot.jpg' }, context);
  expect(images).toEqual([{ blob: expect.any(String), media_type: 'image/png' }]);
  expect(context.images.get(images[0].blob)).toEqual(PNG);
});

test.each([
  ['notes.png', 'it is not a PNG, JPEG, GIF or WebP image'],
  ['missing.png', 'no such file or directory'],
  ['folder', 'it is a folder'],
  ['pipe', 'it is a FIFO, not a regular file'],
  ['huge.png', 'it has 20000000 bytes, and the limit is 10 MiB'],
])('%s is refused with its cause', async (path, cause) => {
  const cwd = folderWith({ 'notes.png': 'text', 'folder/a': '', 'huge.png': PNG });
  truncateSync(join(cwd, 'huge.png'), 20e6);
  execFileSync('mkfifo', [join(cwd, 'pipe')]);
  await expect(callTool(viewImageTool, { path }, callContext({ cwd }))).rejects.toThrow(
    `Cannot view ${path}: ${cause}.`,
  );
});

test.each(['home/key.png', 'link.png'])('the hidden home cannot be viewed as %s', async (path) => {
  const cwd = folderWith({ 'home/key.png': PNG });
  symlinkSync('home/key.png', join(cwd, 'link.png'));
  const context = callContext({ cwd, sandbox: { hiddenPaths: [join(cwd, 'home')] } });
  expect(await callTool(viewImageTool, { path }, context)).toEqual({
    status: 'denied',
    output: `Cannot view ${path}: the sandbox hides it.`,
  });
});
