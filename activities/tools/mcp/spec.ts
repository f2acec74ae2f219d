/** Puts a server's tool in a form that providers accept. One that they reject would fail every request of the job. */
import { createHash } from 'node:crypto';
import type { Tool as Definition } from '@modelcontextprotocol/sdk/types.js';
import { headAndTail } from '../../../protocol/text.ts';
import type { ToolSpec } from '../../sampling/model.ts';
import { withoutLoosePatterns } from '../arguments.ts';

const MAX_NAME = 64;
const MAX_DESCRIPTION = 8000;

export function specOf(server: string, { name, title, description, inputSchema }: Definition): ToolSpec {
  return {
    name: nameOf(server, name),
    description: headAndTail(description ?? title ?? name, MAX_DESCRIPTION),
    parameters: withoutLoosePatterns(parametersOf(inputSchema)),
  };
}

/** It depends on no other tool, so a name in a transcript keeps its meaning when servers come and go. */
function nameOf(server: string, tool: string): string {
  const plain = `mcp__${server}__${tool}`;
  const ambiguous = /__|_$/.test(server);
  if (plain.length <= MAX_NAME && /^[\w-]+$/.test(plain) && !ambiguous) return plain;
  const hash = createHash('sha256')
    .update(JSON.stringify([server, tool]))
    .digest('hex')
    .slice(0, 10);
  const readable = `mcp__${server.slice(0, 20)}__${tool}`.replace(/[^\w-]/gu, '_');
  return `${readable.slice(0, MAX_NAME - hash.length - 1)}_${hash}`;
}

/** OpenAI wants `items` in every array, and a plain object at the top. The server still checks the real schema. */
function parametersOf(schema: Definition['inputSchema']): Record<string, unknown> {
  const withItems = JSON.parse(JSON.stringify(schema), (_, value) =>
    [value?.type].flat().includes('array') ? { items: {}, ...value } : value,
  ) as typeof schema;
  const { $schema: _dialect, not: _not, enum: _enum, allOf, anyOf, oneOf, properties, ...rest } = withItems;
  const branches = [allOf, anyOf, oneOf].flat() as ({ properties?: object } | undefined)[];
  return { ...rest, properties: Object.assign({}, ...branches.map((branch) => branch?.properties), properties) };
}
