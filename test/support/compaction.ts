import { expect } from 'vitest';
import type { Exchange } from './model.ts';

/** Usage that puts the context over the default model's limit. */
export const FULL = { usage: { input_tokens: 460_000 } };

export const SUMMARY = expect.stringContaining('<conversation_summary>');

export function asksForSummary(exchange: Exchange) {
  return exchange.story.at(-1)?.includes('<compaction_request>') ?? false;
}

/** A command whose output is `line`, and then `chars` more characters. */
export function printing(chars: number, line: string | number = '') {
  return `echo ${line}; yes 'filler text' | head -c ${chars}`;
}
