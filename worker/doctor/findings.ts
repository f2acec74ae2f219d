import { messageOf } from '../../protocol/errors.ts';

export interface Finding {
  part: string;
  /** `warn`: jobs can run, but perhaps not as they are meant to. */
  status: 'ok' | 'warn' | 'fail';
  detail: string;
}

export type Verdict = Omit<Finding, 'part'>;

export const ok = (detail: string): Verdict => ({ status: 'ok', detail });
export const warn = (detail: string): Verdict => ({ status: 'warn', detail });
export const fail = (detail: string): Verdict => ({ status: 'fail', detail });

/** A check that throws has failed, and the others go on. */
export async function check(part: string, look: () => Verdict | Promise<Verdict>): Promise<Finding> {
  try {
    return { part, ...(await look()) };
  } catch (error) {
    return { part, ...fail(messageOf(error)) };
  }
}
