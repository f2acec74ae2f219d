import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { DeltaBeat } from '../../activities/sampling/delta-beat.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** How long each of these streams waits, if they all ask now. */
function waits(beat: DeltaBeat, streams: number) {
  const start = Date.now();
  return Promise.all(Array.from({ length: streams }, () => beat.next().then(() => Date.now() - start)));
}

test.for([
  [1, 40],
  [4, 40],
  [30, 300],
  [5000, 1000],
] as const)('%i streams write together after %i ms, and one alone after 40 ms again', async ([streams, ms]) => {
  const beat = new DeltaBeat();
  const [crowd] = await Promise.all([waits(beat, streams), vi.runAllTimersAsync()]);
  expect(new Set(crowd)).toEqual(new Set([ms]));
  const [alone] = await Promise.all([waits(beat, 1), vi.runAllTimersAsync()]);
  expect(alone).toEqual([40]);
});

test('a stream that comes late joins the beat that is on its way', async () => {
  const beat = new DeltaBeat();
  const early = waits(beat, 1);
  await vi.advanceTimersByTimeAsync(30);
  const all = await Promise.all([early, waits(beat, 1), vi.runAllTimersAsync()]);
  expect(all.slice(0, 2)).toEqual([[40], [10]]);
});
