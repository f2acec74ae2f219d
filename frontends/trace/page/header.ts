import { count, totals } from '../figures.ts';
import type { Story } from '../story.ts';
import { el } from './dom.ts';

/** A link to a thread that is in this file, or else its name as text. */
export type Linker = (threadId: string, name?: string) => HTMLElement;

export function linkerFor(stories: readonly Story[]): Linker {
  const held = new Set(stories.map(({ thread_id }) => thread_id));
  return (threadId, name = threadId) =>
    held.has(threadId)
      ? el('a', { href: `#${threadId}` }, name)
      : el('span', { title: `Not in this file. Run: longhaul trace ${threadId}` }, name);
}

export function drawHeader(story: Story, link: Linker): HTMLElement {
  const { thread_id, title, status, model, parent, ui_url, agents, moments } = story;
  const tone = ['completed', 'idle', 'running', 'parked', 'closed'].includes(status) ? undefined : 'trouble';
  const skipped = (moments[0]?.n ?? 1) - 1;
  const open = status === 'running' || status === 'parked';
  return el(
    'header',
    {},
    el(
      'p',
      { class: 'place' },
      el('b', {}, 'Longhaul trace'),
      el('span', {}, thread_id),
      parent && el('span', {}, 'Subagent of ', link(parent)),
      ui_url && el('a', { class: 'outside', href: ui_url, target: '_blank', rel: 'noreferrer' }, 'Temporal UI'),
    ),
    el('h1', {}, title || 'Untitled thread'),
    el(
      'p',
      { class: 'totals' },
      el('span', { class: `status ${tone ?? ''}` }, open ? `${status} when traced` : status),
      ...[...totals(story), model].map((figure) => figure && el('span', {}, figure)),
      skipped > 0 && el('span', {}, `the first ${count(skipped, 'moment')} are only in --text`),
    ),
    agents.length > 0 &&
      el('nav', { 'aria-label': 'Subagents' }, 'Subagents', ...agents.map(({ thread_id: id, name }) => link(id, name))),
  );
}

export function drawLegend(): HTMLElement {
  const swatches = {
    step: 'Step',
    stream: 'Model',
    call: 'Tool call',
    input: 'Input',
    trouble: 'Failed or blocked',
    wait: 'Waiting',
  };
  const keys = { '← →': 'moment', 'Shift ← →': 'step', 'N P': 'input or trouble', Space: 'play', '+ −': 'zoom' };
  return el(
    'footer',
    {},
    el(
      'p',
      {},
      ...Object.entries(swatches).map(([kind, name]) => el('span', {}, el('i', { class: `bar ${kind}` }), name)),
    ),
    el('p', { class: 'keys' }, ...Object.entries(keys).map(([key, does]) => el('span', {}, el('kbd', {}, key), does))),
  );
}
