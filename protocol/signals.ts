/** What a thread's workflow answers to. People send these from the Temporal UI and CLI, so the names are fixed. */
import type { QueryDefinition, SignalDefinition, UpdateDefinition } from '@temporalio/common';
import type { Answer, InputRef } from './input.ts';
import type { Phase } from './thread-state.ts';

export const SHELL_WORKFLOW = 'taskShell';

/** The payload of `approve` and `deny`. */
export interface Decision {
  /** May be left out while only one request waits. */
  approval_id?: string;
  /** The answer to a question, or the reason for a denial. */
  text?: string;
}

export interface ShellStatus {
  phase: Phase;
  turn_id?: string;
  step?: number;
  /** Why the turn is parked. */
  reason?: string;
  pending: InputRef[];
  tokens: number;
}

// Written out, because the SDK's `defineSignal` would load the workflow runtime into every client.
const signal = (name: string) => ({ type: 'signal', name }) as SignalDefinition<[unknown?]>;

/** A `Submission`, or the text as a bare string. */
export const steerSignal = signal('steer');
/** Nothing, or `{ turn_id }` to interrupt that turn alone. */
export const interruptSignal = signal('interrupt');
export const resumeSignal = signal('resume');
export const approveSignal = signal('approve');
export const denySignal = signal('deny');
export const submitUpdate = { type: 'update', name: 'submit' } as UpdateDefinition<Answer, [unknown]>;
export const statusQuery = { type: 'query', name: 'status' } as QueryDefinition<ShellStatus>;

/** The failure type of an update that the shell turned away while it continued as new. Send it again. */
export const ROLLING_OVER = 'RollingOver';

export const USER_SHELL_WORKFLOW = 'userShell';

export interface UserCommand {
  thread_id: string;
  shell_id: string;
  command: string;
}
