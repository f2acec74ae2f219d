import type { Readable, Writable } from 'node:stream';
import { type Channel, MAX_FRAME_BYTES, RpcError } from './rpc.ts';

/** One message a line. */
export function lineChannel(input: Readable, output: Writable): Channel {
  return {
    frames: linesOf(input),
    write: (frame) => new Promise((resolve) => output.write(`${frame}\n`, () => resolve())),
  };
}

/** A line is refused as soon as it passes the limit, and the rest of it is dropped as it arrives. */
async function* linesOf(input: AsyncIterable<Buffer>): AsyncGenerator<string | RpcError> {
  let pieces: Buffer[] = [];
  let size = 0;
  function* endLine(): Generator<string> {
    const line = size > MAX_FRAME_BYTES ? '' : Buffer.concat(pieces).toString().trim();
    [pieces, size] = [[], 0];
    if (line) yield line;
  }
  for await (const chunk of input) {
    for (let start = 0; start < chunk.length;) {
      const newline = chunk.indexOf('\n', start);
      const end = newline < 0 ? chunk.length : newline;
      if (size <= MAX_FRAME_BYTES) {
        pieces.push(chunk.subarray(start, end));
        size += end - start;
        if (size > MAX_FRAME_BYTES) yield new RpcError(`The message is larger than ${MAX_FRAME_BYTES / 2 ** 20} MiB`);
      }
      if (newline >= 0) yield* endLine();
      start = end + 1;
    }
  }
  yield* endLine();
}
