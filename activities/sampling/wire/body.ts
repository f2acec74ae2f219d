/**
 * Builds a request body without encoding its history again. The bytes of a conversation are kept in blocks, for as
 * long as its items live, so a step pays for its new items and for one pointer comparison an old item.
 */
import type { Item } from '../../../protocol/items.ts';
import { type RequestFormat, toJson, type WireRequest } from './dialect.ts';

/** Smaller blocks are joined: a long history goes out in few writes, and adding to it copies little. */
const BLOCK_BYTES = 64 * 1024;

/** Whole runs of items. Each entry in `bytes` has a comma before it. */
interface Block {
  items: readonly Item[];
  bytes: Buffer;
}

/** By a block's first item. `variant` is all else that the bytes depend on. */
const blocks = new WeakMap<Item, Block & { variant: string }>();

/** The conversation comes last, so a body starts with the whole of the one before, but for its closing brackets. */
export async function encodeBody(request: WireRequest, format: RequestFormat): Promise<Buffer[]> {
  const history = await encodeHistory(request, format);
  const closing = format.closing?.(request);
  if (closing) history.push(Buffer.from(`,${toJson(closing)}`));
  const [first = Buffer.alloc(0), ...rest] = history.filter((bytes) => bytes.length > 0);
  const opening = `${toJson(format.fields(request)).slice(0, -1)},"${format.historyField}":[`;
  return [Buffer.from(opening), first.subarray(1), ...rest, Buffer.from(']}')];
}

async function encodeHistory(request: WireRequest, format: RequestFormat): Promise<Buffer[]> {
  const { items } = request;
  const later = `${request.origin} ${request.provider.freeformTools}`;
  const variantAt = (at: number) => (at === 0 ? `${later} opening` : later);

  const groups: { at: number; size: number; parts: Block[] }[] = [];
  for (let at = 0; at < items.length;) {
    const part = cachedAt(items, at, variantAt(at)) ?? (await encodeRun(request, format, at));
    const group = groups.at(-1);
    if (group && group.size + part.bytes.length <= BLOCK_BYTES) {
      group.parts.push(part);
      group.size += part.bytes.length;
    } else {
      groups.push({ at, size: part.bytes.length, parts: [part] });
    }
    at += part.items.length;
  }

  return groups.map(({ at, parts }) => {
    const block = parts.length === 1 ? parts[0]! : join(parts);
    if (blocks.get(items[at]!) !== block) blocks.set(items[at]!, { ...block, variant: variantAt(at) });
    return block.bytes;
  });
}

function cachedAt(items: readonly Item[], at: number, variant: string): Block | undefined {
  const block = blocks.get(items[at]!);
  if (block?.variant !== variant || !endsRun(items, at + block.items.length)) return undefined;
  return block.items.every((item, offset) => item === items[at + offset]) ? block : undefined;
}

async function encodeRun(request: WireRequest, format: RequestFormat, at: number): Promise<Block> {
  let end = at + 1;
  while (!endsRun(request.items, end)) end++;
  const items = request.items.slice(at, end);
  const entries = await format.entries(items, request, at === 0);
  return { items, bytes: Buffer.from(entries.map((entry) => `,${toJson(entry)}`).join('')) };
}

function endsRun(items: readonly Item[], end: number): boolean {
  const last = items[end - 1]?.type;
  const next = items[end]?.type;
  return next === undefined || next === 'prompt' || last === 'prompt' || (last === 'output' && next !== 'output');
}

function join(parts: Block[]): Block {
  return { items: parts.flatMap((part) => part.items), bytes: Buffer.concat(parts.map((part) => part.bytes)) };
}
