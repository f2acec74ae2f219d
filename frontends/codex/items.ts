/** Codex shows a turn as items that start, grow and complete. This reads a thread's events as such items. */
import type { EventOf, ThreadEvent } from '../../protocol/events.ts';
import type { CallItem, ImageRef } from '../../protocol/items.ts';
import { reviewText } from '../../protocol/review.ts';
import { headAndTail } from '../../protocol/text.ts';
import type { FileChange, ToolStatus } from '../../protocol/tool-detail.ts';
import { proposedChanges } from './proposed-changes.ts';

const MAX_OUTPUT_CHARS = 2 ** 20;

type ItemStatus = 'running' | 'completed' | 'failed' | 'declined';

type Text = { id: string; kind: 'message' | 'reasoning'; text: string; phase?: string };
type Run = { id: string; status: ItemStatus; output: string };
type Command = Run & { kind: 'command'; command: string; exitCode?: number };
type Call =
  | Command
  | (Run & { kind: 'patch'; patch: string; changes: FileChange[] })
  | (Run & { kind: 'tool'; server: string; tool: string; arguments: unknown });

/** An id is made from the log alone, so every reader gives an item the same one. */
export type Item =
  | Text
  | Call
  | { id: string; kind: 'input'; inputId: string; text: string; images: ImageRef[] }
  | { id: string; kind: 'hook_prompt'; text: string }
  | { id: string; kind: 'compaction' };

/** `dropped` ends an item that is no part of the transcript, such as the text of a stream that broke. */
export type Change =
  | { stage: 'started' | 'completed' | 'dropped'; item: Item }
  | { stage: 'grew'; item: Item; text: string };

export class Items {
  /** Started, and not yet ended. */
  readonly open = new Map<string, Item>();
  /** The calls of the step, by index. */
  private readonly calls = new Map<number, Call | undefined>();
  /** Reasoning that ended when the next item began to stream, which is before the log says so. */
  private readonly endedEarly = new Set<string>();
  private changes: Change[] = [];
  private epoch = 0;
  private reviewing = false;

  /** Takes the events in order, from the start of a turn. Leave out the deltas to get only whole text. */
  take(event: ThreadEvent): Change[] {
    this.changes = [];
    this.read(event);
    return this.changes;
  }

  /** The item of one of the step's calls. */
  call(index: number): Item | undefined {
    return this.calls.get(index);
  }

  private read(event: ThreadEvent): void {
    const id = `item-${event.seq}`;
    switch (event.type) {
      case 'turn.started':
        this.reviewing = event.task.kind === 'review';
        break;
      case 'input.delivered': {
        const { input_id: inputId, text, images = [] } = event;
        if (!this.reviewing) this.complete({ id, kind: 'input', inputId, text, images });
        break;
      }
      case 'message.added':
        if (event.source === 'stop_hook') this.complete({ id, kind: 'hook_prompt', text: event.text });
        break;
      case 'step.started':
        this.calls.clear();
        break;
      case 'sample.started':
      case 'sample.retrying':
      case 'sample.completed':
        this.dropText();
        this.epoch = event.seq;
        break;
      case 'delta':
        this.stream(event);
        break;
      case 'item.completed':
        this.finishItem(event);
        break;
      case 'approval.requested':
      case 'tool.started':
        this.startCall(event);
        break;
      case 'tool.completed':
        this.finishCall(event);
        break;
      case 'compaction.started':
        if (this.openOf('compaction').length === 0) this.start({ id, kind: 'compaction' });
        break;
      case 'compaction.completed':
        for (const item of this.openOf('compaction')) this.complete(item);
        break;
      case 'review.completed':
        this.complete({ id, kind: 'message', text: reviewText(event) });
        break;
      case 'turn.completed':
        // A command that outlives its turn is killed.
        for (const item of this.open.values()) {
          if ('status' in item) this.complete({ ...item, status: 'failed' });
          else this.end('dropped', item);
        }
        break;
      default:
    }
  }

  private stream({ index, channel: kind, text }: EventOf<'delta'>): void {
    const id = `item-${this.epoch}-${index}`;
    // A reviewer answers in JSON, which `review.completed` puts into words.
    if ((this.reviewing && kind === 'message') || this.endedEarly.has(id)) return;
    for (const earlier of this.openOf('reasoning').filter((item) => item.id !== id)) {
      this.endedEarly.add(earlier.id);
      this.complete(earlier);
    }
    const item = (this.open.get(id) as Text | undefined) ?? this.start({ id, kind, text: '' });
    this.grow({ ...item, text: item.text + text }, text);
  }

  private dropText(): void {
    for (const item of [...this.openOf('reasoning'), ...this.openOf('message')]) this.end('dropped', item);
    this.endedEarly.clear();
  }

  private finishItem({ seq, index, item, summary }: EventOf<'item.completed'>): void {
    const id = `item-${this.epoch}-${index}`;
    if (item.type === 'call') this.calls.set(index, callOf(`item-${seq}`, item, summary));
    if (item.type === 'reasoning' && item.text && !this.endedEarly.has(id)) {
      this.complete({ id, kind: 'reasoning', text: item.text });
    }
    if (item.type === 'message' && !this.reviewing) {
      this.complete({ id, kind: 'message', text: item.text, phase: item.phase });
    }
  }

  private startCall(event: EventOf<'approval.requested' | 'tool.started'>): void {
    let call = this.calls.get(event.index);
    if (!call || this.open.has(call.id)) return;
    const rewritten = typeof event.input?.command === 'string' ? event.input.command : undefined;
    if (call.kind === 'patch') {
      // Clients draw a patch as it starts, and its true diff is known only once it is applied.
      if (event.type === 'tool.started') return;
      call = { ...call, changes: proposedChanges(rewritten ?? call.patch) };
    }
    if (call.kind === 'command') call = { ...call, command: rewritten ?? call.command };
    this.calls.set(event.index, this.start(call));
  }

  private finishCall({ index, status: outcome, output, detail }: EventOf<'tool.completed'>): void {
    const call = this.calls.get(index);
    const status = statusOf(outcome);
    if (detail?.kind !== 'command') {
      if (!call) return;
      const changes = detail?.kind === 'patch' && { changes: detail.changes };
      return this.complete({ ...call, ...changes, status, output });
    }
    // One command is one item, however many calls wait for it. Its session is named after the first.
    const running = this.open.get(`item-${detail.session_id}`);
    if (running?.kind !== 'command') return;
    const grown = { ...running, output: headAndTail(running.output + detail.output, MAX_OUTPUT_CHARS) };
    if (detail.output) this.grow(grown, detail.output);
    if (!detail.running) this.complete({ ...grown, status, exitCode: detail.exit_code ?? undefined });
  }

  private start<T extends Item>(item: T): T {
    this.open.set(item.id, item);
    this.changes.push({ stage: 'started', item });
    return item;
  }

  private grow(item: Item, text: string): void {
    this.open.set(item.id, item);
    this.changes.push({ stage: 'grew', item, text });
  }

  private complete(item: Item): void {
    if (!this.open.has(item.id)) this.start('status' in item ? { ...item, status: 'running', output: '' } : item);
    this.end('completed', item);
  }

  private end(stage: 'completed' | 'dropped', item: Item): void {
    this.open.delete(item.id);
    this.changes.push({ stage, item });
  }

  private openOf(kind: Item['kind']): Item[] {
    return [...this.open.values()].filter((item) => item.kind === kind);
  }
}

/** Nothing for a call that only waits for a command. Tools that Codex lacks appear as those of a server `longhaul`. */
function callOf(id: string, { name, arguments: text }: CallItem, summary = ''): Call | undefined {
  const run = { id, status: 'running', output: '' } as const;
  if (name === 'write_stdin') return undefined;
  const args = argumentsOf(text);
  if (name === 'apply_patch') {
    const input = (args as { input?: unknown } | null)?.input;
    return { ...run, kind: 'patch', patch: typeof input === 'string' ? input : text, changes: [] };
  }
  if (name === 'exec_command') {
    const command = (args as { cmd?: unknown } | null)?.cmd;
    return { ...run, kind: 'command', command: typeof command === 'string' ? command : summary };
  }
  const [, server = 'longhaul', tool = name] = /^mcp__(.+?)__(.+)$/.exec(name) ?? [];
  return { ...run, kind: 'tool', server, tool, arguments: args };
}

function argumentsOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function statusOf(status: ToolStatus): ItemStatus {
  if (status === 'denied') return 'declined';
  return status === 'completed' ? 'completed' : 'failed';
}
