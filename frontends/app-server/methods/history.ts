/** Reading threads. It needs only the store. */
import { z } from 'zod';
import type { ThreadStatus } from '../../../client/status.ts';
import { readHistory } from '../history.ts';
import { uuidOf } from '../ids.ts';
import { ofThread, pageOf, paging } from '../params.ts';
import { type Method, method } from '../session.ts';
import { threadShape, type TurnShape } from '../shapes.ts';

export const itemsView = z.enum(['notLoaded', 'summary', 'full']).nullish();

const text = z.string().nullish();
const texts = z.array(z.string()).nullish();
const filters = paging.extend({
  cwd: z.union([text, texts]),
  searchTerm: text,
  sortKey: text,
  archived: z.boolean().nullish(),
  parentThreadId: text,
  ancestorThreadId: text,
  attachedToThreadId: text,
  sectionId: text,
  includedThreadIds: texts,
  excludedThreadIds: texts,
});

export const HISTORY: Record<string, Method> = {
  'thread/read': method(ofThread.extend({ includeTurns: z.boolean().nullish() }), async (params, session) => {
    const thread = await session.thread(params.threadId);
    const turns = params.includeTurns ? (await readHistory(session.host, thread)).turns : [];
    return { thread: threadShape(session.host, await thread.status(), turns) };
  }),

  'thread/list': method(filters, async (params, { host }) => {
    const found = (await host.client.list()).filter((status) => matches(status, params));
    if ((params.sortKey ?? 'created_at') === 'created_at')
      found.sort((a, b) => b.created_at.localeCompare(a.created_at));
    if (params.sortDirection === 'asc') found.reverse();
    const page = pageOf(found, ({ thread_id }) => thread_id, params);
    return { ...page, data: page.data.map((status) => threadShape(host, status)) };
  }),

  'thread/turns/list': method(paging.extend({ ...ofThread.shape, itemsView }), async (params, session) => {
    const { turns } = await readHistory(session.host, await session.thread(params.threadId));
    return turnsPage(turns, params);
  }),

  'thread/items/list': method(paging.extend({ ...ofThread.shape, turnId: text }), async (params, session) => {
    const { turns } = await readHistory(session.host, await session.thread(params.threadId));
    const entries = turns
      .filter(({ id }) => !params.turnId || id === params.turnId)
      .flatMap(({ id: turnId, items }) => items.map((item) => ({ turnId, item })));
    return pageOf(params.sortDirection === 'desc' ? entries.reverse() : entries, ({ item }) => item.id, params);
  }),
};

/** The latest first, unless the client asks otherwise. */
export function turnsPage(
  turns: TurnShape[],
  params: z.infer<typeof paging> & { itemsView?: z.infer<typeof itemsView> },
): object {
  const page = pageOf(params.sortDirection === 'asc' ? turns : turns.toReversed(), ({ id }) => id, params);
  const view = params.itemsView ?? 'summary';
  const shown = ({ items }: TurnShape) => {
    if (view !== 'summary') return view === 'full' ? items : [];
    const ends = [
      items.find(({ type }) => type === 'userMessage'),
      items.findLast(({ type }) => type === 'agentMessage'),
    ];
    return ends.filter((item) => item !== undefined);
  };
  return { ...page, data: page.data.map((turn) => ({ ...turn, items: shown(turn), itemsView: view })) };
}

/** As in Codex, a thread is listed once it has had an input, and a subagent only under its parent. */
function matches({ thread_id, title, cwd, parent }: ThreadStatus, wanted: z.infer<typeof filters>): boolean {
  const id = uuidOf(thread_id);
  if (!title || wanted.archived || wanted.attachedToThreadId || wanted.sectionId) return false;
  if (wanted.excludedThreadIds?.includes(id) || wanted.includedThreadIds?.includes(id) === false) return false;
  if (wanted.cwd && ![wanted.cwd].flat().includes(cwd)) return false;
  if ((parent && uuidOf(parent)) !== (wanted.parentThreadId ?? wanted.ancestorThreadId ?? undefined)) return false;
  return `${thread_id}\n${title}`.toLowerCase().includes(wanted.searchTerm?.toLowerCase() ?? '');
}
