/** Reads bounded parts of a command's output as text. Offsets count bytes, and every cut falls between code points. */
import { closeSync, openSync, readSync } from 'node:fs';
import { estimateTokens, headAndTail } from '../../protocol/text.ts';
import { gapNote, type OutputStream, outputSegments, type Segment, unlessMissing } from '../../store/command-output.ts';

export interface Output {
  /** Where the output ends for now. */
  size: number;
  /** The text from `from`, for at most about `bytes`, and the offset at which to go on. */
  range(from: number, bytes: number): { text: string; next: number };
  /** All from `from`, or else its head and tail, within about `maxChars`. */
  excerpt(from: number, maxChars: number): { text: string; cut: boolean };
}

const MAX_CHARACTER_BYTES = 4;
/** A UTF-16 unit takes at most this many bytes of UTF-8. */
const MAX_UNIT_BYTES = 3;

export function openOutput(folder: string, stream: OutputStream, running: boolean): Output {
  const segments = outputSegments(folder, stream);
  const written = segments.at(-1)?.end ?? 0;

  /** `offset`, or the start of the character that it would split. */
  function boundary(offset: number): number {
    const before = Buffer.concat(parts(segments, offset - MAX_CHARACTER_BYTES + 1, offset).map((part) => part.bytes));
    const lead = before.findLastIndex((byte) => byte < 0x80 || byte >= 0xc0);
    const byte = before[lead] ?? 0;
    const needed = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 0;
    return before.length - lead < needed ? offset - (before.length - lead) : offset;
  }

  function text(from: number, to: number): string {
    const pieces: Buffer[] = [];
    let offset = from;
    for (const { start, bytes } of parts(segments, from, to)) {
      if (start > offset) pieces.push(Buffer.from(gapNote(start - offset)));
      pieces.push(bytes);
      offset = start + bytes.length;
    }
    if (offset < to) pieces.push(Buffer.from(gapNote(to - offset)));
    // PostgreSQL and some providers refuse a NUL.
    return Buffer.concat(pieces).toString().replaceAll('\0', '␀');
  }

  const size = running ? boundary(written) : written;
  return {
    size,
    range(from, bytes) {
      const kept = Math.max(from, segments.find((segment) => segment.end > from)?.start ?? from);
      const end = kept + Math.max(bytes, MAX_CHARACTER_BYTES);
      const next = end < size ? boundary(end) : size;
      return { text: text(boundary(from), next), next };
    },
    excerpt(from, maxChars) {
      if (size - from <= maxChars * MAX_UNIT_BYTES) {
        const whole = text(from, size);
        return { text: headAndTail(whole, maxChars), cut: whole.length > maxChars };
      }
      const half = Math.floor(maxChars / 2);
      const [headEnd, tailStart] = [boundary(from + half), boundary(size - half)];
      const note = `…${estimateTokens(tailStart - headEnd)} tokens truncated…`;
      return { text: text(from, headEnd) + note + text(tailStart, size), cut: true };
    },
  };
}

/** What the segments still hold of the bytes from `from` to `to`. */
function parts(segments: Segment[], from: number, to: number): { start: number; bytes: Buffer }[] {
  return segments.flatMap((segment) => {
    const start = Math.max(from, segment.start);
    const length = Math.min(to, segment.end) - start;
    const bytes = length > 0 && readAt(segment.path, start - segment.start, length);
    return bytes ? [{ start, bytes }] : [];
  });
}

function readAt(path: string, position: number, length: number): Buffer | undefined {
  let file: number | undefined;
  try {
    file = openSync(path, 'r');
    const bytes = Buffer.alloc(length);
    return bytes.subarray(0, readSync(file, bytes, 0, length, position));
  } catch (error) {
    return unlessMissing(error);
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
