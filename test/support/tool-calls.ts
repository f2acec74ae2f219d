import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A folder that holds `files` and goes when the test ends. */
export function folderWith(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'longhaul-tool-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

let calls = 0;

/** The context of one call. `images` holds what the call saved. */
export function callContext({ sandbox = {}, maxSandboxMode = 'danger-full-access', ...overrides } = {}) {
  const images = new Map();
  return {
    threadId: 'thread',
    turnId: 'turn',
    callKey: `turn:1:${++calls}`,
    callNumber: calls,
    cwd: tmpdir(),
    settings: {
      sandbox: { mode: 'workspace-write', networkAccess: false, writableRoots: [], hiddenPaths: [], ...sandbox },
      maxSandboxMode,
    },
    approved: false,
    interrupted: new AbortController().signal,
    detached: new AbortController().signal,
    images,
    async saveImage(bytes, mediaType) {
      const blob = createHash('sha256').update(bytes).digest('hex');
      images.set(blob, bytes);
      return { blob, media_type: mediaType };
    },
    ...overrides,
  };
}

export async function callTool(tool, args, context = callContext()) {
  return tool.run(tool.parse(JSON.stringify(args), false), context);
}
