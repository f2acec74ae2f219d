import { expect, test } from 'vitest';
import { asksForSummary, printing, SUMMARY } from '../support/compaction.ts';
import { eventsOf, startRig } from '../support/rig.ts';

const WINDOW = 10_000;
const config = `model_context_window = ${WINDOW}`;

test('a job goes through 50 compactions and still has its task verbatim', { timeout: 300_000 }, async () => {
  const task = 'Port «every» module,\n  keep <tabs>\tand "quotes" 🙂, then stop.';
  const rig = await startRig({ config: `${config}\nsandbox_mode = "danger-full-access"`, model: { window: WINDOW } });
  let summaries = 0;
  rig.model.script((exchange) => {
    if (asksForSummary(exchange)) return exchange.answer(`Summary ${++summaries}`);
    return summaries < 50 ? exchange.exec(printing(30_000, summaries)).finish() : exchange.answer('Ported.');
  });
  const thread = await rig.thread();

  expect(await thread.run(task)).toMatchObject({ status: 'completed', last_agent_message: 'Ported.' });

  const { requests } = rig.model;
  expect(requests.at(-1)?.story).toEqual([`U:${task}`, expect.stringContaining('Summary 50')]);
  expect(requests.filter(({ story }) => story[0] !== `U:${task}`)).toEqual([]);
  expect(requests.filter(({ pairingError }) => pairingError)).toEqual([]);
  expect(await eventsOf(thread, 'compaction.completed')).toHaveLength(50);
  expect(await eventsOf(thread, 'tool.completed')).toHaveLength(50);
});

test('output that came after the last usage figure counts, so no request overflows', async () => {
  const rig = await startRig({ config, model: { window: WINDOW } });
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).exec(printing(30_000)).finish();

  expect(asksForSummary(await rig.model.next())).toBe(true);
  expect(rig.model.requests).toHaveLength(2);
});

test('a summary request that overflows is shrunk, and keeps calls with their outputs', async () => {
  // The settings overstate the window, so only the server's errors tell.
  const rig = await startRig({ model: { window: WINDOW } });
  const thread = await rig.thread();
  await thread.send('U');
  (await rig.model.next()).exec(printing(5000, 'oldest')).finish();
  const second = await rig.model.next();
  for (const name of ['a', 'b', 'c']) second.exec(printing(35_000, name));
  second.finish();

  const summarising = await rig.model.next();
  summarising.answer('Summary');

  expect(rig.model.requests.filter((request) => request.rejection && asksForSummary(request))).not.toEqual([]);
  expect(rig.model.requests.filter(({ pairingError }) => pairingError)).toEqual([]);
  expect(summarising.story[0]).toBe('U:U');
  expect(summarising.outputs.at(-1)).toContain('tokens truncated');
  expect((await rig.model.next()).story).toEqual(['U:U', SUMMARY]);
});

test.each([
  ['the task fills the window', 'word '.repeat(4600), 0],
  ['the provider counts far more tokens than the estimate', 'U', 7500],
])('compactions that give no headroom end the turn with that reason, when %s', async (_, task, least) => {
  const rig = await startRig({ config });
  let step = 0;
  rig.model.script((exchange) => {
    if (asksForSummary(exchange)) return exchange.answer('Summary');
    const input_tokens = Math.max(Math.ceil(exchange.size / 4), least);
    return exchange.exec(printing(8000, ++step)).finish({ usage: { input_tokens } });
  });
  const thread = await rig.thread();

  const result = await thread.run(task, { maxSteps: 12 });

  expect(result).toMatchObject({ status: 'limit_reached', reason: expect.stringMatching(/^context window/) });
});

test('a prompt larger than the window ends its turn, and the thread can go on', async () => {
  const rig = await startRig({ config, model: { window: WINDOW } });
  rig.model.script((exchange) => exchange.answer(asksForSummary(exchange) ? 'Summary' : 'A'));
  const thread = await rig.thread();

  const refused = await thread.run('word '.repeat(20_000));
  expect(refused).toMatchObject({ status: 'limit_reached', reason: expect.stringMatching(/^context window/) });

  expect(await thread.run('Something smaller')).toMatchObject({ status: 'completed', last_agent_message: 'A' });
  expect(rig.model.requests.at(-1)?.story).toEqual([SUMMARY, 'U:Something smaller']);
});
