/** What a turn does when sampling cannot go on: it compacts, parks or ends. */
import { type CompactOutcome, type LapEnding, type Obstacle, owesFollowUp } from '../protocol/lap.ts';
import type { Turn } from './turn.ts';

/** Returns nothing if the turn may sample again. */
export async function overcome(turn: Turn, obstacle: Obstacle): Promise<LapEnding | undefined> {
  const outcome = obstacle.kind === 'context_full' ? await compactContext(turn) : obstacle;
  if (outcome.kind === 'parked') await turn.park(outcome);
  return outcome.kind === 'ended' ? outcome.ending : undefined;
}

export async function compactContext(turn: Turn): Promise<CompactOutcome> {
  const { checkpoint } = turn;
  const number = checkpoint.compactions + 1;
  turn.show('compacting the context');
  const outcome = await turn.activity(`compaction ${number}`).compact({ ...turn.ref, number });
  if (outcome.kind === 'compacted') {
    checkpoint.compactions = number;
    // A model that was in mid-work picks it up from the summary before any steer enters.
    checkpoint.may_drain = !owesFollowUp(checkpoint.reasons);
    turn.addReason('compaction');
  }
  return outcome;
}
