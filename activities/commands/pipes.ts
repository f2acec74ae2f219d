/**
 * Real pipes. What Node calls a pipe is a socket, on which `echo >/dev/stderr` fails, and which stdout and stderr
 * cannot share. Node has no pipe(2), so these are FIFOs, made a batch at a time, opened and unlinked.
 */
import { execFileSync } from 'node:child_process';
import { constants, mkdtempSync, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';

export interface Pipe {
  read: number;
  write: number;
}

const BATCH = 32;
const spare: Pipe[] = [];

/** `parent` is a folder that no sandbox can see. */
export function takePipe(parent: string): Pipe {
  return spare.pop() ?? refill(parent);
}

function refill(parent: string): Pipe {
  const folder = mkdtempSync(join(parent, 'pipes-'));
  try {
    const paths = Array.from({ length: BATCH }, (_, index) => join(folder, String(index)));
    execFileSync('mkfifo', paths);
    for (const path of paths) {
      const read = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
      spare.push({ read, write: openSync(path, constants.O_WRONLY) });
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
  return takePipe(parent);
}
