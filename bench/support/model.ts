/** The scripted model that every contender talks to. It answers at once, and times the gaps between its answers. */
import { type Incoming, Reply, serve } from '../../cli/demo/scripted-model.ts';

export type Model = Awaited<ReturnType<typeof benchModel>>;
export type Script = (reply: Reply, step: number) => unknown;

const MARK = '[job ';

/** For a client that does not stream. */
class WholeReply extends Reply {
  private readonly output: unknown[] = [];

  override emit({ type, item, response }: any) {
    if (type === 'response.output_item.done') this.output.push(item);
    if (response) {
      this.response.writeHead(200, { 'content-type': 'application/json' });
      this.response.write(JSON.stringify({ ...response, output: this.output }));
    }
    return this;
  }
}

export async function benchModel() {
  const jobs: ((incoming: Incoming) => unknown)[] = [];
  const server = await serve((incoming) => jobs[jobNumber(incoming.chunks)]!(incoming));
  return {
    url: server.url,
    [Symbol.asyncDispose]: () => server.close(),

    /** A job is known by the mark in its prompt. A gap runs from the end of a response to the next request's last byte. */
    job(script: Script, { streams = true } = {}) {
      const gaps: number[] = [];
      let step = 0;
      let endedAt: number | undefined;
      jobs.push(async (incoming) => {
        if (endedAt) gaps.push(performance.now() - endedAt);
        await script(streams ? new Reply(incoming) : new WholeReply(incoming), ++step);
        endedAt = performance.now();
      });
      return { prompt: `${MARK}${jobs.length - 1}] Do as the script says.`, gaps };
    },
  };
}

/** One call a step, and then an answer. The calls differ, or they would be taken for a model that is stuck. */
export function calling(tool: 'true' | 'nothing', steps: number): Script {
  return (reply, step) => {
    if (step > steps) return reply.answer('Done.');
    return (tool === 'true' ? reply.exec(`true ${step}`, { login: false }) : reply.call(tool, { step })).finish();
  };
}

/** Something that will happen, and when it did. */
export function moment() {
  let mark!: () => void;
  const at = new Promise<number>((resolve) => (mark = () => resolve(performance.now())));
  return { at, mark };
}

/** Reads no further than the prompt, so that a long request costs the server little. */
function jobNumber(chunks: Buffer[]) {
  for (const index of chunks.keys()) {
    const pair = Buffer.concat(chunks.slice(index, index + 2));
    const at = pair.indexOf(MARK);
    if (at >= 0) return parseInt(pair.toString('latin1', at + MARK.length, at + MARK.length + 10));
  }
  throw new Error('The request has no mark of a job.');
}
