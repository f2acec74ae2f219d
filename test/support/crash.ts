import { expect, vi } from 'vitest';
import type { Thread, ThreadEvent } from '../../index.ts';
import { eventsOf, gate, type Rig } from './rig.ts';

export const GATED_TOOLS = new URL('../fixtures/gated-tools.js', import.meta.url);

/** A command that notes in the file `ran` that it has started, and goes on once there is a file `go`. */
export function gatedCommand(name: string, then = 'true') {
  return `echo ${name} >> ran; ${gate('go')}; ${then}`;
}

/** Waits until so many runs are noted in the file `ran`. */
export function started(rig: Rig, runs = 1) {
  return until(() => (rig.read('ran') ?? '').split('\n').length > runs);
}

export function until<T>(check: () => T | Promise<T>) {
  return vi.waitUntil(check, { timeout: 90_000, interval: 20 });
}

/** Watches from now to the end of a turn. The function that it returns checks that nothing was missed. */
export function watchThroughout(thread: Thread) {
  const watching = (async () => {
    const seen: ThreadEvent[] = [];
    for await (const event of thread.watch()) if (seen.push(event) && event.type === 'turn.completed') break;
    return seen;
  })();
  watching.catch(() => {});
  return async () => expect(await watching).toEqual(await eventsOf(thread));
}
