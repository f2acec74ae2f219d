import { expect, onTestFinished, test, vi } from 'vitest';
import { Backend } from '../../client/backend.ts';
import { watch } from '../../client/watch.ts';
import { openStore } from '../../store/open.ts';
import { scratchFolder } from '../support/settings-home.ts';
import { OPENING } from '../support/trace.ts';

/** Nothing here reaches Temporal, and the clock moves only when a test says so. */
async function backendOnFakeClock() {
  const env = { LONGHAUL_HOME: scratchFolder(), TEMPORAL_ADDRESS: '127.0.0.1:1' };
  const backend = new Backend(env, await openStore(env));
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'] });
  onTestFinished(() => (vi.useRealTimers(), backend.close()));
  return backend;
}

test('a call is tried for 20 s and then once more, and its error names the cause', async () => {
  const backend = await backendOnFakeClock();
  const tries: boolean[] = [];

  const calling = backend.persistently(async (_, isLastTry) => {
    tries.push(isLastTry);
    vi.setSystemTime(Date.now() + 8000);
    throw new Error('No answer');
  });

  await expect(calling).rejects.toThrow('Temporal at 127.0.0.1:1 failed: No answer.');
  expect(tries).toEqual([false, false, false, true]);
});

test('a hundred watches of silent turns ask Temporal no more often than ten would at first', async () => {
  const backend = await backendOnFakeClock();
  await backend.store.create('job', (tx) => OPENING.map((event) => tx.append(event.type, event)));
  const ask = vi.spyOn(backend, 'closeIfAbandoned').mockResolvedValue();

  for (let count = 0; count < 100; count++)
    watch(backend, 'job', { from: 3 })
      .next()
      .catch(() => {});
  await vi.advanceTimersByTimeAsync(60_000);

  expect(ask.mock.calls.length).toBeGreaterThanOrEqual(100);
  expect(ask.mock.calls.length).toBeLessThanOrEqual(300);
});
