/** One job, as a person drives it: a task, more input while it runs, and a watcher. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, Thread, ThreadEvent } from '../../index.ts';
import type { Random } from './random.ts';

const DELIVERIES = ['steer', 'steer', 'steer', 'inject', 'followup'] as const;
const INPUTS = 5;

export interface Sent {
  id: string;
  delivery: (typeof DELIVERIES)[number];
}

export interface FinishedJob {
  id: string;
  /** What the patches left in the workspace. */
  files: { names: string[]; left: string[]; right: string[] };
  /** Each was acknowledged before the next was sent. */
  sent: Sent[];
  watched: ThreadEvent[];
  /** By thread: the job's own, and those of its subagents. */
  logs: Map<string, ThreadEvent[]>;
}

interface Options {
  id: string;
  workspace: string;
  portable: boolean;
  random: Random;
  onEvent: (event: ThreadEvent) => void;
  signal: AbortSignal;
}

export async function runJob(client: Client, { id, workspace, portable, random, onEvent, signal }: Options) {
  /** A call that fails acknowledges nothing, so it is made again, as a person would. */
  async function insist<T>(call: () => Promise<T>): Promise<NonNullable<T>> {
    for (; ; await sleep(200, undefined, { signal })) {
      const result = await call().catch(() => undefined);
      if (result) return result;
    }
  }

  mkdirSync(workspace);
  for (const file of ['left', 'right']) writeFileSync(join(workspace, file), '');
  const { thread } = await insist(() => client.openThread({ id, cwd: workspace, portable }));
  const watched: ThreadEvent[] = [];
  const finished = new AbortController();
  void (async () => {
    for await (const event of thread.watch({ signal: finished.signal })) if (watched.push(event)) onEvent(event);
  })().catch(() => {});

  const sent: Sent[] = [];
  const until = `echo '{"session_id":"${id}","hook_event_name":"until"}' >> "$LEDGER/hooks"`;
  async function send(input: Sent) {
    const receipt = await insist(() => thread.send(input.id, { ...input, until }));
    if (receipt.status === 'not_submitted') throw new Error(`${id}: ${input.id} was refused: ${receipt.message}`);
    if (!sent.includes(input)) sent.push(input);
  }
  const settled = () => insist(() => logsOnceSettled(client, thread, sent));

  for (let number = 1; number < INPUTS; number++) {
    await send({ id: `input-${number}`, delivery: number === 1 ? 'steer' : random.pick(DELIVERIES) });
    await sleep(random.below(4000), undefined, { signal });
    // As a client does that died before it heard the answer.
    if (random.below(3) === 0) await send(random.pick(sent));
  }
  await settled();
  // It takes along what wakes nothing: injections, and mail that came after the last answer.
  await send({ id: `input-${INPUTS}`, delivery: 'steer' });
  const logs = await settled();
  await insist(async () => watched.length >= logs.get(id)!.length);
  finished.abort();
  const output = await insist(async () => {
    const result = await thread.shell('ls -A -I .git; echo =; cat left; echo =; cat right');
    return result.exit_code === 0 ? result.output : undefined;
  });
  const [names, left, right] = output.split('=').map((part) => part.split('\n').filter(Boolean));
  return { id, files: { names, left, right }, sent, watched, logs } satisfies FinishedJob;
}

/** Nothing, until every input is admitted, every turn has ended and every subagent has reported. */
async function logsOnceSettled(client: Client, thread: Thread, sent: Sent[]) {
  if ((await thread.status()).status !== 'idle') return undefined;
  const own = await logOf(thread);
  const logs = new Map([[thread.id, own]]);
  const admitted = ofType(own, 'input.admitted').map(({ input }) => input);
  for (const { agent_id } of ofType(own, 'agent.spawned')) {
    if (!admitted.some(({ id, from }) => from === agent_id && id.startsWith('report/'))) return undefined;
    logs.set(agent_id, await logOf(await client.thread(agent_id)));
  }
  const idle =
    own.findLast(({ type }) => type === 'turn.started' || type === 'turn.completed')?.type !== 'turn.started';
  return idle && sent.every((input) => admitted.some(({ id }) => id === input.id)) ? logs : undefined;
}

async function logOf(thread: Thread) {
  const events: ThreadEvent[] = [];
  for await (const event of thread.events()) events.push(event);
  return events;
}

export function ofType<Type extends ThreadEvent['type']>(log: ThreadEvent[], type: Type) {
  return log.filter((event) => event.type === type) as Extract<ThreadEvent, { type: Type }>[];
}
