/** A thread's events as the messages that a watching client gets. */
import { join } from 'node:path';
import type { Approval, ThreadEvent } from '../../protocol/events.ts';
import { blankState, fold } from '../../protocol/fold.ts';
import { reviewText } from '../../protocol/review.ts';
import type { ThreadState } from '../../protocol/thread-state.ts';
import { NO_USAGE, type Usage } from '../../protocol/usage.ts';
import { type Change, type Item, Items } from '../codex/items.ts';
import { noticeOf } from '../codex/notices.ts';
import { approvalRequest, requestIdOf } from './approvals.ts';
import type { Host } from './host.ts';
import { uuidOf } from './ids.ts';
import type { Message } from './rpc.ts';
import {
  hookShape,
  type ItemShape,
  itemShape,
  statusShape,
  turnShape,
  updatedSettingsShape,
  usageShape,
} from './shapes.ts';

const DELTAS: Partial<Record<Item['kind'], string>> = {
  message: 'item/agentMessage/delta',
  reasoning: 'item/reasoning/summaryTextDelta',
  command: 'item/commandExecution/outputDelta',
};

export class Feed {
  readonly state: ThreadState;
  /** Hears of each item that is part of the thread for good. */
  onItem?: (item: ItemShape) => void;
  private readonly threadId: string;
  private readonly items = new Items();
  private messages: Message[] = [];
  private turnId: string | null = null;
  private lastUsage?: Usage;
  private parking = '';
  private inReview = false;

  constructor(
    private readonly host: Host,
    threadId: string,
  ) {
    this.state = blankState(threadId);
    this.threadId = uuidOf(threadId);
  }

  /** Takes every event of the thread, in order. */
  take(event: ThreadEvent): Message[] {
    const { state } = this;
    const before = { ...state.turn, status: JSON.stringify(this.status), queue: this.queueKey };
    const waited = [...(before.approvals ?? [])];
    fold(state, event);
    this.messages = [];
    this.turnId = event.turn_id ?? this.turnId;

    for (const { approval_id } of waited) {
      if (state.turn?.approvals.some((open) => open.approval_id === approval_id)) continue;
      this.notify('serverRequest/resolved', { requestId: requestIdOf(this.threadId, approval_id) });
    }
    // A review's last item comes before the message that repeats it.
    if (event.type === 'review.completed') this.leaveReview(event, reviewText(event));
    if (event.type === 'turn.completed') this.leaveReview(event, '');
    for (const change of this.items.take(event)) this.show(change, Date.parse(event.ts));
    if (JSON.stringify(this.status) !== before.status) this.notify('thread/status/changed', { status: this.status });
    if (this.queueKey !== before.queue) this.notify('thread/queue/changed', {});
    const message = noticeOf(event);
    if (message && event.type !== 'turn.parked') this.notify('warning', { message });
    this.tell(event, before.started_at);
    return this.messages;
  }

  /** What a client that joins now has missed and cannot get from the history: whatever is still open. */
  catchUp(): Message[] {
    this.messages = [];
    this.tellUsage();
    for (const item of this.items.open.values()) {
      const text = item.kind === 'command' ? item.output : 'text' in item ? item.text : '';
      this.show({ stage: 'started', item: { ...item, ...(text && { text: '', output: '' }) } }, Date.now());
      if (text) this.show({ stage: 'grew', item, text }, Date.now());
    }
    for (const approval of this.state.turn?.approvals ?? []) this.ask(approval, Date.now());
    if (this.state.turn?.parked) this.tellParked();
    return this.messages;
  }

  private get status(): object {
    return statusShape(this.state.turn?.approvals);
  }

  private get queueKey(): string {
    return this.state.queue.flatMap(({ id, delivery }) => (delivery === 'followup' ? id : [])).join('\n');
  }

  private tell(event: ThreadEvent, startedAt: string | undefined): void {
    const turnId = event.turn_id ?? '';
    switch (event.type) {
      case 'turn.started':
        this.notify('turn/started', { turn: turnShape(turnId, event.ts) });
        if (event.task.kind !== 'review') break;
        this.inReview = true;
        this.mark(event, 'enteredReviewMode', Object.values(event.task.target).join(' '));
        break;
      case 'turn.completed': {
        const turn = turnShape(turnId, startedAt, event);
        if (turn.error) this.notify('error', { turnId, error: turn.error, willRetry: false });
        this.notify('turn/completed', { turn });
        break;
      }
      case 'sample.retrying': {
        const error = { message: `Reconnecting... ${event.attempt}`, additionalDetails: event.message };
        this.notify('error', { turnId, error, willRetry: true });
        break;
      }
      case 'step.completed':
        this.lastUsage = event.usage ?? this.lastUsage;
        this.tellUsage();
        break;
      case 'compaction.completed':
        // Clients take the last usage for how full the window is.
        this.lastUsage = { ...NO_USAGE, input_tokens: event.tokens };
        this.tellUsage();
        break;
      case 'approval.requested':
        this.ask(event, Date.parse(event.ts));
        break;
      case 'hook.started':
      case 'hook.completed': {
        const run = hookShape(event, join(this.host.home, 'hooks.json'));
        this.notify(event.type.replace('.', '/'), { turnId: event.turn_id, run });
        break;
      }
      case 'thread.configured': {
        const threadSettings = updatedSettingsShape(this.host.resolve(this.state.settings), this.state.cwd);
        this.notify('thread/settings/updated', { threadSettings });
        break;
      }
      case 'turn.parked':
        this.parking = noticeOf(event) ?? '';
        this.tellParked();
        break;
      case 'thread.rolled_back':
        this.notify('thread/reverted', {});
        break;
      default:
    }
  }

  /** As an error that is being retried, since clients show that in place of "Working". */
  private tellParked(): void {
    const error = { message: 'Parked', additionalDetails: this.parking };
    this.notify('error', { turnId: this.turnId, error, willRetry: true });
  }

  private tellUsage(): void {
    if (!this.lastUsage) return;
    const { usage, settings } = this.state;
    const { contextWindow: modelContextWindow } = this.host.resolve(settings);
    const tokenUsage = { total: usageShape(usage), last: usageShape(this.lastUsage), modelContextWindow };
    this.notify('thread/tokenUsage/updated', { turnId: this.turnId, tokenUsage });
  }

  private ask(approval: Approval, startedAtMs: number): void {
    const item = this.items.call(approval.index);
    const place = { threadId: this.threadId, turnId: this.turnId, startedAtMs };
    this.messages.push(approvalRequest(approval, item, place, this.state.cwd));
  }

  private show(change: Change, at: number): void {
    const { turnId } = this;
    const { id: itemId, kind } = change.item;
    if (change.stage === 'grew') {
      const part = kind === 'reasoning' && { summaryIndex: 0 };
      return this.notify(DELTAS[kind] ?? '', { turnId, itemId, delta: change.text, ...part });
    }
    const item = itemShape(change.item, this.state.cwd);
    if (change.stage === 'started') return this.notify('item/started', { turnId, item, startedAtMs: at });
    if (change.stage === 'completed') this.onItem?.(item);
    // Text that a client has drawn must be closed. A compaction that never finished must not be announced.
    else if (kind === 'compaction') return;
    this.notify('item/completed', { turnId, item, completedAtMs: at });
  }

  private leaveReview(event: ThreadEvent, review: string): void {
    if (this.inReview) this.mark(event, 'exitedReviewMode', review);
    this.inReview = false;
  }

  private mark({ seq, ts, turn_id: turnId }: ThreadEvent, type: string, review: string): void {
    const item = { type, id: `review-${seq}`, review };
    this.onItem?.(item);
    this.notify('item/started', { turnId, item, startedAtMs: Date.parse(ts) });
    this.notify('item/completed', { turnId, item, completedAtMs: Date.parse(ts) });
  }

  private notify(method: string, params: object): void {
    this.messages.push({ method, params: { threadId: this.threadId, ...params } });
  }
}
