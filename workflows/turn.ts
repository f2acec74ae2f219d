/** The state of one lap: its pending input, its checkpoint, and what wakes it. */
import { condition, setCurrentDetails, setHandler } from '@temporalio/workflow';
import type { StepReason } from '../protocol/events.ts';
import type {
  Checkpoint,
  Lap,
  LapEnding,
  LapResult,
  Parked,
  SampleResult,
  StopOutcome,
  TurnRef,
} from '../protocol/lap.ts';
import { forwardSignal, wakeSignal, yieldSignal } from '../protocol/lap.ts';
import { asText } from '../protocol/text.ts';
import { historyIsLong } from './activities.ts';
import { Inbox } from './inbox.ts';
import { isForward } from './own-signals.ts';
import { type Dispatch, nearFiles } from './placement.ts';
import { ProgressReporter } from './progress.ts';
import { Relay } from './relay.ts';

/** Only a bound. The shell forwards an input as soon as it has admitted it. */
const FORWARD_MS = 5000;

export class Turn {
  readonly ref: TurnRef;
  readonly checkpoint: Checkpoint;
  readonly activity: Dispatch;
  readonly relay: Relay;
  /** Counts whatever may let a parked turn or a waiting call go on. */
  wakeups = 0;
  private readonly inbox: Inbox;
  private readonly taken: string[] = [];
  private readonly progress: ProgressReporter;
  private askedToYield = false;
  /** `wakeups` when the last step began, so that one which comes just before the turn parks is not missed. */
  private wakeupsAtStep = 0;

  constructor(private readonly lap: Lap) {
    this.ref = { thread_id: lap.thread_id, turn_id: lap.turn_id };
    this.checkpoint = lap.checkpoint;
    this.activity = nearFiles(lap);
    this.inbox = new Inbox(lap.pending);
    this.progress = new ProgressReporter(this.ref, lap.checkpoint.step);
    this.relay = new Relay(lap.thread_id);
    setHandler(forwardSignal, (payload) => {
      if (!isForward(payload)) return this.relay.pass(forwardSignal.name, payload);
      this.inbox.add(payload.admitted);
      this.wakeups++;
    });
    setHandler(wakeSignal, () => {
      this.wakeups++;
    });
    setHandler(yieldSignal, () => void (this.askedToYield = true));
    this.relay.takeTheRest();
  }

  /** The inputs for the next request. They stay pending until `advance` learns that the log has them. */
  takePendingInput(): string[] {
    const { opening, may_drain } = this.checkpoint;
    this.checkpoint.mailbox = 'current';
    this.wakeupsAtStep = this.wakeups;
    if (opening.length > 0) return opening;
    const inputs = may_drain ? this.inbox.drainable().map(({ id }) => id) : [];
    this.progress.offer(inputs);
    return inputs;
  }

  hasPendingInput(): boolean {
    return this.inbox.hasPending(this.checkpoint.mailbox);
  }

  advance({ kind, step, reasons, taken, gauges }: SampleResult, offered: string[]): void {
    Object.assign(this.checkpoint, { step, reasons });
    if (kind === 'sampled') this.checkpoint.may_drain = true;
    if (taken) {
      this.checkpoint.opening = [];
      this.inbox.remove(offered);
      this.taken.push(...offered);
    }
    this.progress.update({ step, gauges, taken: taken ? offered : [] });
  }

  noteFinalAnswer(): void {
    this.checkpoint.mailbox = this.inbox.phaseAfterFinalAnswer();
  }

  addReason(reason: StepReason): void {
    if (!this.checkpoint.reasons.includes(reason)) this.checkpoint.reasons.push(reason);
  }

  /** An activity can see an input in the log before the shell's signal has brought it here. */
  async awaitForward(inputId: string): Promise<void> {
    if (!this.inbox.has(inputId)) await condition(() => this.inbox.has(inputId), FORWARD_MS);
  }

  runStopHooks(): Promise<StopOutcome> {
    return this.askToStop('stop hooks');
  }

  /** Returns nothing if the findings went back to the model. */
  async checkFindings(): Promise<LapEnding | undefined> {
    const outcome = await this.askToStop('check the findings');
    return outcome.kind === 'ended' ? outcome.ending : undefined;
  }

  async park({ reason, delay_ms }: Parked): Promise<void> {
    await this.sleep({ since: this.wakeupsAtStep, ms: delay_ms, reason, orYield: true });
    this.wakeupsAtStep = this.wakeups;
  }

  /** Until there is a wakeup after `since`, or `ms` have passed. With a `reason`, the turn shows as parked. */
  async sleep({
    since,
    ms,
    reason,
    orYield,
  }: {
    since: number;
    ms?: number;
    reason?: string;
    orYield?: boolean;
  }): Promise<void> {
    const woken = () => this.wakeups !== since || (orYield === true && this.askedToYield);
    if (reason) this.show(`parked: ${reason}`);
    const unpark = reason ? this.progress.park(reason) : undefined;
    await (ms === undefined ? condition(woken) : condition(woken, Math.max(ms, 1), { summary: 'wait to go on' }));
    unpark?.();
  }

  shouldYield(): boolean {
    return this.askedToYield || historyIsLong(this.lap.history_events);
  }

  async yield(): Promise<LapResult> {
    this.addReason('yield');
    await this.relay.flush();
    return { status: 'yielded', checkpoint: this.checkpoint, taken: this.taken };
  }

  async finish(ending: LapEnding): Promise<LapResult> {
    this.show(ending.status);
    await this.relay.flush();
    return { ...ending, checkpoint: { ...this.checkpoint, stop_hook_active: false }, taken: this.taken };
  }

  /** For the Temporal UI: "first input", "after tool results and steer". */
  describeStep(inputs: readonly string[]): string {
    if (this.checkpoint.opening.length > 0) return 'first input';
    const drained = this.inbox.all().filter(({ id }) => inputs.includes(id));
    const reasons = [
      ...this.checkpoint.reasons,
      ...drained.map(({ delivery }) => (delivery === 'mail' ? 'mail' : 'steer')),
    ];
    return `after ${[...new Set(reasons)].join(' and ').replaceAll('_', ' ')}`;
  }

  show(doing: string): void {
    setCurrentDetails(`**${this.ref.turn_id}** · ${asText(doing)}`);
  }

  private async askToStop(summary: string): Promise<StopOutcome> {
    const { checkpoint } = this;
    const request = { ...this.ref, round: ++checkpoint.stop_rounds, stop_hook_active: checkpoint.stop_hook_active };
    for (;;) {
      const since = this.wakeups;
      this.show(summary);
      const outcome = await this.activity(summary).runHooks(request);
      if (outcome.kind === 'block') Object.assign(checkpoint, { stop_hook_active: true, reasons: ['stop_hook'] });
      if (outcome.kind !== 'parked') return outcome;
      await this.sleep({ since, ms: outcome.delay_ms, reason: outcome.reason });
    }
  }
}
