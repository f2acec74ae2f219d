import { onTestFinished } from 'vitest';
import type { Env } from '../../store/home.ts';
import { stopStack } from '../../worker/stack/stack.ts';
import { startModel } from './model.ts';
import { scratchFolder } from './settings-home.ts';

/** A new home with no Temporal address, a workspace and a scripted model. A stack that starts there ends with the test. */
export async function embeddedPlace() {
  const [home, workspace] = [scratchFolder(), scratchFolder()];
  const model = await startModel();
  const { PATH, HOME, XDG_CACHE_HOME } = process.env;
  const provider = { OPENAI_API_KEY: 'sk-the-first-key', OPENAI_BASE_URL: model.url };
  const env: Env = { PATH, HOME, XDG_CACHE_HOME, XDG_CONFIG_HOME: home, LONGHAUL_HOME: home, ...provider };
  onTestFinished(async () => {
    await stopStack(env);
    await model.close();
  });
  return { home, workspace, model, env };
}
