import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inProject, runProgram, scratch } from '../support/machine.ts';
import type { Model, Script } from '../support/model.ts';

/** All that would call home is off. */
const configFor = (url: string) => `
model = "gpt-5.5"
model_provider = "scripted"
approval_policy = "never"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
api_key_model_discovery = false
instant_interrupt = false

[model_providers.scripted]
name = "scripted"
base_url = "${url}"
wire_api = "responses"
`;

/** Runs a job under `codex exec`, and returns its gaps. */
export async function codexJob(model: Model, script: Script, sandbox: string) {
  using folder = scratch();
  const [home, cwd] = [join(folder.path, 'home'), join(folder.path, 'workspace')];
  for (const path of [home, cwd]) mkdirSync(path);
  writeFileSync(join(home, 'config.toml'), configFor(model.url));
  const { prompt, gaps } = model.job(script);
  const args = ['exec', '--json', '--skip-git-repo-check', '--sandbox', sandbox, prompt];
  const env = { PATH: process.env.PATH, HOME: home, CODEX_HOME: home };
  const events = await runProgram(inProject('bench/peers/node_modules/.bin/codex'), args, { env, cwd });
  // A sandbox that cannot start would make for quick steps.
  const ran = events.match(/"exit_code":0/g)?.length ?? 0;
  if (ran !== gaps.length) throw new Error(`Codex ran ${ran} of ${gaps.length} commands:\n${events.slice(-1000)}`);
  return gaps;
}
