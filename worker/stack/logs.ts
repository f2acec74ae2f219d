/** Each process appends to its log by itself, not through a pipe, so that it can outlive the keeper. */
import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { closeSync, openSync, readSync, statSync, truncateSync, writeFileSync } from 'node:fs';

const MAX_LOG_BYTES = 8 * 1024 * 1024;

export function spawnLogged(
  program: string,
  args: string[],
  log: string,
  options: SpawnOptions,
  stdin: 'ignore' | 'pipe' = 'ignore',
): ChildProcess {
  const output = openSync(log, 'a', 0o600);
  try {
    return spawn(program, args, { ...options, stdio: [stdin, output, output] });
  } finally {
    closeSync(output);
  }
}

/** Returns a function that reads what the log has gained since this call. */
export function followLog(log: string): () => string {
  let start = sizeOf(log);
  return () => {
    if (sizeOf(log) < start) start = 0;
    return readFrom(log, start).toString();
  };
}

/** Moves the end of a full log to `.1`, in place of the one before. */
export function rotateLog(log: string): void {
  if (sizeOf(log) <= MAX_LOG_BYTES) return;
  const end = readFrom(log, 0);
  truncateSync(log);
  writeFileSync(`${log}.1`, end, { mode: 0o600 });
}

export function lastLine(text: string): string {
  return text.trim().split('\n').at(-1)!;
}

function sizeOf(log: string): number {
  return statSync(log, { throwIfNoEntry: false })?.size ?? 0;
}

/** At most the last MAX_LOG_BYTES. */
function readFrom(log: string, start: number): Buffer {
  const size = sizeOf(log);
  if (size <= start) return Buffer.alloc(0);
  const bytes = Buffer.alloc(Math.min(size - start, MAX_LOG_BYTES));
  const file = openSync(log, 'r');
  try {
    return bytes.subarray(0, readSync(file, bytes, { position: size - bytes.length }));
  } finally {
    closeSync(file);
  }
}
