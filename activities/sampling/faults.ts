/** Carries out the classifier's remedy for a failed request, a sample's or a summary's. */
import { ApplicationFailure } from '@temporalio/common';
import { UsageError } from '../../protocol/errors.ts';
import type { Parking } from '../../protocol/events.ts';
import type { Item } from '../../protocol/items.ts';
import type { Ended, Obstacle, Parked } from '../../protocol/lap.ts';
import { preview } from '../../protocol/text.ts';
import type { OpenTurn } from '../../protocol/thread-state.ts';
import type { Transaction } from '../../store/log.ts';
import { ended, halted, type Job } from '../job.ts';
import { notifyOfParking } from '../notify/notices.ts';
import { maskSecrets } from '../secrets.ts';
import { classify, hasEncryptedReasoning } from './classify.ts';
import type { Fault } from './model.ts';

const MAX_PARK_MS = 3600_000;
const SETTINGS_PARK_MS = 60_000;

/** Throws if the request is to be retried. Temporal then waits out the delay, with no worker slot held. */
export async function remedy(job: Job, epoch: number, fault: Fault, items: readonly Item[]): Promise<Obstacle> {
  const { provider, limits, secrets } = job.settings;
  const message = describeFault(job, fault);
  const { counts } = job.turn;
  const chosen = classify(
    { ...fault, message: maskSecrets(fault.message, secrets) },
    {
      ...{ retries: counts.retries, maxRetries: provider.maxRetries, retryDelayMs: limits.retryDelayMs },
      firstRequest: !job.state.answered && counts.parks === 0,
      hasEncryptedReasoning: items.some(hasEncryptedReasoning),
      jitter: Math.random(),
    },
  );
  switch (chosen.kind) {
    case 'compact':
      return { kind: 'context_full' };
    case 'fail':
      return ended('failed', message);
    case 'park':
      return park(job, chosen.cause, message, chosen.delayMs ?? backoff(limits.parkDelayMs, counts.parks));
    case 'retry': {
      const retry = {
        attempt: counts.retries + 1,
        delay_ms: chosen.delayMs,
        message,
        without_reasoning: chosen.withoutEncryptedReasoning,
      };
      await fenced(job, epoch, (tx) => tx.append(`retry/${epoch}`, { type: 'sample.retrying', ...retry }));
      throw ApplicationFailure.create({ message, type: 'ProviderFault', nextRetryDelay: Math.max(chosen.delayMs, 1) });
    }
  }
}

/** Settings that cannot serve a thread fail its first request. Later they park the job, since an edit may mend them. */
export async function orParkOnSettings<T>(job: Job, work: () => Promise<T>): Promise<T | Parked | Ended> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    if (!job.state.answered && !job.turn.step) return ended('failed', error.message);
    return park(job, 'settings', error.message, backoff(SETTINGS_PARK_MS, job.turn.counts.parks));
  }
}

/** As `orParkOnSettings`, for work that has no write of its own in which to end the parking. */
export function withSoundSettings<T>(job: Job, work: () => Promise<T>): Promise<T | Parked | Ended> {
  return orParkOnSettings(job, async () => {
    if (job.turn.parked && job.settings) await job.transact(unpark);
    return work();
  });
}

export function describeFault({ settings }: Job, { status, message }: Fault): string {
  return preview(
    maskSecrets(`${settings.provider.name}${status ? ` answered ${status}` : ''}: ${message}`, settings.secrets),
    1000,
  );
}

/** A write by an attempt that a later one has replaced is refused. */
export function fenced<T>(job: Job, epoch: number, work: (tx: Transaction, turn: OpenTurn) => T): Promise<T> {
  return job.transact((tx, turn) => {
    if (turn.epoch !== epoch) throw ApplicationFailure.retryable('A later attempt has taken over.', 'StaleEpoch');
    return work(tx, turn);
  });
}

export function unpark(tx: Transaction, turn: OpenTurn): void {
  if (turn.parked) tx.append(`resumed/${tx.state.seq}`, { type: 'turn.resumed' });
}

async function park(job: Job, cause: Parking['cause'], reason: string, delay_ms: number): Promise<Parked | Ended> {
  if (job.interrupted.aborted) return halted(job);
  if (job.turn.options.never_park) return ended('failed', reason);
  const retry_at = new Date(Date.now() + delay_ms).toISOString();
  const event = await job.transact((tx) =>
    tx.append(`parked/${tx.state.seq}`, { type: 'turn.parked', cause, reason, retry_at }),
  );
  await notifyOfParking(job, event);
  return { kind: 'parked', reason: preview(`${cause}: ${reason}`, 200), delay_ms };
}

function backoff(firstMs: number, parks: number): number {
  return Math.round(
    Math.min(firstMs * 2 ** Math.min(parks, 20), Math.max(firstMs, MAX_PARK_MS)) * (1 + Math.random() / 5),
  );
}
