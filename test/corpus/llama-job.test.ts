import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startLlama } from '../support/llama.ts';
import { eventsOf, startRig } from '../support/rig.ts';
import { APIS } from '../support/wire.ts';

const WINDOW = 14_336;
let llama;
beforeAll(async () => {
  llama = await startLlama({ window: WINDOW });
}, 900_000);
afterAll(() => llama?.close());

/** The model stops at random, so `until` keeps it going until it has run its command this often. */
async function job(wireApi: string, { runs, window }: { runs: number; window: number }) {
  const rig = await startRig({
    config: `
      model = "tiny"
      model_provider = "llamacpp"
      model_context_window = ${window}
      limits.stop_hook_blocks = 1000

      [model_providers.llamacpp]
      base_url = "${llama.url}"
      wire_api = "${wireApi}"
      freeform_tools = false`,
  });
  const thread = await rig.thread();
  const end = await thread.run('Run the command.', { until: `test $(cat ran.txt | wc -l) -ge ${runs}` });

  expect(end).toMatchObject({ status: 'completed', reason: null, last_agent_message: 'Done.' });
  expect(rig.read('ran.txt')).toBe('ran\n'.repeat((await eventsOf(thread, 'tool.completed')).length));
  expect(await eventsOf(thread, 'sample.retrying')).toEqual([]);
  return thread;
}

describe.each(APIS)('a job against a real llama-server on %s', { timeout: 600_000 }, (wireApi) => {
  test('hits the prompt cache on every step after the first', async () => {
    const events = await eventsOf(await job(wireApi, { runs: 3, window: WINDOW }));

    // A compaction starts the prompt anew.
    const cut = events.findIndex(({ type }) => type === 'compaction.started');
    const usages = (cut < 0 ? events : events.slice(0, cut)).flatMap((event) =>
      event.type === 'step.completed' ? event.usage! : [],
    );
    expect(usages.length).toBeGreaterThan(3);
    for (const [place, usage] of usages.slice(1).entries()) {
      expect(usage.cached_input_tokens).toBeGreaterThanOrEqual(usages[place]!.input_tokens);
    }
  });

  test.each([
    ['the settings know', WINDOW],
    ['only the errors of the server tell of', 1_000_000],
  ])('compacts and finishes in a small window that %s', async (_, window) => {
    // Enough to fill the window even if the model never stops, and so draws no messages from `until`.
    const thread = await job(wireApi, { runs: 50, window });

    expect(await eventsOf(thread, 'compaction.completed')).not.toEqual([]);
  });
});
