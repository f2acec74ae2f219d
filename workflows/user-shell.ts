/** A command that a person runs on a thread. It runs beside the turn, and its result goes in as an injection. */
import type { UserCommand } from '../protocol/signals.ts';
import { preview } from '../protocol/text.ts';
import { activity } from './activities.ts';

export async function userShell(request: UserCommand): Promise<void> {
  await activity(preview(`shell: ${request.command}`)).runUserCommand(request);
}
