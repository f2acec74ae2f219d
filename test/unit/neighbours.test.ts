import { describe, expect, test, vi } from 'vitest';
import { warnOfNeighbours } from '../../store/changes/neighbours.ts';
import type { Store } from '../../store/store.ts';
import { completeTurn } from '../../store/turns.ts';
import { createThread, notesOf, opened, runningThread, storeKinds } from '../support/stores.ts';

/** The threads that a new job in `cwd` is warned of. */
async function neighboursIn(store: Store, cwd: string) {
  const id = crypto.randomUUID();
  await createThread(store, id, { cwd });
  await warnOfNeighbours(store, await store.state(id));
  return (await notesOf(store, id)).map((warning) => warning.split(' ')[1]);
}

describe.each(storeKinds())('on $kind', ({ newStore }) => {
  test('a neighbour works in the same folder, around it or within it, on the same host, now', async () => {
    const store = await opened(await newStore());
    await runningThread(store, 'near', { cwd: '/é😀/a_%' });
    await runningThread(store, 'far', { cwd: '/other', host: 'elsewhere' });

    for (const cwd of ['/é😀/a_%', '/é😀/a_%/deep', '/é😀', '/']) {
      expect(await neighboursIn(store, cwd), cwd).toEqual(['near']);
    }
    for (const cwd of ['/é😀/a_%b', '/é😀/a', '/é😀/A_%', '/é😀/ab', '/other']) {
      expect(await neighboursIn(store, cwd), cwd).toEqual([]);
    }
    await store.transact('near', (tx) => completeTurn(tx, 'turn-1', { status: 'completed' }));
    expect(await neighboursIn(store, '/é😀')).toEqual([]);
  });

  test('of many open turns, one is read', async () => {
    const store = await opened(await newStore());
    for (let job = 0; job < 20; job++)
      await runningThread(store, `job-${job}`, { cwd: job < 10 ? `/own/${job}` : '/crowded' });
    const reads = vi.spyOn(store, 'findState');

    expect(await neighboursIn(store, '/crowded')).toEqual([expect.stringMatching(/^job-1\d$/)]);

    expect(reads.mock.calls.filter(([id]) => id.startsWith('job-'))).toHaveLength(1);
  });
});
