/** What the keeper and those who start or stop it agree on. */
import { join } from 'node:path';
import type { Env } from '../../store/home.ts';
import type { StackRecord } from '../../store/stack-record.ts';

export const PARTS = ['keeper', 'server', 'worker'] as const;
export type Part = (typeof PARTS)[number];

/** How long each part has between SIGTERM and SIGKILL. The keeper's time covers the ends of the other two. */
export const GRACE_MS: Record<Part, number> = { worker: 30_000, server: 5000, keeper: 40_000 };

/** The exit code of a keeper that found the lock taken. */
export const LOCK_TAKEN = 75;

/** Goes to the keeper on its stdin, so that no secret stands in its arguments or its environment. */
export interface Launch {
  temporal: string;
  workerProgram: string;
  workerEnv: Env;
  serves: StackRecord['serves'];
}

export function stackPath(home: string, file = ''): string {
  return join(home, 'stack', file);
}

export function logPath(home: string, part: Part): string {
  return stackPath(home, `${part}.log`);
}
