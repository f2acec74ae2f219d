import type { Rig } from './rig.ts';

/** A hook that prints this answer. */
export function answering(answer: object) {
  return `echo '${JSON.stringify(answer)}'`;
}

/** A group of `hooks.json`. */
export function group(command: string, { matcher, timeout }: { matcher?: string; timeout?: number } = {}) {
  return { matcher, hooks: [{ type: 'command', command, timeout }] };
}

/** A hook that keeps what it was sent, for `heard`. */
export const LISTENING = 'echo "$(cat)" >> heard.jsonl';

export function heard(rig: Rig) {
  const lines = rig.read('heard.jsonl')?.trim().split('\n') ?? [];
  return lines.map((line) => JSON.parse(line));
}
