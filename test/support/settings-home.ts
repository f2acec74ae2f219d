import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { Env } from '../../store/home.ts';
import { loadSettings } from '../../worker/settings/settings.ts';

/** A folder that goes when the test ends. */
export function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'longhaul-test-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A home with these files, and an environment that has a key and nothing of this machine's. */
export function settingsHome(files: Record<string, string | Buffer> = {}, variables: Env = {}) {
  const home = scratchFolder();
  const write = (name: string, content: string | Buffer) => writeFileSync(join(home, name), content);
  for (const [name, content] of Object.entries(files)) write(name, content);
  const env = { LONGHAUL_HOME: home, OPENAI_API_KEY: 'sk-the-first-key', ...variables };
  const warnings: string[] = [];
  const load = () => loadSettings({ env, onWarning: (warning) => warnings.push(warning) });
  return { home, env, warnings, write, load };
}

export function settingsOf(config: string, variables: Env = {}) {
  return settingsHome({ 'config.toml': config }, variables).load();
}
