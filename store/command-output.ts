/**
 * Where a command's output lies in a home. Each stream is a row of segment files, named for the offset at which they
 * begin: `stdout.0`, `stdout.67108864`. Of a very long output, the segments in the middle are gone.
 */
import { execFile } from 'node:child_process';
import { createReadStream, existsSync, readdirSync, statSync } from 'node:fs';
import { open, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { unescape } from 'node:querystring';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { UsageError } from '../protocol/errors.ts';

export type OutputStream = 'stdout' | 'stderr';

export interface Segment {
  path: string;
  start: number;
  end: number;
}

export function threadFolder(home: string, threadId: string): string {
  return join(home, 'commands', 'threads', fileName(threadId));
}

export async function threadsWithOutput(home: string): Promise<string[]> {
  const names = await readdir(threadFolder(home, '')).catch(unlessMissing);
  return names?.map((name) => unescape(name)) ?? [];
}

export function commandFolder(home: string, threadId: string, id: string): string {
  return join(threadFolder(home, threadId), `command-${fileName(id)}`);
}

function fileName(id: string): string {
  return encodeURIComponent(id).replace(/^\./, '%2E');
}

export function segmentPath(folder: string, stream: OutputStream, start: number): string {
  return join(folder, `${stream}.${start}`);
}

export function outputSegments(folder: string, stream: OutputStream): Segment[] {
  return readdirSync(folder)
    .filter((name) => name.startsWith(`${stream}.`))
    .flatMap((name) => {
      const path = join(folder, name);
      const start = Number(name.slice(stream.length + 1));
      const stats = statSync(path, { throwIfNoEntry: false });
      return stats ? [{ path, start, end: start + stats.size }] : [];
    })
    .sort((a, b) => a.start - b.start);
}

export function gapNote(bytes: number): string {
  return `\n…${bytes} bytes were not kept…\n`;
}

/** The bytes that a command has printed so far, with a note in place of any that were not kept. */
export function readCommandOutput(home: string, threadId: string, sessionId: number): Readable {
  const folder = commandFolder(home, threadId, String(sessionId));
  if (!existsSync(folder)) {
    throw new UsageError(
      `Thread ${threadId} has no output of session ${sessionId} in ${home}. Output stays on the host that ran the command, until the thread is pruned.`,
    );
  }
  return Readable.from(joinSegments(outputSegments(folder, 'stdout')), { objectMode: false });
}

async function* joinSegments(segments: Segment[]): AsyncGenerator<Buffer> {
  let offset = 0;
  for (const { path, start, end } of segments) {
    // A command that still runs may have dropped the segment since it was listed.
    const file = end > start && (await open(path).catch(unlessMissing));
    if (!file) continue;
    const bytes = createReadStream(path, { fd: file, end: end - start - 1 });
    try {
      if (start > offset) yield Buffer.from(gapNote(start - offset));
      yield* bytes;
    } finally {
      bytes.destroy();
    }
    offset = end;
  }
}

export function unlessMissing(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
}

/** Removes all that the thread's commands left in the home: output, exit statuses and the sandbox's /tmp. */
export function removeCommandOutput(home: string, threadId: string): Promise<void> {
  return removeFolder(threadFolder(home, threadId));
}

export async function removeFolder(folder: string): Promise<void> {
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true });
  // Some programs leave read-only folders, as Go does for its modules.
  await remove().catch(() => promisify(execFile)('chmod', ['-R', 'u+rwX', folder]).then(remove));
}
