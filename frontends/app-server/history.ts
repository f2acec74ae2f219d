import type { Thread } from '../../client/thread.ts';
import { Feed } from './feed.ts';
import type { Host } from './host.ts';
import { type TurnShape, turnShape } from './shapes.ts';

export interface History {
  /** Without those that were rolled back. The open one has the items that are complete. */
  turns: TurnShape[];
  /** It has taken the same events, so watching can go on from here with no gap and no repeat. */
  feed: Feed;
}

export async function readHistory(host: Host, thread: Thread): Promise<History> {
  const feed = new Feed(host, thread.id);
  const turns: TurnShape[] = [];
  feed.onItem = (item) => turns.at(-1)?.items.push(item);
  for await (const event of thread.events()) {
    const open = feed.state.turn;
    if (event.type === 'turn.started') turns.push({ ...turnShape(event.turn_id ?? '', event.ts), itemsView: 'full' });
    if (event.type === 'thread.rolled_back') turns.length = turns.findIndex(({ id }) => id === event.to_turn_id) + 1;
    feed.take(event);
    if (event.type === 'turn.completed' && open) {
      const items = turns.pop()?.items ?? [];
      turns.push({ ...turnShape(open.id, open.started_at, event), items, itemsView: 'full' });
    }
  }
  feed.onItem = undefined;
  return { turns, feed };
}
