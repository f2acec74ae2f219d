/** Events in, story out. It reads each event once and keeps none. */
import type { ThreadEvent } from '../../../protocol/events.ts';
import { blankState, fold } from '../../../protocol/fold.ts';
import { phaseOf, type ThreadState } from '../../../protocol/thread-state.ts';
import { spaced } from '../figures.ts';
import type { Story } from '../story.ts';
import { Draft } from './draft.ts';
import { Excerpts } from './excerpts.ts';
import { inputKey, tellQueue } from './queue.ts';
import { SamplingTeller } from './sampling.ts';
import { tellShell } from './shell.ts';
import { TurnTeller } from './turn.ts';

/** They say nothing of why the loop went on. */
const UNTOLD: ReadonlySet<string> = new Set([
  'thread.created',
  'context.updated',
  'agent.usage',
  'workspace.saved',
  'workspace.leased',
]);

interface Telling {
  /** Where the spans of an open turn end. */
  now: number;
  excerpts?: Excerpts;
}

export async function tell(
  threadId: string,
  events: AsyncIterable<ThreadEvent> | Iterable<ThreadEvent>,
  { now, excerpts = new Excerpts() }: Telling,
): Promise<Story> {
  const state = blankState(threadId);
  const draft = new Draft(excerpts);
  const [turn, sampling] = [new TurnTeller(draft), new SamplingTeller(draft)];
  const agents: Story['agents'] = [];
  let began: string | undefined;

  for await (const event of events) {
    fold(state, event);
    if (UNTOLD.has(event.type)) continue;
    began ??= event.ts;
    // Hosts' clocks differ, and the order of the log is the true one.
    Object.assign(draft, { seq: event.seq, at: Math.max(draft.at, Date.parse(event.ts) - Date.parse(began)) });
    turn.noticeLap(event);
    sampling.noticeEnd(event);
    const told = sampling.tell(event) || turn.tell(event) || tellQueue(draft, event) || tellShell(draft, event);
    if (!told) tellOther(draft, event);
    if (event.type === 'agent.spawned') agents.push({ thread_id: event.agent_id, name: event.name });
    if (event.type === 'turn.completed' || event.type === 'thread.forked') closeDropped(draft, state);
  }
  sampling.keepUnfinished();

  began ??= new Date(now).toISOString();
  const { moments, spans } = draft;
  const number = (kind: string) => spans.filter((span) => span.kind === kind).length;
  return {
    ...{ thread_id: threadId, title: state.title, model: state.model, parent: state.parent?.thread_id, began },
    status: state.turn || !state.last_turn ? phaseOf(state) : spaced(state.last_turn.status),
    duration: Math.max(draft.at, state.turn ? now - Date.parse(began) : 0),
    counts: { turns: state.turns, steps: number('step'), calls: number('call') },
    ...{ usage: state.usage, agents, moments, spans },
  };
}

/** A warning, or an event that a later version wrote. */
function tellOther(draft: Draft, event: ThreadEvent): void {
  if (event.type === 'warning') {
    const excerpts = draft.excerpts.of('Warning', event.message);
    draft.tell(draft.control, 'other', `Warning: ${event.message}`, { tone: 'trouble', excerpts });
  } else {
    const { seq, ts, thread_id, turn_id, type, ...fields } = event;
    const excerpts = draft.excerpts.of('Fields', JSON.stringify(fields, null, 2), 'code');
    draft.tell(draft.control, 'unknown', `Event ${type}`, { excerpts });
  }
}

/** Some inputs leave the queue with no event of their own, such as the request for a compaction. */
function closeDropped(draft: Draft, { queue }: ThreadState): void {
  const waiting = new Set(queue.map(({ id }) => inputKey(id)));
  draft.closeWhere(({ kind }, key) => kind === 'input' && !waiting.has(key));
}
