import type { Model } from '../../activities/settings.ts';
import type { ThreadSettings } from '../../protocol/thread-settings.ts';
import type { Config } from './config-schema.ts';

const WINDOWS: [RegExp, number][] = [
  [/^gpt-6\.(2-sol|1-sol|1-terra)(-|$)/, 500_000],
  [/^gpt-(6\.3-astra|6-luna|5\.6|5\.5)(-|$)/, 272_000],
];
const OTHER_WINDOW = 128_000;
/** The rest of the window is room for the summary. */
const COMPACT_AT = 0.9;

export function resolveModel(thread: ThreadSettings, config: Config): Model {
  const name = thread.model ?? config.model;
  const slug = name.replace(/^.*\//, ''); // A router puts the vendor first: `openai/gpt-5.5`.
  const contextWindow = config.model_context_window ?? WINDOWS.find(([slugs]) => slugs.test(slug))?.[1] ?? OTHER_WINDOW;
  const latest = Math.floor(contextWindow * COMPACT_AT);
  const price = Object.hasOwn(config.prices, name) ? config.prices[name] : undefined;
  return {
    name,
    effort: thread.effort ?? config.model_reasoning_effort,
    contextWindow,
    autoCompactTokenLimit: Math.min(config.model_auto_compact_token_limit ?? latest, latest),
    price: price && { input: price.input, cachedInput: price.cached_input ?? price.input, output: price.output },
  };
}
