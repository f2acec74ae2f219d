/** When each input arrived, and when the model saw it. */
import type { EventOf, ThreadEvent } from '../../../protocol/events.ts';
import { duration } from '../figures.ts';
import { type Draft, quoted } from './draft.ts';

const NOUNS = { prompt: 'prompt', steer: 'steer', inject: 'injection', followup: 'followup', mail: 'mail' };

export const inputKey = (id: string): string => `input/${id}`;

/** Returns whether the event was the queue's. */
export function tellQueue(draft: Draft, event: ThreadEvent): boolean {
  switch (event.type) {
    case 'input.admitted':
      arrive(draft, event);
      return true;
    case 'input.delivered':
      deliver(draft, event);
      return true;
    case 'input.refused':
      draft.tell('queue', 'other', `An input is refused: ${event.message}`, { tone: 'trouble' });
      return true;
    case 'input.blocked': {
      const span = draft.close(inputKey(event.input_id), { tone: 'trouble' });
      const more = { span, tone: 'trouble', excerpts: draft.excerpts.of('Reason', event.reason) } as const;
      draft.tell('turn', 'hook', `The ${span?.note ?? 'input'} is blocked, and the model never sees it`, more);
      return true;
    }
    case 'input.withdrawn': {
      const span = draft.close(inputKey(event.input_id));
      draft.tell('queue', 'other', `The ${span?.note ?? 'input'} is withdrawn: ${quoted(span?.label ?? '')}`, { span });
      return true;
    }
    default:
      return false;
  }
}

function arrive(draft: Draft, { input, answer }: EventOf<'input.admitted'>): void {
  const topic = answer.status === 'started' && input.delivery !== 'mail' ? 'prompt' : input.delivery;
  const noun = NOUNS[topic] ?? topic;
  const span = draft.open(inputKey(input.id), {
    ...{ kind: 'input', lane: 'queue', tone: 'input' },
    ...{ label: input.preview || noun, note: noun },
  });
  const subject = topic === 'mail' ? 'Mail' : `${topic === 'inject' ? 'An' : 'A'} ${noun}`;
  const text = input.preview ? `${subject} arrives: ${quoted(input.preview)}` : 'A request arrives';
  const note = input.now ? 'closes the open stream' : undefined;
  draft.tell('queue', topic, text, { span, note, tone: 'input', thread: input.from });
}

function deliver(draft: Draft, { input_id, text, step, from, images = [] }: EventOf<'input.delivered'>): void {
  const label = images.length > 0 ? `Text, beside ${images.length} image${images.length > 1 ? 's' : ''}` : 'Text';
  const span = draft.close(inputKey(input_id), { excerpts: draft.excerpts.of(label, text) });
  const arrival = span && draft.moments[span.from - 1];
  if (!arrival || arrival.topic === 'prompt') return;
  const waited = duration(draft.at - span.start);
  arrival.note = `seen ${waited} later, in step ${step}`;
  const more = { span, note: `after ${waited} in the queue`, tone: 'input', thread: from } as const;
  draft.tell('turn', 'delivery', `The model gets the ${span.note}: ${quoted(text)}`, more);
}
