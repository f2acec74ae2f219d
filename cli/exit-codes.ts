import type { TurnStatus } from '../protocol/events.ts';

export const EXIT = { ok: 0, failed: 1, usage: 2, cutShort: 3, interrupted: 130 } as const;

export const EXIT_OF_TURN: Record<TurnStatus, number> = {
  completed: EXIT.ok,
  failed: EXIT.failed,
  stopped: EXIT.cutShort,
  limit_reached: EXIT.cutShort,
  interrupted: EXIT.interrupted,
};
