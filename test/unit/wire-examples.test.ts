import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { settingsHome } from '../support/settings-home.ts';

test('each config.toml in the page on providers loads without a warning', () => {
  const page = readFileSync(new URL('../../docs/providers.md', import.meta.url), 'utf8');
  const keys = { AZURE_OPENAI_API_KEY: 'an-azure-key', OPENROUTER_API_KEY: 'a-router-key' };
  const providers = [...page.matchAll(/```toml\n(.*?)```/gs)].map(([, config]) => {
    const { load, warnings } = settingsHome({ 'config.toml': config }, keys);
    const { provider } = load().forThread({});
    expect(warnings).toEqual([]);
    return provider.name;
  });
  expect(providers).toEqual(['openai', 'Azure', 'OpenRouter', 'Ollama', 'llama.cpp']);
});
