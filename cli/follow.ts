import type { Receipt } from '../client/submit.ts';
import type { Thread } from '../client/thread.ts';
import type { TurnResult } from '../client/turn.ts';
import { EXIT_OF_TURN } from './exit-codes.ts';
import { printJson, say } from './print.ts';

/** Shows the turn that takes an input, to its end, and sets the exit code. Ctrl-C interrupts the turn. */
export async function followTurn(thread: Thread, receipt: Receipt, { json = false } = {}): Promise<TurnResult> {
  const turn = await thread.turnOf(receipt);
  process.once('SIGINT', () => void turn.interrupt());
  for await (const event of turn.watch()) {
    if (json) printJson(event);
    else if (event.type === 'tool.started') say(event.summary);
  }
  const result = await turn.result();
  if (result.reason) say(`${result.status}: ${result.reason}`);
  process.exitCode = EXIT_OF_TURN[result.status];
  return result;
}
