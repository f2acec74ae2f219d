import { maskSecrets } from '../../secrets.ts';
import type { HunkLine } from './parser.ts';

const CONTEXT = 3;

/** The unified diff of `script`, which holds every line of a file. A side that does not exist has no path. */
export function unifiedDiff(from: string | undefined, to: string | undefined, script: HunkLine[]): string {
  const parts = [`--- ${label('a', from)}\n+++ ${label('b', to)}\n`];
  let [passed, oldAt, newAt] = [0, 0, 0];
  for (const [start, end] of changedRanges(script)) {
    oldAt += start - passed;
    newAt += start - passed;
    const lines = script.slice(start, end);
    const oldCount = lines.filter(({ sign }) => sign !== '+').length;
    const newCount = lines.filter(({ sign }) => sign !== '-').length;
    parts.push(`@@ -${range(oldAt, oldCount)} +${range(newAt, newCount)} @@\n`);
    parts.push(lines.map(({ sign, text }) => `${sign}${text}\n`).join(''));
    [passed, oldAt, newAt] = [end, oldAt + oldCount, newAt + newCount];
  }
  return parts.join('');
}

/** Masks before it cuts, so that a cut cannot leave half a secret. */
export function cutDiff(diff: string, limit: number, secrets: readonly string[]): string {
  const masked = maskSecrets(diff, secrets);
  if (masked.length <= limit) return masked;
  const kept = masked.slice(0, masked.lastIndexOf('\n', limit - 1) + 1);
  return `${kept}\\ Diff cut: ${masked.length - kept.length} more characters\n`;
}

function changedRanges(script: HunkLine[]): [number, number][] {
  const ranges: [number, number][] = [];
  script.forEach(({ sign }, index) => {
    if (sign === ' ') return;
    const last = ranges.at(-1);
    const end = index + 1 + CONTEXT;
    if (last && index - CONTEXT <= last[1]) last[1] = end;
    else ranges.push([Math.max(0, index - CONTEXT), end]);
  });
  return ranges;
}

function label(side: string, path: string | undefined): string {
  if (path === undefined) return '/dev/null';
  return path.startsWith('/') ? path : `${side}/${path}`;
}

function range(linesBefore: number, count: number): string {
  return `${count === 0 ? linesBefore : linesBefore + 1},${count}`;
}
