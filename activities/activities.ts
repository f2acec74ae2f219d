import type { Attempts } from './attempts.ts';
import { compact } from './compaction/compact.ts';
import { runStopHooks } from './hooks/stop.ts';
import { deliverNotice } from './notify/deliver.ts';
import { sample } from './sampling/sample.ts';
import { admit } from './shell/admit.ts';
import { decide } from './shell/decide.ts';
import { ignoreSignal } from './shell/ignore-signal.ts';
import { startScheduled } from './shell/scheduled.ts';
import { closeTurn, haltTurn, openThread } from './shell/turns.ts';
import { runUserCommand } from './shell/user-command.ts';
import { runTool } from './tools/run-tool.ts';
import { place } from './workspace/lease.ts';

/** By the names that histories know them by. */
const WORK = {
  openThread,
  admit,
  haltTurn,
  decide,
  ignoreSignal,
  closeTurn,
  place,
  sample,
  runTool,
  runHooks: runStopHooks,
  compact,
  runUserCommand,
  deliverNotice,
  startScheduled,
};

type Work = typeof WORK;
export type Activities = { [Name in keyof Work]: (request: Parameters<Work[Name]>[1]) => ReturnType<Work[Name]> };

export function createActivities(attempts: Attempts): Activities {
  const entries = Object.entries(WORK).map(([name, work]) => [name, attempts.wrap<never, unknown>(work)]);
  return Object.fromEntries(entries) as Activities;
}
