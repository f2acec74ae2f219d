/** What a person can do about a job that waits. */
import type { Approval, Parking } from '../../protocol/events.ts';

export const NO_WORKER =
  'No worker is polling, so the job waits. Start one with `longhaul worker`, or the embedded stack with `longhaul up`.';

const REMEDIES: Record<Parking['cause'], string> = {
  quota: 'Add credit, or set another key',
  credentials: 'Set a key that works',
  outage: 'Wait for the provider',
  settings: 'Mend the settings',
  approval: 'Answer it',
};

export function parkingAdvice(threadId: string, { cause, retry_at }: Parking): string {
  const time = retry_at && new Date(retry_at).toLocaleString('sv'); // Swedish dates read as ISO's, in local time.
  const retry = time ? ` It also tries again by itself at ${time}.` : '';
  return `${REMEDIES[cause]}, then run \`longhaul resume ${threadId}\`.${retry}`;
}

export function approvalAdvice(threadId: string, { approval_id, kind }: Approval): string[] {
  const request = `${threadId} --request ${approval_id}`;
  return [`longhaul approve ${request}${kind === 'question' ? " 'ANSWER'" : ''}`, `longhaul deny ${request}`];
}
