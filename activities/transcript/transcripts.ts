/** Keeps recent threads' conversations folded, so that a step reads only the events since the last. */
import { LRUCache } from 'lru-cache';
import type { EventBody, ThreadEvent } from '../../protocol/events.ts';
import { reviewText } from '../../protocol/review.ts';
import type { ThreadState } from '../../protocol/thread-state.ts';
import { isRolledBack } from '../../store/history.ts';
import type { Store } from '../../store/store.ts';
import { Conversation } from './conversation.ts';

/** In characters of text. The wire layer holds about as much again, serialised. */
const BUDGET = 48_000_000;

const TYPES: EventBody['type'][] = [
  'turn.started',
  'turn.completed',
  'review.completed',
  'context.updated',
  'input.delivered',
  'message.added',
  'item.completed',
  'tool.completed',
  'sample.completed',
  'sample.retrying',
  'request.repaired',
  'step.completed',
  'compaction.completed',
];

class Transcript {
  /** Of the last event that was folded. */
  seq = 0;
  private readonly main = new Conversation();
  /** A reviewer sees none of the thread's history, and the thread sees only its findings. */
  private review?: Conversation;

  get current(): Conversation {
    return this.review ?? this.main;
  }

  apply(event: ThreadEvent): void {
    if (event.seq <= this.seq) return;
    this.seq = event.seq;
    if (event.type === 'turn.started' && event.task.kind === 'review') this.review = new Conversation();
    if (event.type === 'turn.completed') this.review = undefined;
    if (event.type === 'review.completed') {
      const asked = this.review?.request.map(({ text }) => text).join('\n');
      const text = `<code_review>\nThe user asked a reviewer: ${asked}\n\nIt reported:\n${reviewText(event)}\n</code_review>`;
      this.main.push({ type: 'prompt', role: 'user', text });
    }
    this.current.apply(event);
  }
}

export class Transcripts {
  private readonly cached: LRUCache<string, { transcript: Transcript; lineage: string }>;

  constructor(
    private readonly store: Store,
    maxThreads: number,
  ) {
    this.cached = new LRUCache({ max: maxThreads, maxSize: BUDGET });
  }

  /** The conversation as of `state`, or later. Do not change it. */
  async of(state: ThreadState): Promise<Conversation> {
    // A rollback changes the past, and so does a new thread under a pruned one's id.
    const lineage = `${state.created_at}/${state.rollbacks.length}`;
    const known = this.cached.get(state.id);
    const transcript = known?.lineage === lineage ? known.transcript : new Transcript();
    for await (const event of this.store
      .log(state.id)
      .events({ after: transcript.seq, through: state.seq, types: TYPES })) {
      if (!isRolledBack(state, event.seq)) transcript.apply(event);
    }
    transcript.seq = Math.max(transcript.seq, state.seq);
    this.cached.set(state.id, { transcript, lineage }, { size: Math.min(1 + transcript.current.size, BUDGET) });
    return transcript.current;
  }
}
