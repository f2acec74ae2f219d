/** What the embedded stack writes in the home, so that clients and workers find it. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export interface StackRecord {
  address: string;
  uiUrl: string;
}

export function readStackRecord(home: string): StackRecord | undefined {
  const file = join(home, 'stack', 'stack.json');
  return existsSync(file) ? (JSON.parse(readFileSync(file, 'utf8')) as StackRecord) : undefined;
}
