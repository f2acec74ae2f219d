import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Rpc } from '../../frontends/app-server/rpc.ts';
import { Session } from '../../frontends/app-server/session.ts';
import { lineChannel } from '../../frontends/app-server/stdio.ts';

test('for a client that does not read, the server reads no more requests and no more of the log', async () => {
  const taken = { requests: 0, events: 0 };
  async function* count(what: keyof typeof taken) {
    while (taken[what] < 1000) yield JSON.stringify({ id: taken[what]++, method: 'any' });
  }
  const rpc = new Rpc({ frames: count('requests'), write: () => new Promise(() => {}) });
  const feed = { state: { seq: 0 }, catchUp: () => [], take: () => [{ method: 'any', params: {} }] };
  new Session({} as any, rpc).watch({ id: 'job', watch: () => count('events') } as any, feed as any);
  void rpc.serve({ call: async () => ({}), answered: async () => {} });
  await setImmediate();

  expect(taken).toEqual({ requests: 1, events: 1 });
});

test('lines are whole wherever the input is cut, with a BOM, CRLF or no last line end', async () => {
  const bytes = Buffer.from('\ufeff"é"\r\n\n"two"\n"three"');
  for (let cut = 0; cut <= bytes.length; cut++) {
    const { frames } = lineChannel(Readable.from([bytes.subarray(0, cut), bytes.subarray(cut)]), process.stdout);
    expect(await Readable.from(frames).toArray()).toEqual(['"é"', '"two"', '"three"']);
  }
});
