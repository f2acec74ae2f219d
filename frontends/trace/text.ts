/** The story for a terminal: a line for each moment, set in by the depth of its layer. */
import { clock, totals } from './figures.ts';
import { type Lane, LAYERS, type Story } from './story.ts';

const INDENTS: Record<Lane, string> = { queue: '', shell: '', turn: '  ', sampling: '    ' };

export function* traceLines(stories: readonly Story[]): Generator<string> {
  for (const [lane, { question }] of Object.entries(LAYERS)) yield `${lane.padEnd(8)}  ${question}`;
  for (const story of stories) for (const line of linesOf(story)) yield inert(line);
}

function* linesOf(story: Story): Generator<string> {
  const { thread_id, parent, title, status, ui_url, moments } = story;
  yield '';
  yield `${parent ? 'Subagent' : 'Thread'} ${thread_id}${title && `: ${title}`}`;
  yield [status, ...totals(story)].join(' · ');
  if (ui_url) yield ui_url;
  yield '';
  const width = Math.max(clock(story.duration).length, 7);
  for (const { at, lane, text, note, undone } of moments) {
    const remarks = `${note ? ` (${note})` : ''}${undone ? ' [rolled back]' : ''}`;
    yield `${clock(at).padStart(width)}  ${lane.padEnd(8)}  ${INDENTS[lane]}${text}${remarks}`;
  }
}

/** Spells out whatever a terminal would obey, or would reorder the line by. */
function inert(line: string): string {
  return line.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
