/** Items as Chat Completions takes them. */
import type { CallItem, Item, ModelItem, OutputItem, PromptItem } from '../../../protocol/items.ts';
import {
  answerFormat,
  cacheKey,
  digest,
  endsWithMessage,
  functionTool,
  GO_ON,
  imageUrls,
  nativeFor,
  replayedArguments,
} from './dialect.ts';
import type { Json, RequestFormat, WireRequest } from './dialect.ts';

/** These refuse a field that they do not know. */
const NO_CACHE_KEY =
  /^https:\/\/(api\.groq\.com|api\.cerebras\.ai|api\.mistral\.ai|generativelanguage\.googleapis\.com)\//;

export const chatRequest: RequestFormat = {
  path: '/chat/completions',
  historyField: 'messages',
  fields: ({ model, threadId, tools, provider, outputSchema }) => ({
    model: model.name,
    ...(!NO_CACHE_KEY.test(provider.baseUrl) && { prompt_cache_key: cacheKey(threadId) }),
    stream: true,
    stream_options: { include_usage: true },
    ...(model.effort && { reasoning_effort: model.effort }),
    ...(outputSchema && { response_format: { type: 'json_schema', json_schema: answerFormat(outputSchema) } }),
    ...(tools.length > 0 && { tools: tools.map((tool) => ({ type: 'function', function: functionTool(tool) })) }),
  }),
  entries,
  closing: ({ items }) => (endsWithMessage(items) ? GO_ON : undefined),
};

async function entries(run: readonly Item[], request: WireRequest, opens: boolean): Promise<Json[]> {
  const responses: ModelItem[][] = [[]];
  const outputs: OutputItem[] = [];
  for (const item of run) {
    if (item.type === 'prompt') return [await promptEntry(item, request, opens)];
    if (item.type === 'output') outputs.push(item);
    else responses.at(-1)!.push(item);
    if (item.type === 'message' && item.native?.value.ends_response) responses.push([]);
  }

  // The request between two responses in a row ended with GO_ON, so every later request has it there too.
  const assistant = responses.map((items) => assistantEntry(items, request)).filter((entry) => entry !== undefined);
  const result = assistant.flatMap((entry, at) => (at === 0 ? [entry] : [GO_ON, entry]));

  const calls = run.filter((item) => item.type === 'call');
  for (const [at, { call_id, text }] of outputs.entries()) {
    result.push({ role: 'tool', tool_call_id: calls[at] ? wireId(calls[at], request) : call_id, content: text });
  }
  // A tool message holds only text.
  const images = outputs.flatMap((output) => output.images ?? []);
  if (images.length > 0) {
    const text = 'The images that the tool calls above returned, in order.';
    result.push(await promptEntry({ type: 'prompt', role: 'developer', text, images }, request, false));
  }
  return result;
}

/** Many chat templates allow one system message, at the very start. */
async function promptEntry(item: PromptItem, request: WireRequest, opens: boolean): Promise<Json> {
  if (item.role === 'developer' && opens) return { role: 'system', content: item.text };
  const text = item.role === 'developer' ? `<system_message>\n${item.text}\n</system_message>` : item.text;
  const images = (await imageUrls(item.images, request)).map((url) => ({ type: 'image_url', image_url: { url } }));
  return { role: 'user', content: images.length > 0 ? [{ type: 'text', text }, ...images] : text };
}

function assistantEntry(items: ModelItem[], request: WireRequest): Json | undefined {
  const texts = items.filter((item) => item.type === 'message').map((message) => message.text);
  const calls = items.filter((item) => item.type === 'call').map((call) => callEntry(call, request));
  if (texts.length === 0 && calls.length === 0) return undefined;

  const entry: Json = { role: 'assistant', content: texts.join('\n\n') };
  for (const item of items.filter((each) => each.type === 'reasoning')) {
    const { field, reasoning_details } = nativeFor(item, request) ?? {};
    if (typeof field === 'string') entry[field] ??= item.text;
    entry.reasoning_details ??= reasoning_details;
  }
  return calls.length > 0 ? { ...entry, tool_calls: calls } : entry;
}

function callEntry(call: CallItem, request: WireRequest): Json {
  return {
    id: wireId(call, request),
    type: 'function',
    function: { name: call.name, arguments: replayedArguments(call) },
    extra_content: nativeFor(call, request)?.extra_content,
  };
}

/** Providers have rules for the form of an id, which another provider's ids may break. */
function wireId(call: CallItem, request: WireRequest): string {
  return call.native && !nativeFor(call, request) ? digest(call.call_id) : call.call_id;
}
