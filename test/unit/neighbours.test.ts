import { describe, expect, test, vi } from 'vitest';
import { warnOfNeighbours } from '../../store/changes/neighbours.ts';
import type { Store } from '../../store/store.ts';
import { completeTurn } from '../../store/turns.ts';
import { notesOf, opened, storeKinds } from '../support/stores.ts';

function create(store: Store, id: string, cwd: string, more = {}) {
  return store.create(id, (tx) => tx.append('made', { type: 'thread.created', cwd, host: 'h', settings: {}, ...more }));
}

async function startJob(store: Store, id: string, cwd: string, more = {}) {
  await create(store, id, cwd, more);
  await store.transact(id, (tx) =>
    tx.append('start', { type: 'turn.started', task: { kind: 'regular' }, inputs: [], options: {}, shell: 's' }),
  );
}

/** The threads that a new job in `cwd` is warned of. */
async function neighboursIn(store: Store, cwd: string) {
  const id = crypto.randomUUID();
  await create(store, id, cwd);
  await warnOfNeighbours(store, await store.state(id));
  return (await notesOf(store, id)).map((warning) => warning.split(' ')[1]);
}

describe.each(storeKinds())('on $kind', ({ newStore }) => {
  test('a neighbour works in the same folder, around it or within it, on the same host, now', async () => {
    const store = await opened(await newStore());
    await startJob(store, 'near', '/é😀/a_%');
    await startJob(store, 'far', '/other', { host: 'elsewhere' });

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
    for (let job = 0; job < 20; job++) await startJob(store, `job-${job}`, job < 10 ? `/own/${job}` : '/crowded');
    const reads = vi.spyOn(store, 'findState');

    expect(await neighboursIn(store, '/crowded')).toEqual([expect.stringMatching(/^job-1\d$/)]);

    expect(reads.mock.calls.filter(([id]) => id.startsWith('job-'))).toHaveLength(1);
  });
});
