/** The inputs that are admitted and not yet in the transcript, in order. The shell and its lap each keep one. */
import type { InputRef } from '../protocol/input.ts';
import type { MailboxPhase } from '../protocol/lap.ts';

export class Inbox {
  private inputs: InputRef[];

  constructor(inputs: readonly InputRef[] = []) {
    this.inputs = [...inputs];
  }

  all(): InputRef[] {
    return [...this.inputs];
  }

  has(id: string): boolean {
    return this.inputs.some((input) => input.id === id);
  }

  /** Returns whether the input was new. */
  add(input: InputRef): boolean {
    return !this.has(input.id) && this.inputs.push(input) > 0;
  }

  remove(ids: readonly string[]): void {
    this.inputs = this.inputs.filter(({ id }) => !ids.includes(id));
  }

  /** What a step drains. Followups wait for turns of their own. */
  drainable(): InputRef[] {
    return this.inputs.filter(({ delivery }) => delivery !== 'followup');
  }

  /** Whether the turn has to go on. */
  hasPending(mailbox: MailboxPhase): boolean {
    return this.drainable().some(({ delivery }) => delivery !== 'mail' || mailbox === 'current');
  }

  /** Mail does not lengthen an answer that is already shown, unless the turn has to go on anyway. */
  phaseAfterFinalAnswer(): MailboxPhase {
    return this.inputs.some(({ delivery, triggering }) => delivery === 'steer' || triggering) ? 'current' : 'next';
  }
}
