/** What the embedded stack writes in the home, so that clients and workers find it. */
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** A pid alone may since have passed to another process. With the time of its start it names one for good. */
interface ProcessId {
  pid: number;
  started: string;
}

export interface StackRecord {
  address: string;
  uiUrl: string;
  /** The server has its namespace, and takes requests. */
  ready: boolean;
  /** The task queue of the worker, and a digest of its store's URL. */
  serves: { taskQueue: string; store: string };
  keeper: ProcessId;
  server?: ProcessId;
  worker?: ProcessId;
}

export function stackRecordPath(home: string): string {
  return join(home, 'stack', 'stack.json');
}

/** A record that cannot be read counts as none: the keeper writes it again. */
export function readStackRecord(home: string): StackRecord | undefined {
  try {
    return JSON.parse(readFileSync(stackRecordPath(home), 'utf8')) as StackRecord;
  } catch {
    return undefined;
  }
}

/** Only for the keeper, which holds the stack's lock. */
export function writeStackRecord(home: string, record: StackRecord): void {
  const path = stackRecordPath(home);
  writeFileSync(`${path}.draft`, `${JSON.stringify(record, null, 2)}\n`, { mode: 0o600 });
  renameSync(`${path}.draft`, path);
}
