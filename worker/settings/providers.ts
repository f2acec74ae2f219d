import type { Provider } from '../../activities/settings.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { Env } from '../../store/home.ts';
import { type Config, type ProviderConfig, providerSchema } from './config-schema.ts';
import { httpUrl } from './value-schemas.ts';

const OPENAI = 'openai';
const OPENAI_URL = 'https://api.openai.com/v1';

/** The file's providers, and `openai`, which needs no entry. */
export function allProviders(config: Config): Map<string, ProviderConfig> {
  const openai = config.model_providers[OPENAI] ?? providerSchema.parse({});
  const withKey = { ...openai, env_key: openai.env_key ?? 'OPENAI_API_KEY' };
  return new Map(Object.entries({ ...config.model_providers, [OPENAI]: withKey }));
}

export function findProvider(id: string, config: Config): ProviderConfig {
  const providers = allProviders(config);
  const entry = providers.get(id);
  if (!entry) {
    const known = [...providers.keys()].join(', ');
    throw new UsageError(`Unknown provider ${JSON.stringify(id)}. Use one of ${known}, or add it to config.toml.`);
  }
  return entry;
}

export function resolveProvider(id: string, config: Config, env: Env): Provider {
  const entry = findProvider(id, config);
  const apiKey = entry.env_key && headerValue(entry.env_key, env);
  if (entry.env_key && !apiKey) {
    const other = id === OPENAI ? ', or choose another model_provider in config.toml' : '';
    throw new UsageError(`${entry.env_key} is not set. Set it to your key for the provider ${id}${other}.`);
  }
  const headers = { ...entry.http_headers };
  for (const [header, variable] of Object.entries(entry.env_http_headers)) {
    const value = headerValue(variable, env);
    if (value) headers[header] = value;
  }
  return {
    name: entry.name ?? id,
    baseUrl: (entry.base_url ?? openaiUrl(config, env)).replace(/\/+$/, ''),
    apiKey,
    wireApi: entry.wire_api,
    headers,
    queryParams: entry.query_params,
    idleTimeoutMs: entry.stream_idle_timeout_ms,
    freeformTools: entry.wire_api === 'responses' && (entry.freeform_tools ?? true),
    maxRetries: entry.request_max_retries,
    maxConcurrentRequests: entry.max_concurrent_requests,
  };
}

/** Trimmed, since a value that comes from a file often brings its line end along. */
export function headerValue(variable: string, env: Env): string | undefined {
  const value = env[variable]?.trim() || undefined;
  if (value && /[^\x20-\x7e]/.test(value)) {
    throw new UsageError(`${variable} has a character that no HTTP header can carry. Set it to one line of ASCII.`);
  }
  return value;
}

function openaiUrl(config: Config, env: Env): string {
  const url = httpUrl.safeParse(env.OPENAI_BASE_URL?.trim() || config.openai_base_url || OPENAI_URL);
  if (!url.success) throw new UsageError('OPENAI_BASE_URL must be a URL that starts with http:// or https://.');
  return url.data;
}
