/** The task shell: is this task still alive? Its workflow id is the thread's id. */
import { CancellationScope, CancelledFailure, continueAsNew } from '@temporalio/workflow';
import type { LapResult } from '../protocol/lap.ts';
import { Requests } from './requests.ts';
import { type Position, Shell } from './shell.ts';

/** `position` comes only from the shell's own continue-as-new. */
export async function taskShell(position?: Position): Promise<void> {
  const requests = new Requests();
  // A cancellation is an interrupt, and waits its place among the requests.
  await CancellationScope.nonCancellable(async () => {
    const shell = await Shell.open(requests, position);
    do {
      if (shell.shouldContinueAsNew()) await rollOver(shell);
      await (shell.hasTask() ? runTask(shell) : shell.serveOrLinger());
    } while (shell.hasTask() || !shell.mayClose());
  });
  if (requests.cancelled) throw new CancelledFailure('The thread was cancelled.');
}

async function runTask(shell: Shell): Promise<void> {
  for (;;) {
    const lap = await shell.runLap();
    // No request is served from this check until the turn is closed, so no input can fall in between.
    if (lap.status !== 'yielded' && !(mayLapAgain(lap) && shell.hasPendingInput())) return shell.closeTurn(lap);
    if (shell.shouldContinueAsNew()) await rollOver(shell);
  }
}

function mayLapAgain(lap: LapResult): boolean {
  return (lap.status === 'completed' || lap.status === 'stopped') && !lap.final;
}

/** Only between children, since it would terminate one. */
async function rollOver(shell: Shell): Promise<never> {
  shell.requests.turnUpdatesAway();
  while (!shell.requests.settled) await shell.serveBetweenLaps();
  return continueAsNew<typeof taskShell>(shell.position());
}
