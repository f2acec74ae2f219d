import { randomUUID } from 'node:crypto';
import { digest } from './dialect.ts';

/** Gives the calls of one response their ids: the provider's, unless it is missing or taken. */
export function callIds(): (offered: string | null | undefined) => string {
  const taken = new Set<string>();
  return (offered) => {
    const id = offered && !taken.has(offered) ? offered : digest(randomUUID());
    taken.add(id);
    return id;
  };
}

/** Some models write nothing at all for a tool that has no parameters. */
export function wholeArguments(text: string): string {
  return text.trim() === '' ? '{}' : text;
}
