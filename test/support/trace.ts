import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Browser, BrowserContextOptions } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { traceHtml } from '../../frontends/trace/html.ts';
import type { Story } from '../../frontends/trace/story.ts';
import type { EventBody, ThreadEvent } from '../../protocol/events.ts';
import { NO_USAGE } from '../../protocol/usage.ts';
import { scratchFolder } from './settings-home.ts';

export const BEGAN = Date.parse('2026-01-01T00:00:00Z');

/** Opens a trace, as a file or as its stories. The test fails if the page asks for anything else, or has an error. */
export async function openTrace(browser: Browser, trace: string | Story[], options: BrowserContextOptions = {}) {
  const file = typeof trace === 'string' ? trace : join(scratchFolder(), 'trace.html');
  if (typeof trace !== 'string') writeFileSync(file, traceHtml(trace));
  const url = pathToFileURL(file).href;
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ...options });
  const surprises: string[] = [];
  page.on('request', (request) => request.url().split('#')[0] === url || surprises.push(request.url()));
  page.on('pageerror', (error) => surprises.push(String(error)));
  // Whatever the page's policy has to block is reported here.
  page.on('console', (message) => surprises.push(message.text()));
  onTestFinished(async () => {
    await page.close();
    expect(surprises).toEqual([]);
  });
  await page.goto(url);
  await page.waitForSelector('body[data-ready]');
  const text = (selector: string) => page.locator(selector).innerText();
  return {
    page,
    text,
    /** The text of the moment under the cursor. */
    moment: () => page.getByRole('status').textContent(),
    /** Clicks the first bar whose label has this. */
    click: (label: string) => page.locator('.timeline').getByRole('button', { name: label }).first().click(),
  };
}

/** A log that is written by hand. A number among the entries lets that many milliseconds pass. */
export function logOf(entries: (EventBody | number)[]): ThreadEvent[] {
  const events: ThreadEvent[] = [];
  let now = BEGAN;
  for (const entry of entries) {
    if (typeof entry === 'number') now += entry;
    else events.push({ seq: events.length + 1, ts: new Date(now).toISOString(), ...PLACE, ...entry });
  }
  return events;
}

const PLACE = { thread_id: 'job', turn_id: 'turn-1' };

export const OPENING: EventBody[] = [
  { type: 'thread.created', cwd: '/project', host: 'host', settings: {} },
  { type: 'turn.started', task: { kind: 'regular' }, inputs: [], options: {}, shell: 'run' },
];

/** A step of one second, with one command. */
export function stepOf(step: number, output = 'ok'): (EventBody | number)[] {
  const call = { step, index: 0, name: 'exec_command', summary: `exec: make part-${step}` };
  const usage = { ...NO_USAGE, input_tokens: 100, output_tokens: 10 };
  return [
    { type: 'step.started', step, reasons: [step === 1 ? 'first_input' : 'tool_results'] },
    { type: 'sample.started', step, model: 'model', provider: 'provider' },
    400,
    { type: 'tool.started', ...call, host: 'host' },
    200,
    { type: 'sample.completed', step, outcome: 'completed', usage },
    400,
    { type: 'tool.completed', ...call, status: 'completed', output },
    { type: 'step.completed', step, usage },
  ];
}

export function endingOf(steps: number): EventBody {
  const figures = { usage: NO_USAGE, steps, output_limit_hits: 0 };
  return { type: 'turn.completed', status: 'completed', reason: null, last_agent_message: 'Done.', ...figures };
}
