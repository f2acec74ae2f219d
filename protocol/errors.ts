/** Something that the caller can put right: a flag, a file, an id. The message is one line and names the cause. */
export class UsageError extends Error {
  override name = 'UsageError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
