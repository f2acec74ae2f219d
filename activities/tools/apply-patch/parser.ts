import { preview } from '../../../protocol/text.ts';

export interface HunkLine {
  sign: ' ' | '-' | '+';
  text: string;
}

export interface Hunk {
  /** Lines to find first, each after the one before. */
  anchors: string[];
  lines: HunkLine[];
  atEnd: boolean;
}

export type Operation =
  | { kind: 'add'; path: string; lines: string[] }
  | { kind: 'delete'; path: string }
  | { kind: 'update'; path: string; moveTo?: string; hunks: Hunk[] };

/** What a provider holds the model to. `parsePatch` takes all of this, and the usual slips besides. */
export const GRAMMAR = String.raw`start: "*** Begin Patch" NL operation+ "*** End Patch" NL?
operation: add | delete | update
add: "*** Add File: " TEXT NL ("+" TEXT? NL)*
delete: "*** Delete File: " TEXT NL
update: "*** Update File: " TEXT NL ("*** Move to: " TEXT NL)? (anchor | edit)+ ("*** End of File" NL)?
anchor: ("@@" | "@@ " TEXT) NL
edit: (" " | "-" | "+") TEXT? NL
TEXT: /[^\n]+/
NL: "\n"
`;

export const LINE_END = /\r\n|\r|\n/;
const HEADER = /^\*\*\* (Add|Delete|Update) File:(.*)$/s;
const HEREDOC = /^<<['"]?EOF['"]?\s(.*)\sEOF$/s;
const LINE_NUMBERS = /^-\d+(,\d+)? \+\d+(,\d+)? @@/;

interface Cursor {
  /** From the first line of the patch up to `*** End Patch`, which is left out. */
  lines: string[];
  at: number;
}

export function parsePatch(text: string): Operation[] {
  const lines = text.trim().replace(HEREDOC, '$1').trim().split(LINE_END);
  if (lines[0]?.trim() !== '*** Begin Patch') throw new Error("the first line of the patch must be '*** Begin Patch'");
  if (lines.pop()?.trim() !== '*** End Patch') throw new Error("the last line of the patch must be '*** End Patch'");

  const cursor = { lines, at: 1 };
  const operations: Operation[] = [];
  while (cursor.at < lines.length) {
    if (lines[cursor.at]?.trim()) operations.push(readOperation(cursor));
    else cursor.at++;
  }
  if (operations.length === 0) throw new Error('the patch is empty');
  return operations;
}

function readOperation(cursor: Cursor): Operation {
  const [, verb, rest = ''] = HEADER.exec(cursor.lines[cursor.at]?.trim() ?? '') ?? [];
  if (!verb) throw invalid(cursor, "expected '*** Add File: ', '*** Delete File: ' or '*** Update File: '");
  const path = readPath(cursor, rest);
  if (verb === 'Delete') return { kind: 'delete', path };
  if (verb === 'Add') return { kind: 'add', path, lines: readAddedLines(cursor) };

  const move = /^\*\*\* Move to:(.*)$/s.exec(cursor.lines[cursor.at]?.trim() ?? '')?.[1];
  const moveTo = move === undefined ? undefined : readPath(cursor, move);
  const hunks = readHunks(cursor);
  if (hunks.length === 0) throw new Error(`the update of ${path} has no hunk`);
  if (hunks.some(({ lines }) => lines.length === 0)) throw new Error(`the update of ${path} has an empty hunk`);
  return { kind: 'update', path, moveTo, hunks };
}

function readPath(cursor: Cursor, text: string): string {
  const path = text.trim();
  if (!path || path.length > 4096 || path.endsWith('/') || path.includes('\0')) {
    throw invalid(cursor, 'expected the path of a file');
  }
  cursor.at++;
  return path;
}

function readAddedLines(cursor: Cursor): string[] {
  const added: string[] = [];
  for (let line; (line = cursor.lines[cursor.at])?.startsWith('+'); cursor.at++) added.push(line.slice(1));
  while (cursor.lines[cursor.at]?.trim() === '') cursor.at++;
  if (cursor.lines[cursor.at]?.trim().startsWith('***') === false) {
    throw invalid(cursor, "every line of an added file, even a blank one, must start with '+'");
  }
  return added;
}

/** Within a hunk, a line that starts with a space is context even if it reads like a marker: files quote patches. */
function readHunks(cursor: Cursor): Hunk[] {
  const hunks: Hunk[] = [];
  const begin = (): Hunk => {
    const hunk = { anchors: [], lines: [], atEnd: false };
    hunks.push(hunk);
    return hunk;
  };
  for (let line; (line = cursor.lines[cursor.at]) !== undefined; cursor.at++) {
    const open = hunks.at(-1)?.atEnd ? undefined : hunks.at(-1);
    const marker = open ? line.trimEnd() : line.trim();
    const sign = line[0] ?? ' ';
    if (HEADER.test(marker)) break;
    if (marker.startsWith('@@')) {
      const anchor = marker.slice(2).replace(/^ /, '');
      const hunk = open?.lines.length === 0 ? open : begin();
      if (anchor && !LINE_NUMBERS.test(anchor)) hunk.anchors.push(anchor);
    } else if (open && marker === '*** End of File') {
      open.atEnd = true;
    } else if (sign === ' ' || sign === '-' || sign === '+') {
      if (open || marker) (open ?? begin()).lines.push({ sign, text: line.slice(1) });
    } else {
      throw invalid(cursor, "every line of a hunk must start with ' ', '-' or '+'");
    }
  }
  return hunks;
}

function invalid({ lines, at }: Cursor, expectation: string): Error {
  return new Error(`invalid patch at line ${at + 1} ('${preview(lines[at] ?? '')}'): ${expectation}`);
}
