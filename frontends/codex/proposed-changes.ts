import type { FileChange } from '../../protocol/tool-detail.ts';

const KINDS = { Add: 'add', Delete: 'delete', Update: 'update' } as const;

/** What a well-formed patch would change, read from its text alone. It names no lines, so they are counted from 1. */
export function proposedChanges(patch: string): FileChange[] {
  const files: (Omit<FileChange, 'diff'> & { hunks: string[][] })[] = [];
  for (const line of patch.trim().split(/\r\n|\r|\n/)) {
    const [, kind, path = ''] = /^\s*\*\*\* (Add|Delete|Update) File:(.*)/.exec(line) ?? [];
    const file = files.at(-1);
    if (kind) files.push({ path: path.trim(), kind: KINDS[kind as keyof typeof KINDS], hunks: [[]] });
    else if (file && /^\s*\*\*\* Move to:/.test(line)) file.moved_to = line.slice(line.indexOf(':') + 1).trim();
    else if (line.startsWith('@@')) file?.hunks.push([]);
    else if (/^([ +-]|$)/.test(line)) file?.hunks.at(-1)?.push(line || ' ');
  }
  return files.map(({ hunks, ...file }) => ({ ...file, diff: diffOf(hunks.filter((lines) => lines.length > 0)) }));
}

function diffOf(hunks: string[][]): string {
  let [diff, oldAt, newAt] = ['', 1, 1];
  for (const lines of hunks) {
    const oldCount = lines.filter((line) => !line.startsWith('+')).length;
    const newCount = lines.filter((line) => !line.startsWith('-')).length;
    diff += `@@ -${oldAt},${oldCount} +${newAt},${newCount} @@\n${lines.join('\n')}\n`;
    [oldAt, newAt] = [oldAt + oldCount, newAt + newCount];
  }
  return diff;
}
