/** Sampling's part: each attempt at a stream, and the calls that start from it. */
import type { EventOf, SampleOutcome, ThreadEvent } from '../../../protocol/events.ts';
import type { CallItem } from '../../../protocol/items.ts';
import type { ToolStatus } from '../../../protocol/tool-detail.ts';
import { count, duration, spaced, tokens } from '../figures.ts';
import type { Excerpt, Span } from '../story.ts';
import { type Draft, quoted } from './draft.ts';

const OUTCOMES: Record<SampleOutcome, string> = {
  completed: 'The stream ends',
  output_limit: 'The stream reaches the output limit',
  preempted: 'The stream is closed early',
  broken: 'The stream breaks, and its finished calls stand',
};

const STATUSES: Record<ToolStatus, string> = {
  completed: 'Done',
  failed: 'Failed',
  denied: 'Denied',
  not_started: 'Not started',
  interrupted: 'Interrupted',
  unknown: 'Outcome unknown',
};

export class SamplingTeller {
  private calls = new Map<number, CallItem>();
  private attempts = 0;
  private said = '';
  /** The text of the item that is still streaming. */
  private unfinished = '';

  constructor(private readonly draft: Draft) {}

  /** Returns whether the event was sampling's. */
  tell(event: ThreadEvent): boolean {
    const { draft } = this;
    switch (event.type) {
      case 'sample.started':
        this.openStream(event);
        return true;
      case 'delta':
        this.unfinished += event.text;
        return true;
      case 'item.completed':
        this.takeItem(event);
        return true;
      case 'sample.retrying': {
        const failed = this.dropStream() ?? draft.close('compaction', { tone: 'trouble' });
        draft.open('backoff', { kind: 'backoff', lane: 'sampling', label: 'Wait', tone: 'wait' });
        draft.tell('sampling', 'retry', `The request fails: ${event.message}`, {
          span: failed,
          tone: 'trouble',
          note: `retry ${event.attempt} in ${duration(event.delay_ms)}`,
          excerpts: draft.excerpts.of('Error', event.message),
        });
        return true;
      }
      case 'sample.completed':
        this.endStream(event);
        return true;
      case 'tool.started': {
        const span = this.openCall(event);
        const note = draft.find('stream') && 'the stream is still open';
        draft.tell('sampling', 'call', `Starts · ${event.summary}`, { span, note });
        return true;
      }
      case 'tool.completed':
        this.endCall(event);
        return true;
      case 'approval.requested':
        ask(draft, event);
        return true;
      case 'approval.answered':
        answer(draft, event);
        return true;
      case 'agent.spawned':
        draft.tell('sampling', 'agent', `A subagent starts: ${event.name}`, { thread: event.agent_id });
        return true;
      case 'agent.closed':
        draft.tell(draft.control, 'agent', `The subagent ${event.agent_id} is closed`, { thread: event.agent_id });
        return true;
      default:
        return false;
    }
  }

  /** A request that fails for good writes no end of its own. The layer above shows that it is over. */
  noticeEnd({ type }: ThreadEvent): void {
    if (type === 'step.started') this.attempts = 0;
    if (['sample.started', 'compaction.started', 'turn.parked'].includes(type)) this.draft.close('backoff');
    if (!['step.completed', 'compaction.started', 'turn.parked', 'turn.completed'].includes(type)) return;
    const span = this.dropStream();
    if (span) this.draft.tell('sampling', 'other', 'The request ends without an answer', { span, tone: 'trouble' });
  }

  /** Shows what an open stream has brought so far. */
  keepUnfinished(): void {
    this.draft.find('stream')?.excerpts?.push(...this.draft.excerpts.of('Unfinished', this.unfinished));
    this.unfinished = '';
  }

  private openStream({ model, provider }: EventOf<'sample.started'>): void {
    const { draft } = this;
    const lost = this.dropStream();
    if (lost) draft.tell('sampling', 'retry', 'The attempt was lost with its worker', { span: lost, tone: 'trouble' });
    Object.assign(this, { calls: new Map(), said: '', unfinished: '' });
    const span = draft.open('stream', { kind: 'stream', lane: 'sampling', label: 'Model', excerpts: [] });
    const text = ++this.attempts > 1 ? `The stream opens, attempt ${this.attempts}` : 'The stream opens';
    draft.tell('sampling', 'stream', text, { span, note: `${model} on ${provider}` });
  }

  private takeItem({ item, index }: EventOf<'item.completed'>): void {
    this.unfinished = '';
    if (item.type === 'call') this.calls.set(index, item);
    if (item.type === 'message') this.said = item.text;
    if (item.type !== 'message' && item.type !== 'reasoning') return;
    const label = item.type === 'message' ? 'Message' : 'Reasoning';
    this.draft.find('stream')?.excerpts?.push(...this.draft.excerpts.of(label, item.text));
  }

  private endStream({ outcome, usage }: EventOf<'sample.completed'>): void {
    this.keepUnfinished();
    const tone = outcome === 'broken' || outcome === 'output_limit' ? 'trouble' : undefined;
    const span = this.draft.conclude('stream', { tone, usage });
    const brought = [this.calls.size > 0 && count(this.calls.size, 'call'), this.said && quoted(this.said)];
    const text = [OUTCOMES[outcome] ?? OUTCOMES.completed, brought.filter(Boolean).join(', ')]
      .filter(Boolean)
      .join(': ');
    this.draft.tell('sampling', 'stream_end', text, { span, tone, note: usage && `tokens: ${tokens(usage)}` });
  }

  private dropStream(): Span | undefined {
    this.keepUnfinished();
    return this.draft.conclude('stream', { tone: 'trouble' });
  }

  private openCall(event: EventOf<'tool.started' | 'tool.completed'>): Span {
    const rewritten = event.type === 'tool.started' && event.input && JSON.stringify(event.input);
    const excerpts = this.draft.excerpts.of('Arguments', rewritten || this.calls.get(event.index)?.arguments, 'code');
    return this.draft.open(`call/${event.index}`, { kind: 'call', lane: 'sampling', label: event.summary, excerpts });
  }

  private endCall(event: EventOf<'tool.completed'>): void {
    const { draft } = this;
    const { index, status, summary, detail } = event;
    const span = draft.find(`call/${index}`) ?? this.openCall(event);
    const tone = status === 'completed' ? undefined : 'trouble';
    draft.close(`ask/${index}`);
    draft.conclude(`call/${index}`, { tone, excerpts: this.resultOf(event, span.excerpts ?? []) });
    const command = detail?.kind === 'command' ? detail : undefined;
    const exit = typeof command?.exit_code === 'number' ? `exit ${command.exit_code}, ` : '';
    const text = `${command?.running ? 'Left running' : (STATUSES[status] ?? spaced(status))} · ${summary}`;
    draft.tell('sampling', 'result', text, { span, tone, note: exit + duration(draft.at - span.start) });
  }

  private resultOf({ detail, output }: EventOf<'tool.completed'>, given: Excerpt[]): Excerpt[] {
    const { excerpts } = this.draft;
    switch (detail?.kind) {
      case 'command': {
        excerpts.drop(given);
        // A hook may have put its own words in place of the output.
        const seen = output.endsWith(`\n${detail.output}`) ? detail.output : output;
        return [...excerpts.of('Command', detail.command, 'code'), ...excerpts.of('Output', seen, 'code')];
      }
      case 'patch':
        excerpts.drop(given);
        return detail.changes.flatMap(({ path, moved_to, diff }) =>
          excerpts.of(moved_to ? `${path} → ${moved_to}` : path, diff, 'diff'),
        );
      default:
        return [...given, ...excerpts.of('Output', output, 'code')];
    }
  }
}

function ask(draft: Draft, { kind, index, approval_id, action, justification }: EventOf<'approval.requested'>): void {
  const question = kind === 'question';
  const span = draft.open(`ask/${index}`, {
    ...{ kind: 'ask', lane: 'sampling', tone: 'wait', label: question ? 'Question' : 'Approval', note: approval_id },
    excerpts: [
      ...(question ? draft.excerpts.of('Question', action) : draft.excerpts.of('Action', action, 'code')),
      ...draft.excerpts.of('Justification', justification),
    ],
  });
  draft.tell('sampling', 'approval', `${question ? 'Asks' : 'Waits for approval'}: ${action}`, { span, tone: 'wait' });
}

function answer(draft: Draft, { approval_id, approved, by, text }: EventOf<'approval.answered'>): void {
  const span = draft.spans.findLast(({ kind, note }) => kind === 'ask' && note === approval_id);
  draft.closeWhere((open) => open === span);
  const decision = approved ? (span?.label === 'Question' ? 'answers' : 'approves') : 'declines';
  const who = by === 'deadline' ? 'Nobody answers before the deadline' : `A person ${decision}`;
  draft.tell('sampling', 'approval', text ? `${who}: ${quoted(text)}` : who, {
    span,
    tone: approved ? 'input' : 'trouble',
    note: span && `after ${duration(draft.at - span.start)}`,
    excerpts: draft.excerpts.of('Answer', text),
  });
}
