/** The task shell's part: the edges of turns, and what happens to the thread between them. */
import type { EventOf, ThreadEvent } from '../../../protocol/events.ts';
import { reviewText } from '../../../protocol/review.ts';
import { totalTokens } from '../../../protocol/usage.ts';
import { count, duration, spaced } from '../figures.ts';
import type { Draft } from './draft.ts';

/** Returns whether the event was the shell's. */
export function tellShell(draft: Draft, event: ThreadEvent): boolean {
  const { excerpts } = draft;
  switch (event.type) {
    case 'turn.started': {
      const label = `${event.turn_id}${event.task.kind === 'regular' ? '' : ` (${event.task.kind})`}`;
      const span = draft.open('turn', { kind: 'turn', lane: 'shell', label });
      const note = Object.entries(event.options).map(([name, value]) => `${spaced(name)}: ${value}`);
      draft.tell('shell', 'turn_start', `The shell starts ${label}`, { span, note: note.join(', ') || undefined });
      return true;
    }
    case 'turn.halting':
      draft.tell('shell', 'halt', `The turn is told to end: ${event.reason ?? spaced(event.status)}`, {
        tone: 'trouble',
      });
      return true;
    case 'turn.completed':
      endTurn(draft, event);
      return true;
    case 'thread.configured': {
      const settings = Object.entries(event.settings).map(([name, value]) => `${spaced(name)} ${String(value)}`);
      draft.tell('queue', 'other', `The settings change: ${settings.join(', ')}`);
      return true;
    }
    case 'thread.forked':
      draft.tell('shell', 'fork', `Forked from ${event.from_thread_id} after ${event.from_turn_id}`, {
        thread: event.from_thread_id,
      });
      return true;
    case 'thread.rolled_back':
      for (const moment of draft.moments) if (moment.seq > event.to_seq) moment.undone = true;
      draft.tell('shell', 'rollback', `Rolled back to the end of ${event.to_turn_id}`);
      return true;
    case 'thread.closed':
      draft.tell('shell', 'other', 'The thread is closed');
      return true;
    case 'workspace.restored':
      draft.tell(draft.control, 'workspace', `The workspace is restored on the host ${event.host}`, {
        note: event.setup && `setup: exit ${event.setup.exit_code ?? 'unknown'}`,
        excerpts: excerpts.of('Output of the setup', event.setup?.output, 'code'),
      });
      return true;
    case 'workspace.pulled':
      draft.tell('queue', 'other', `A person pulls the workspace into ${event.folder}`);
      return true;
    case 'review.completed':
      draft.tell('turn', 'other', `The review finds the change ${event.verdict}`, {
        note: count(event.findings.length, 'finding'),
        excerpts: excerpts.of('Review', reviewText(event)),
      });
      return true;
    case 'shell.started':
      draft.tell('queue', 'other', `A person runs ${event.command}`, { tone: 'input' });
      return true;
    case 'shell.completed':
      draft.tell('queue', 'other', `The person’s command ends: ${event.command}`, {
        note: event.exit_code === null ? undefined : `exit ${event.exit_code}`,
        excerpts: [...excerpts.of('Command', event.command, 'code'), ...excerpts.of('Output', event.output, 'code')],
      });
      return true;
    default:
      return false;
  }
}

function endTurn(
  draft: Draft,
  { turn_id, status, reason, last_agent_message, usage, steps }: EventOf<'turn.completed'>,
) {
  draft.closeWhere(({ kind }) => kind !== 'input' && kind !== 'turn');
  if (status === 'completed' && steps > 0) draft.tell('turn', 'done', 'No further step: nothing asks for one');
  const tone = status === 'completed' ? undefined : 'trouble';
  const span = draft.conclude('turn', { note: spaced(status), tone, usage });
  const figures = [duration(draft.at - (span?.start ?? 0)), count(steps, 'step'), count(totalTokens(usage), 'token')];
  draft.tell('shell', 'turn_end', `The shell ends ${turn_id}: ${spaced(status)}${reason ? ` (${reason})` : ''}`, {
    span,
    tone,
    note: figures.join(', '),
    excerpts: [...draft.excerpts.of('Reason', reason), ...draft.excerpts.of('Last message', last_agent_message)],
  });
}
