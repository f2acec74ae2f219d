/** Tells the shell how its lap is doing, for the Temporal UI. Each report costs both histories, so they are spaced out. */
import { condition, getExternalWorkflowHandle, patched } from '@temporalio/workflow';
import { type Progress, progressSignal, type TurnRef, type Wait } from '../protocol/lap.ts';

/** A report costs the server more than a step does, so a lap that goes on for long sends them further and further apart. */
const SPACING = { firstMs: 5000, factor: 6, longestMs: 180_000 };

export class ProgressReporter {
  private readonly latest: Progress;
  private readonly parkings: Wait[] = [];
  private readonly reporting: Promise<void>;
  private due: 'no' | 'soon' | 'now' = 'no';
  /** `busy`: a timer or a signal is on its way. */
  private stage: 'quiet' | 'busy' | 'stopped' = 'quiet';

  constructor(
    private readonly ref: TurnRef,
    step: number,
  ) {
    this.latest = { turn_id: ref.turn_id, step, offered: [], taken: [] };
    // A report that is lost costs only a stale line, since the lap's result names all the inputs that it took.
    this.reporting = this.report().catch(() => {});
  }

  /** Inputs are reported at once, since whoever sent them is likely to be watching. */
  offer(inputs: string[]): void {
    this.latest.offered = inputs;
    if (inputs.length > 0) this.due = 'now';
  }

  update({ step, gauges = this.latest.gauges, taken }: Pick<Progress, 'step' | 'gauges' | 'taken'>): void {
    Object.assign(this.latest, { step, gauges, offered: [], taken: [...this.latest.taken, ...taken] });
    if (this.due === 'no') this.due = 'soon';
  }

  /** It goes with the next report, and asks for none sooner than the spacing allows. */
  show(doing: string): void {
    if (this.due === 'no' && doing !== this.latest.doing) this.due = 'soon';
    this.latest.doing = doing;
  }

  /** With no `retry`, the request has been answered or given up. */
  retrying(retry: Wait | undefined): void {
    if (retry ?? this.latest.retry) this.due = 'now';
    this.latest.retry = retry;
  }

  /** Shows the turn as parked, until the function that this returns is called. */
  park(wait: Wait): () => void {
    this.parkings.push(wait);
    this.due = 'now';
    return () => {
      this.parkings.splice(this.parkings.indexOf(wait), 1);
      this.due = 'now';
    };
  }

  /**
   * Returns what the lap must wait for before it closes. Temporal fails the closing workflow task if a timer fires, or a
   * signal's receipt comes, while that task runs.
   */
  stop(): Promise<void> | undefined {
    if (this.stage === 'quiet' || !patched('stop-progress-reports')) return undefined;
    this.stage = 'stopped';
    return this.reporting;
  }

  private async report(): Promise<void> {
    const shell = getExternalWorkflowHandle(this.ref.thread_id);
    const stopped = () => this.stage === 'stopped';
    const { firstMs, factor, longestMs } = SPACING;
    for (let spacing = firstMs; !stopped(); spacing = Math.min(factor * spacing, longestMs)) {
      this.stage = 'quiet';
      await condition(() => this.due !== 'no');
      this.stage = 'busy';
      if (this.due === 'soon') {
        // Jobs that start or go on together must not report together for good.
        const ms = spacing === firstMs ? spacing : Math.round(spacing * (0.5 + Math.random()));
        await condition(() => this.due === 'now' || stopped(), ms, { summary: 'next progress report' });
      }
      if (stopped()) return;
      const progress = { ...this.latest, parked: this.parkings[0]?.reason, until: this.parkings[0]?.until };
      this.latest.taken = [];
      this.due = 'no';
      await shell.signal(progressSignal, progress);
    }
  }
}
