/** Whatever asks something of the shell. Handlers only queue it; the shell serves one request at a time, in order. */
import { allHandlersFinished, ApplicationFailure, CancellationScope, setHandler, uuid4 } from '@temporalio/workflow';
import type { Ending } from '../protocol/events.ts';
import type { Answer } from '../protocol/input.ts';
import type { Payload } from '../protocol/lap.ts';
import { approveSignal, denySignal, interruptSignal, resumeSignal, ROLLING_OVER } from '../protocol/signals.ts';
import { steerSignal, submitUpdate } from '../protocol/signals.ts';
import { Unreadable } from './payload-converter.ts';

/** Temporal takes 2 MB in a payload, and the shell has to pass this one on. */
const MAX_PAYLOAD_BYTES = 1_500_000;

type Ask =
  | { kind: 'input'; reply?: (answer: Answer) => void }
  | { kind: 'halt'; ending: Ending }
  | { kind: 'decision'; approved: boolean }
  | { kind: 'resume' };

export type Request = Ask & { key: string; payload: Payload };

export class Requests {
  /** Someone cancelled the workflow. */
  cancelled = false;
  private readonly queue: Request[] = [];
  private rollingOver = false;

  /** Call it outside any scope that is shielded from cancellation. */
  constructor() {
    const submit = (payload: unknown) => new Promise<Answer>((reply) => this.push({ kind: 'input', reply }, payload));
    setHandler(submitUpdate, submit, {
      validator: (_payload: unknown) => {
        if (this.rollingOver) throw ApplicationFailure.retryable('The shell is continuing as new.', ROLLING_OVER);
      },
    });
    setHandler(steerSignal, (payload) => this.push({ kind: 'input' }, payload));
    setHandler(interruptSignal, (payload) => this.push({ kind: 'halt', ending: { status: 'interrupted' } }, payload));
    setHandler(approveSignal, (payload) => this.push({ kind: 'decision', approved: true }, payload));
    setHandler(denySignal, (payload) => this.push({ kind: 'decision', approved: false }, payload));
    setHandler(resumeSignal, () => this.push({ kind: 'resume' }));
    CancellationScope.current().cancelRequested.catch(() => {
      this.cancelled = true;
      this.push({ kind: 'halt', ending: { status: 'interrupted', reason: 'its workflow was cancelled' } });
    });
  }

  get waiting(): number {
    return this.queue.length;
  }

  /** Nothing waits, and every answer has left. Only then may the run end. */
  get settled(): boolean {
    return this.queue.length === 0 && allHandlersFinished();
  }

  push(ask: Ask, value?: unknown): void {
    this.queue.push({ ...ask, key: uuid4(), payload: carry(value) });
  }

  next(): Request | undefined {
    return this.queue.shift();
  }

  /** So that the queue runs dry, however busy the thread is. Clients send again. */
  turnUpdatesAway(): void {
    this.rollingOver = true;
  }
}

function carry(value: unknown): Payload {
  if (value instanceof Unreadable) return { fault: 'the payload is not JSON' };
  try {
    const size = new TextEncoder().encode(JSON.stringify(value) ?? '').length;
    return size > MAX_PAYLOAD_BYTES ? { fault: `the payload is larger than ${MAX_PAYLOAD_BYTES} bytes` } : { value };
  } catch {
    return { fault: 'the payload is nested too deeply' };
  }
}
