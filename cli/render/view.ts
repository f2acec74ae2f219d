/** Tells a thread's story as its events come. */
import type { ThreadStatus } from '../../client/status.ts';
import type { EventOf, ThreadEvent } from '../../protocol/events.ts';
import { reviewText } from '../../protocol/review.ts';
import { preview } from '../../protocol/text.ts';
import { addUsage, NO_USAGE, type Usage } from '../../protocol/usage.ts';
import { callHeading, callResult, commandOf } from './calls.ts';
import { formatAge, formatUsage } from './format.ts';
import { endingLines, hookName, noticeOf } from './notices.ts';
import { type Line, Screen, wrap } from './screen.ts';

const FRAME_MS = 80;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';

interface OpenTurn {
  startedAt: string;
  usage: Usage;
  step: number;
}

export class View {
  readonly #screen: Screen;
  readonly #timer?: NodeJS.Timeout;
  #turn?: OpenTurn;
  /** What is streaming, by item. It is only ever live, since a retry voids it. */
  #drafts = new Map<number, { channel: EventOf<'delta'>['channel']; text: string }>();
  /** The last message, held back while it may be the final answer. */
  #held?: string;
  #calls = new Map<number, { command?: string; startedAt?: string }>();
  /** The call whose heading is the last thing written. */
  #heading?: number;
  /** What is under way beside the model, and what keeps the turn waiting. */
  #doing = new Map<string, string>();
  #pending = new Map<string, string>();
  #stalled?: string;

  constructor(stream: NodeJS.WriteStream) {
    this.#screen = new Screen(stream);
    if (this.#screen.isTerminal) this.#timer = setInterval(() => this.#screen.draw(this.#live()), FRAME_MS).unref();
  }

  /** For a view that misses the start of the open turn. */
  join({ turn }: ThreadStatus): void {
    this.#turn = turn && { startedAt: turn.started_at, usage: turn.usage, step: turn.step };
  }

  show(event: ThreadEvent): void {
    this.#track(event);
    switch (event.type) {
      case 'item.completed':
        if (event.item.type === 'call') this.#calls.set(event.index, { command: commandOf(event.item) });
        if (event.item.type === 'message' && event.item.text.trim()) {
          this.#release();
          this.#held = event.item.text;
        }
        return;
      case 'review.completed':
        this.#held = reviewText(event);
        return;
      case 'tool.started':
        this.#calls.set(event.index, { ...this.#calls.get(event.index), startedAt: event.ts });
        return this.#head(event);
      case 'tool.completed':
        if (this.#heading !== event.index) this.#head(event);
        return this.#screen.write(callResult(event, elapsed(this.#calls.get(event.index)?.startedAt, event)));
      case 'step.started':
        this.#calls.clear();
        this.#heading = undefined;
        return this.#release();
      case 'turn.completed':
        this.#release();
        this.write(endingLines(event, elapsed(this.#turn?.startedAt, event)));
        this.#turn = undefined;
        return;
      default: {
        const lines = noticeOf(event);
        const mayStillEnd =
          event.type === 'hook.completed' ? event.status !== 'blocked' : event.type === 'input.admitted';
        if (lines.length > 0 && !mayStillEnd) this.#release();
        this.write(lines);
      }
    }
  }

  /** A paragraph. Only a terminal gets a blank line before it. */
  write(lines: Line[]): void {
    if (lines.length === 0) return;
    this.#heading = undefined;
    this.#screen.write(this.#screen.isTerminal ? [[], ...lines] : lines);
  }

  /** Says why nothing moves, or with `undefined` that it does again. */
  stall(why: string | undefined): void {
    this.#stalled = why;
  }

  /** Hands over the message that the turn ended on, and makes room for the caller to print it. */
  takeAnswer(): string | undefined {
    const answer = this.#held;
    this.#held = undefined;
    this.#screen.write(answer && this.#screen.isTerminal && process.stdout.isTTY ? [[]] : []);
    return answer;
  }

  close(): void {
    clearInterval(this.#timer);
    this.#release();
    this.#screen.draw([]);
  }

  /** Keeps up what the live lines show. */
  #track(event: ThreadEvent): void {
    if (event.turn_id) this.#turn ??= { startedAt: event.ts, usage: NO_USAGE, step: 0 };
    const turn = this.#turn;
    switch (event.type) {
      case 'step.started':
        if (turn) turn.step = event.step;
        this.#doing.clear();
        return;
      case 'delta': {
        const text = (this.#drafts.get(event.index)?.text ?? '') + event.text;
        return void this.#drafts.set(event.index, { channel: event.channel, text });
      }
      case 'item.completed':
        return void this.#drafts.delete(event.index);
      case 'sample.completed':
        if (turn && event.usage) turn.usage = addUsage(turn.usage, event.usage);
        return this.#drafts.clear();
      case 'sample.started':
      case 'turn.resumed':
        this.#doing.delete('waiting');
        return this.#drafts.clear();
      case 'sample.retrying':
      case 'turn.parked':
        this.#doing.set('waiting', event.type === 'turn.parked' ? 'parked' : 'waiting to retry');
        return this.#drafts.clear();
      case 'input.admitted':
        if (event.answer.status === 'steered') this.#pending.set(event.input.id, event.input.preview);
        return;
      case 'input.delivered':
      case 'input.withdrawn':
      case 'input.blocked':
        return void this.#pending.delete(event.input_id);
      case 'turn.completed':
        for (const each of [this.#drafts, this.#doing, this.#pending]) each.clear();
        return;
      default: {
        const [key, doing] = workOf(event);
        if (key && doing) this.#doing.set(key, doing);
        else if (key) this.#doing.delete(key);
      }
    }
  }

  #head({ index, summary }: { index: number; summary: string }): void {
    this.#release();
    this.write(callHeading(summary, this.#calls.get(index)?.command));
    this.#heading = index;
  }

  #release(): void {
    const held = this.#held;
    this.#held = undefined;
    if (held) this.write(this.#message(held));
  }

  #message(text: string): Line[] {
    const { isTerminal, columns } = this.#screen;
    const rows = isTerminal ? wrap(text.trim(), columns - 3) : text.trim().split(/\r?\n/);
    return rows.map((row, at) => [at === 0 ? '• ' : '  ', row]);
  }

  #live(): Line[] {
    const { rows, columns } = this.#screen;
    const turn = this.#turn;
    if (!turn) return [];
    const drafts = [...this.#drafts.values()];
    const texts = [this.#held, ...drafts.map(({ channel, text }) => channel === 'message' && text)];
    const messages = texts.flatMap((text) => (text ? [...this.#message(text.slice(-rows * columns)), []] : []));
    const last = drafts.at(-1);
    const thought = last?.channel === 'reasoning' ? wrap(last.text.slice(-1000).trim(), columns - 3).slice(-2) : [];
    const doing =
      this.#stalled ?? [...this.#doing.values()].at(-1) ?? (last?.channel === 'message' ? 'writing' : 'thinking');
    const figures = ` · ${formatAge(turn.startedAt)} · step ${turn.step} · ${formatUsage(turn.usage)}`;
    const frame = SPINNER.charAt(Math.floor(Date.now() / FRAME_MS) % SPINNER.length);
    return [
      ...messages,
      ...thought.map((row): Line => [['dim', `  ${row}`]]),
      ...[...this.#pending.values()].slice(-3).map((text): Line => [['dim', `› pending: ${text}`]]),
      [['cyan', `${frame} `], preview(doing, Math.max(columns - figures.length - 3, 12)), ['dim', figures]],
    ];
  }
}

/** The key of the work that an event begins or ends, with its name if it begins. */
function workOf(event: ThreadEvent): [key?: string, doing?: string] {
  switch (event.type) {
    case 'tool.started':
      return [`call ${event.index}`, event.summary];
    case 'tool.completed':
      return [`call ${event.index}`];
    case 'hook.started':
      return [event.run, `${hookName(event)}: ${event.command}`];
    case 'hook.completed':
      return [event.run];
    case 'approval.requested':
      return [event.approval_id, 'waiting for you'];
    case 'approval.answered':
      return [event.approval_id];
    case 'compaction.started':
      return ['compaction', 'compacting the context'];
    case 'compaction.completed':
      return ['compaction'];
    case 'turn.halting':
      return ['halt', 'ending the turn'];
    default:
      return [];
  }
}

function elapsed(since: string | undefined, { ts }: ThreadEvent): number {
  return Date.parse(ts) - Date.parse(since ?? ts);
}
