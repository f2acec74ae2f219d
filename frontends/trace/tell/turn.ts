/** The turn's part: why each step ran, what the hooks said, compactions and parks. */
import type { EventOf, StepReason, ThreadEvent } from '../../../protocol/events.ts';
import type { HookEvent, HookResult } from '../../../protocol/hooks.ts';
import { count, duration, spaced } from '../figures.ts';
import type { Lane } from '../story.ts';
import { type Draft, quoted } from './draft.ts';

const REASONS: Record<StepReason, string> = {
  first_input: 'first input',
  tool_results: 'tool results',
  steer: 'steer',
  mail: 'mail',
  end_turn_false: 'the model asked to go on',
  stop_hook: 'stop hook',
  compaction: 'after compaction',
  output_limit: 'output limit reached',
  yield: 'new lap',
};

const VERDICTS: Record<HookResult['status'], string> = {
  completed: 'passes',
  blocked: 'blocks',
  stopped: 'says stop',
  failed: 'fails',
};

const ADVICE: Record<Exclude<EventOf<'message.added'>['source'], 'stop_hook'>, string> = {
  output_schema: 'The answer does not fit its schema, and goes back to the model',
  hook_context: 'A hook adds context for the model',
  nudge: 'The model is told that it repeats itself',
  output_limit: 'The model is told to continue its answer',
  workspace: 'The model is told of a change to its workspace',
};

export class TurnTeller {
  /** The stop hooks have let a lap end. Whatever the turn does next, the shell has run another. */
  private lapEnded = false;

  constructor(private readonly draft: Draft) {}

  /** Laps write no event, so this comes before the event that shows that one has begun. */
  noticeLap(event: ThreadEvent): void {
    const resumes =
      ['step.started', 'input.delivered', 'input.blocked', 'compaction.started'].includes(event.type) ||
      (event.type === 'hook.started' && !isStop(event.event));
    if (resumes && this.lapEnded) this.draft.tell('shell', 'lap', 'Input is pending, so the shell runs another lap');
    const blocks = event.type === 'message.added' && ['stop_hook', 'output_schema'].includes(event.source);
    if (resumes || blocks || event.type === 'turn.completed') this.lapEnded = false;
    if (event.type === 'hook.completed' && isStop(event.event)) this.lapEnded = true;
    if (event.type === 'step.started' && event.reasons.includes('yield')) {
      this.draft.tell('shell', 'yield', 'The turn yields, and the shell runs another lap');
    }
  }

  /** Returns whether the event was the turn's. */
  tell(event: ThreadEvent): boolean {
    const { draft } = this;
    switch (event.type) {
      case 'step.started': {
        const note = event.reasons.map((reason) => REASONS[reason] ?? spaced(reason)).join(' + ');
        const span = draft.open('step', { kind: 'step', lane: 'turn', label: `Step ${event.step}`, note });
        draft.tell('turn', 'step', `${span.label}: ${note}`, { span });
        return true;
      }
      case 'step.completed':
        draft.close('step', { usage: event.usage });
        return true;
      case 'hook.started':
        startHook(draft, event);
        return true;
      case 'hook.completed':
        endHook(draft, event);
        return true;
      case 'message.added':
        // The hook's verdict has already told of a stop hook's prompt.
        if (event.source === 'stop_hook') return true;
        draft.tell(event.source === 'hook_context' ? draft.control : 'turn', 'advice', adviceOf(event.source), {
          excerpts: draft.excerpts.of('Message', event.text),
        });
        return true;
      case 'compaction.started': {
        const span = draft.open('compaction', { kind: 'compaction', lane: 'turn', label: 'Compaction' });
        const text = event.trigger === 'auto' ? 'The context is full, so the turn compacts' : 'The turn compacts';
        draft.tell('turn', 'compaction', text, { span, note: count(event.tokens, 'token') });
        return true;
      }
      case 'compaction.completed': {
        const excerpts = draft.excerpts.of('New context', event.items.map(({ text }) => text).join('\n\n'));
        const span = draft.conclude('compaction', { usage: event.usage, excerpts });
        const note = `down to ${count(event.tokens, 'token')}`;
        draft.tell('turn', 'compaction', 'A summary replaces the conversation', { span, note });
        return true;
      }
      case 'turn.parked':
        park(draft, event);
        return true;
      case 'turn.resumed': {
        const span = draft.close('park');
        draft.tell('turn', 'park', 'The turn resumes', {
          span,
          note: span && `after ${duration(draft.at - span.start)}`,
        });
        return true;
      }
      default:
        return false;
    }
  }
}

function adviceOf(source: keyof typeof ADVICE): string {
  return ADVICE[source] ?? `The loop tells the model something (${spaced(source)})`;
}

function park(draft: Draft, { cause, reason, retry_at, ts }: EventOf<'turn.parked'>): void {
  draft.close('compaction', { tone: 'trouble' });
  const excerpts = draft.excerpts.of('Reason', reason);
  const span = draft.open('park', { kind: 'park', lane: 'turn', label: `Parked: ${cause}`, tone: 'wait', excerpts });
  const note = retry_at && `tries again in ${duration(Math.max(Date.parse(retry_at) - Date.parse(ts), 0))}`;
  draft.tell('turn', 'park', `The turn parks (${cause}): ${reason}`, { span, note, tone: 'wait' });
}

function startHook(draft: Draft, { run, event, hook_id, command }: EventOf<'hook.started'>): void {
  const label = hook_id === 'until' ? '--until check' : `${event} hook`;
  const excerpts = draft.excerpts.of('Command', command, 'code');
  const span = draft.open(`hook/${run}`, {
    kind: isStop(event) ? 'stop_hook' : 'hook',
    lane: laneOf(event),
    label,
    excerpts,
  });
  if (isStop(event)) draft.tell('turn', 'stop_hook', `The model is done, so the ${label} runs`, { span });
}

function endHook(draft: Draft, hook: EventOf<'hook.completed'>): void {
  const { run, event, status, reason, message, allowed, updated_input, duration_ms } = hook;
  const tone = status === 'completed' ? undefined : 'trouble';
  const verdict = allowed ? 'allows the call' : updated_input ? 'rewrites the call' : (VERDICTS[status] ?? status);
  const span = draft.conclude(`hook/${run}`, { tone, note: verdict });
  const text = `The ${span?.label ?? 'hook'} ${verdict}${reason ? `: ${quoted(reason)}` : ''}`;
  draft.tell(laneOf(event), isStop(event) ? 'stop_hook' : 'hook', text, {
    span,
    tone,
    note: duration(duration_ms),
    excerpts: [...draft.excerpts.of('Reason', reason), ...draft.excerpts.of('Message', message)],
  });
}

function isStop(event: HookEvent): boolean {
  return event === 'Stop' || event === 'SubagentStop';
}

function laneOf(event: HookEvent): Lane {
  return ['PreToolUse', 'PermissionRequest', 'PostToolUse'].includes(event) ? 'sampling' : 'turn';
}
