/**
 * When streamed text is written. All the streams of a worker write on one beat, so SQLite commits them together.
 * Text is only for watchers, and must not crowd out the steps: the more streams wait for a beat, the later it comes.
 */
const SPACING = { leastMs: 40, perStreamMs: 10, mostMs: 1000 };

export class DeltaBeat {
  private coming?: { beat: Promise<void>; streams: number };

  /** A stream asks once for each beat. */
  next(): Promise<void> {
    this.coming ??= { beat: this.wait(), streams: 0 };
    this.coming.streams++;
    return this.coming.beat;
  }

  private async wait(): Promise<void> {
    const { leastMs, perStreamMs, mostMs } = SPACING;
    for (let waited = 0, due = leastMs; waited < due;) {
      await new Promise((resolve) => setTimeout(resolve, due - waited).unref());
      waited = due;
      due = Math.min(perStreamMs * (this.coming?.streams ?? 0), mostMs);
    }
    this.coming = undefined;
  }
}
