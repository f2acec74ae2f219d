import type { Thread } from '../../index.ts';
import type { Exchange } from './model.ts';
import { eventOf, type Rig, startRig } from './rig.ts';

/** A thread with the requests that it makes. */
export interface Agent {
  thread: Thread;
  next(): Promise<Exchange>;
}

/** A rig whose requests are sorted by thread, and a parent that has been sent `U`. */
export async function startFamily(rigOptions?: Parameters<typeof startRig>[0], sendOptions = {}) {
  const rig = await startRig(rigOptions);
  const requestOf = sortByThread(rig);
  const agentOf = (thread: Thread): Agent => {
    let taken = 0;
    return { thread, next: () => requestOf(thread.id, taken++) };
  };
  const known = new Set<string>();
  /** The next subagent that `parent` spawns, once it has made its first request. */
  const childOf = async (parent: Agent) => {
    const { agent_id } = await eventOf(parent.thread, 'agent.spawned', (event) => !known.has(event.agent_id));
    known.add(agent_id);
    await requestOf(agent_id, 0);
    return agentOf(await rig.client.thread(agent_id));
  };
  /** Answers the next request of `parent` by spawning a subagent. */
  const spawn = async (parent: Agent, args = {}) => {
    (await parent.next()).call('spawn_agent', { task: 'T', ...args }).finish();
    return childOf(parent);
  };
  const parent = agentOf(await rig.thread());
  await parent.thread.send('U', sendOptions);
  return { rig, parent, spawn, childOf };
}

/** How a message from this agent appears in a story. */
export function mailFrom({ thread }: Agent, text: string) {
  return `U:<agent_message from="${thread.id}">\n${text}\n</agent_message>`;
}

export function toolNames({ body }: Exchange): string[] {
  return body.tools.map((tool) => tool.name ?? tool.function.name);
}

function sortByThread({ model }: Rig) {
  const slots = new Map<string, { request: Promise<Exchange>; fill(exchange: Exchange): void }>();
  const counts = new Map<string, number>();
  const slot = (key: string) => {
    let fill;
    if (!slots.has(key)) slots.set(key, { request: new Promise((resolve) => (fill = resolve)), fill });
    return slots.get(key)!;
  };
  model.script((exchange) => {
    const count = counts.get(exchange.threadId) ?? 0;
    counts.set(exchange.threadId, count + 1);
    slot(`${exchange.threadId}/${count}`).fill(exchange);
  });
  return (threadId: string, place: number) => slot(`${threadId}/${place}`).request;
}
