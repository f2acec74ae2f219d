import { UsageError } from './errors.ts';
import { preview } from './text.ts';

export const INPUT_ID = /^[^\p{Cc}\p{Cs}]{1,200}$/u;

export function checkThreadId(id: string): string {
  // Ids name folders, so one made of dots alone would name the wrong one.
  if (/^[\w.-]{1,200}$/.test(id) && !/^\.+$/.test(id)) return id;
  throw new UsageError(`"${preview(id)}" is not a thread id: use up to 200 letters, digits, ".", "_" and "-".`);
}

/** Where the work on a host's files runs. Work that is tied to no host stays on the shared queue. */
export function hostQueue(taskQueue: string, host: string | undefined): string {
  return host === undefined ? taskQueue : `${taskQueue}@${host}`;
}

/** The key of the event that starts a turn, ends it, or holds its findings. */
export function turnKey(turnId: string, part: 'start' | 'end' | 'review'): string {
  return `${turnId}/${part}`;
}

/** Our own name for a call. A provider's ids may be missing or reused. */
export function callKey(turnId: string, step: number, index: number): string {
  return `${turnId}/step-${step}/call-${index}`;
}

/** The key of the event that starts or ends a person's command. */
export function userShellKey(shellId: string, edge: 'start' | 'end'): string {
  return `shell/${shellId}/${edge}`;
}

/** How the input id of a parent's mail to its subagent begins. */
export const PARENT_MAIL = 'mail/parent/';

/** The key of the event that admitted an input. There is at most one, which is what deduplicates inputs. */
export function admissionKey(inputId: string): string {
  return `admitted/${inputId}`;
}

/** Tells a thread from a pruned one that had its id, in names that outlive the store's record of it. */
export function incarnation(createdAt: string): string {
  return Date.parse(createdAt).toString(36);
}
