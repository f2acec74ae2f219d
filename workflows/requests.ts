/** Whatever asks something of the shell. Handlers only queue it; the shell serves one request at a time, in order. */
import { allHandlersFinished, ApplicationFailure, CancellationScope, defineSignal } from '@temporalio/workflow';
import { setDefaultSignalHandler, setHandler, uuid4 } from '@temporalio/workflow';
import type { Ending } from '../protocol/events.ts';
import type { Answer } from '../protocol/input.ts';
import { type Payload, type Progress, progressSignal } from '../protocol/lap.ts';
import { approveSignal, denySignal, interruptSignal, resumeSignal, ROLLING_OVER } from '../protocol/signals.ts';
import { steerSignal, submitUpdate } from '../protocol/signals.ts';
import { isProgress } from './own-signals.ts';
import { Unreadable } from './payload-converter.ts';

/** Temporal takes 2 MB in a payload, and the shell has to pass this one on. */
const MAX_PAYLOAD_BYTES = 1_500_000;
const NOT_JSON = 'the payload is not JSON';

type Ask =
  | { kind: 'input'; reply?: (answer: Answer) => void }
  | { kind: 'halt'; ending: Ending; cancels?: boolean }
  | { kind: 'decision'; approved: boolean }
  | { kind: 'resume' }
  | { kind: 'stray'; signal: string; cause: string };

export type Request = Ask & { key: string; payload: Payload };

/** The Temporal UI lists these, with their descriptions. */
const SIGNALS = new Map<string, { ask: Ask; description: string }>([
  [steerSignal.name, { ask: { kind: 'input' }, description: 'Tell the agent something. A JSON string will do.' }],
  [interruptSignal.name, { ask: { kind: 'halt', ending: { status: 'interrupted' } }, description: 'End the turn.' }],
  [resumeSignal.name, { ask: { kind: 'resume' }, description: 'Wake a parked turn.' }],
  [approveSignal.name, { ask: { kind: 'decision', approved: true }, description: 'Allow the call that waits.' }],
  [denySignal.name, { ask: { kind: 'decision', approved: false }, description: 'Refuse the call that waits.' }],
]);

export class Requests {
  /** Someone cancelled the workflow, and that request has had its turn. */
  cancelled = false;
  /** A lap's reports change only what is shown, so they do not queue. */
  onProgress?: (progress: Progress) => void;
  private readonly queue: Request[] = [];
  private rollingOver = false;

  /** Call it outside any scope that is shielded from cancellation. */
  constructor() {
    // Each handler at once gets what has waited for it. One handler for all, set first, keeps the order of arrival.
    setDefaultSignalHandler((name, payload) => this.receive(name, payload));
    for (const [name, { description }] of SIGNALS) {
      setHandler(defineSignal<[unknown]>(name), (payload) => this.receive(name, payload), { description });
    }
    const submit = (payload: unknown) => new Promise<Answer>((reply) => this.push({ kind: 'input', reply }, payload));
    setHandler(submitUpdate, submit, {
      description: 'As the steer signal, and it answers: started, steered, queued or not_submitted.',
      validator: (_payload: unknown) => {
        if (this.rollingOver) throw ApplicationFailure.retryable('The shell is continuing as new.', ROLLING_OVER);
      },
    });
    CancellationScope.current().cancelRequested.catch(() => {
      const ending = { status: 'interrupted', reason: 'its workflow was cancelled' } as const;
      this.push({ kind: 'halt', ending, cancels: true });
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
    const request = this.queue.shift();
    if (request?.kind === 'halt' && request.cancels) this.cancelled = true;
    return request;
  }

  /** So that the queue runs dry, however busy the thread is. Clients send again. */
  turnUpdatesAway(): void {
    this.rollingOver = true;
  }

  private receive(signal: string, payload: unknown): void {
    if (signal === progressSignal.name && isProgress(payload)) return this.onProgress?.(payload);
    const ask = SIGNALS.get(signal)?.ask;
    if (!ask) return this.push({ kind: 'stray', signal, cause: `a thread takes ${[...SIGNALS.keys()].join(', ')}` });
    if (ask.kind === 'resume' && payload instanceof Unreadable) {
      return this.push({ kind: 'stray', signal, cause: NOT_JSON });
    }
    this.push(ask, payload);
  }
}

function carry(value: unknown): Payload {
  if (value instanceof Unreadable) return { fault: NOT_JSON };
  try {
    const size = new TextEncoder().encode(JSON.stringify(value) ?? '').length;
    return size > MAX_PAYLOAD_BYTES ? { fault: `the payload is larger than ${MAX_PAYLOAD_BYTES} bytes` } : { value };
  } catch {
    return { fault: 'the payload is nested too deeply' };
  }
}
