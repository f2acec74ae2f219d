/** Writes one attempt's stream to the log, in as few transactions as promptness allows. */
import type { BodyOf } from '../../protocol/events.ts';
import { keys } from '../../protocol/keys.ts';
import type { CallRef } from '../../protocol/lap.ts';
import type { OpenTurn } from '../../protocol/thread-state.ts';
import type { Transaction } from '../../store/log.ts';
import { callRefs } from '../tools/traits.ts';
import type { TurnScope } from '../turn-scope.ts';
import { fenced } from './faults.ts';

/** A stream often ends right after its last call. Then one write does for both, and no signal is needed. */
const CALL_MS = 4;

type Delta = BodyOf<'delta'>;
type Finished = BodyOf<'item.completed'>;

interface Listener {
  onCommitted(calls: CallRef[]): void;
  onError(error: unknown): void;
}

export class Recorder {
  /** How many calls have finished. */
  calls = 0;
  /** The text of the finished messages. */
  said = '';
  private deltas: Delta[] = [];
  private items: Finished[] = [];
  private callTimer?: NodeJS.Timeout;
  private awaitsBeat = false;
  private stopped = false;
  private writing: Promise<void> = Promise.resolve();

  constructor(
    private readonly scope: TurnScope,
    private readonly epoch: number,
    private readonly listener: Listener,
  ) {}

  /** Then this attempt's output stands, whatever becomes of the stream. */
  get hasCall(): boolean {
    return this.calls > 0;
  }

  delta(delta: Delta): void {
    const last = this.deltas.at(-1);
    if (last?.index === delta.index && last.channel === delta.channel) last.text += delta.text;
    else this.deltas.push(delta);
    if (this.awaitsBeat) return;
    this.awaitsBeat = true;
    void this.scope.services.deltaBeat.next().then(() => {
      this.awaitsBeat = false;
      // A call that is about to be written takes the text along.
      if (!this.callTimer) this.flushInTurn();
    });
  }

  /** A call is written at once. Any other item is held until a call or the stream's end, since a retry would replace it. */
  item(finished: Finished): void {
    this.items.push(finished);
    if (finished.item.type === 'message') this.said += finished.item.text;
    if (finished.item.type !== 'call') return;
    this.calls++;
    this.callTimer ??= setTimeout(() => {
      this.callTimer = undefined;
      this.flushInTurn();
    }, CALL_MS);
  }

  /** Writes the finished items, and whatever `last` appends, together. Returns the calls that the listener has not heard of. */
  async finish(last: (tx: Transaction, turn: OpenTurn) => Promise<void>): Promise<CallRef[]> {
    await this.stop();
    return fenced(this.scope, this.epoch, async (tx, turn) => {
      const calls = this.write(tx, turn, this.deltas, this.items);
      await last(tx, turn);
      return calls;
    });
  }

  /** Rejects if an earlier write failed. */
  stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.callTimer);
    return this.writing;
  }

  private flushInTurn(): void {
    if (this.stopped) return;
    this.writing = this.writing.then(() => this.flush());
    this.writing.catch((error: unknown) => this.listener.onError(error));
  }

  private async flush(): Promise<void> {
    const deltas = this.deltas.splice(0);
    const items = this.items.splice(0, this.items.findLastIndex(({ item }) => item.type === 'call') + 1);
    if (deltas.length + items.length === 0) return;
    const calls = await fenced(this.scope, this.epoch, (tx, turn) => this.write(tx, turn, deltas, items));
    if (calls.length > 0) this.listener.onCommitted(calls);
  }

  /** Returns the calls among them. */
  private write(tx: Transaction, { step }: OpenTurn, deltas: Delta[], items: Finished[]): CallRef[] {
    const earlier = step?.calls.length;
    // In the order of the response, each item after its own deltas.
    for (const body of [...deltas, ...items].sort((a, b) => a.index - b.index)) {
      tx.append(
        body.type === 'delta' ? keys.delta(tx.state.seq) : keys.item(this.scope.turnId, body.step, body.index),
        body,
      );
    }
    return callRefs(this.scope.services.tools, step?.calls ?? []).slice(earlier);
  }
}
