/** Tells the shell how its lap is doing, for the Temporal UI. Each report costs both histories, so they are spaced out. */
import { condition, getExternalWorkflowHandle } from '@temporalio/workflow';
import { type Progress, progressSignal, type TurnRef } from '../protocol/lap.ts';

const FIRST_REPORT_MS = 5000;
/** A report costs the server about as much as a step. */
const SPACING_MS = 30_000;

export class ProgressReporter {
  private readonly latest: Progress;
  private readonly parkings: string[] = [];
  private due: 'no' | 'soon' | 'now' = 'no';

  constructor(
    private readonly ref: TurnRef,
    step: number,
  ) {
    this.latest = { turn_id: ref.turn_id, step, offered: [], taken: [] };
    // It ends with the lap. A report that is lost costs nothing but a stale line.
    this.report().catch(() => {});
  }

  /** Whoever steered is looking, so this goes at once. */
  offer(inputs: string[]): void {
    this.latest.offered = inputs;
    if (inputs.length > 0) this.due = 'now';
  }

  update({ step, gauges = this.latest.gauges, taken }: Pick<Progress, 'step' | 'gauges' | 'taken'>): void {
    Object.assign(this.latest, { step, gauges, offered: [], taken: [...this.latest.taken, ...taken] });
    if (this.due === 'no') this.due = 'soon';
  }

  /** Returns the way to take it back. */
  park(reason: string): () => void {
    this.parkings.push(reason);
    this.due = 'now';
    return () => {
      this.parkings.splice(this.parkings.indexOf(reason), 1);
      this.due = 'now';
    };
  }

  private async report(): Promise<never> {
    const shell = getExternalWorkflowHandle(this.ref.thread_id);
    for (let spacing = FIRST_REPORT_MS; ; spacing = SPACING_MS) {
      await condition(() => this.due !== 'no');
      if (this.due === 'soon') await condition(() => this.due === 'now', spacing, { summary: 'next progress report' });
      const progress = { ...this.latest, parked: this.parkings[0] };
      this.latest.taken = [];
      this.due = 'no';
      await shell.signal(progressSignal, progress);
    }
  }
}
