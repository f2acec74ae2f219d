// Makes docs/images/trace.png from a real job, in which only the model is scripted. Run `npm run build` first.
// With a folder as its argument, it also keeps the page there. The picture wants the fonts Inter and JetBrains Mono.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { traceHtml } from '../frontends/trace/html.ts';
import { readStories } from '../frontends/trace/read.ts';
import { connect, createWorker, type Thread } from '../index.ts';
import { launchBrowser } from '../test/support/browser.ts';
import { startModel, type TestModel } from '../test/support/model.ts';
import { startTemporal } from '../test/support/temporal.ts';

const PICTURE = join(import.meta.dirname, '../docs/images/trace.png');

const FILES = {
  'retry.mjs': `export function backoff(attempt, base = 100) {
  return base * attempt;
}
`,
  'test.mjs': `import { setTimeout as sleep } from 'node:timers/promises';
import { backoff } from './retry.mjs';

for (const [attempt, wanted] of [[1, 100], [4, 800], [20, 30_000]]) {
  await sleep(300);
  const got = backoff(attempt);
  console.log(got === wanted ? \`ok   attempt \${attempt}\` : \`FAIL attempt \${attempt}: \${got} ms, not \${wanted}\`);
  if (got !== wanted) process.exitCode = 1;
}
`,
  'CHANGELOG.md': '# Changes\n',
};

const update = (file: string, lines: string) =>
  `*** Begin Patch\n*** Update File: ${file}\n@@\n${lines}\n*** End Patch`;

async function playJob(thread: Thread, model: TestModel) {
  const next = async (thinkingMs: number) => {
    const reply = (await model.next()).write('');
    await sleep(thinkingMs);
    return reply;
  };
  const result = thread.run('Uploads give up too early. Make the retries back off properly.', {
    until: 'grep -q backoff CHANGELOG.md || { echo "CHANGELOG.md does not mention it"; exit 1; }',
  });

  let reply = (await next(500)).exec('node test.mjs');
  await sleep(500);
  reply.exec('cat retry.mjs');
  await sleep(700);
  reply.finish();

  reply = await next(500);
  await thread.steer('Cap the wait at 30 seconds.');
  await sleep(1300);
  reply.patch(update('retry.mjs', '-  return base * attempt;\n+  return base * 2 ** (attempt - 1);')).finish();

  (await next(400)).cut();
  reply = (await next(700)).patch(
    update(
      'retry.mjs',
      [
        '+const MAX_WAIT_MS = 30_000;',
        '+',
        ' export function backoff(attempt, base = 100) {',
        '-  return base * 2 ** (attempt - 1);',
        '+  return Math.min(base * 2 ** (attempt - 1), MAX_WAIT_MS);',
      ].join('\n'),
    ),
  );
  // Calls run side by side, so the tests must not start before the patch is in.
  for await (const event of thread.watch()) if (event.type === 'tool.completed' && event.step === 3) break;
  reply.exec('node test.mjs');
  await sleep(700);
  reply.finish();

  (await next(2400)).answer('The wait now doubles, up to 30 seconds.');
  (await next(2000)).patch(update('CHANGELOG.md', ' # Changes\n+- Uploads use exponential backoff.')).finish();
  (await next(2400)).answer('The wait doubles up to 30 seconds, the tests pass, and the changelog says so.');
  await result;
}

async function traceOfJob(folder: string) {
  const [home, workspace] = [join(folder, 'home'), join(folder, 'uploader')];
  for (const path of [home, workspace]) mkdirSync(path);
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(workspace, name), text);
  const [temporal, model] = await Promise.all([startTemporal({ ui: true }), startModel()]);
  try {
    const env = {
      ...{ PATH: process.env.PATH, HOME: process.env.HOME, LONGHAUL_HOME: home, LONGHAUL_LOG_LEVEL: 'silent' },
      ...{ TEMPORAL_ADDRESS: temporal.address, LONGHAUL_UI_URL: temporal.uiUrl },
      ...{ OPENAI_API_KEY: 'sk-scripted-model', OPENAI_BASE_URL: model.url },
    };
    const [worker, client] = await Promise.all([createWorker({ env }), connect({ env })]);
    const running = worker.run();
    try {
      const { thread } = await client.openThread({ id: 'upload-retries', cwd: workspace, model: 'scripted-model' });
      await playJob(thread, model);
      return traceHtml(await readStories(client, thread.id));
    } finally {
      worker.shutdown();
      await Promise.all([running, client.close()]);
    }
  } finally {
    await Promise.all([model.close(), temporal.stop()]);
  }
}

const folder = mkdtempSync(join(tmpdir(), 'longhaul-picture-'));
const file = join(process.argv[2] ?? folder, 'trace.html');
writeFileSync(file, await traceOfJob(folder));

const browser = await launchBrowser();
const page = await browser.newPage({ viewport: { width: 1520, height: 900 }, deviceScaleFactor: 2 });
await page.goto(`file://${file}`);
await page.locator('.bar.call[aria-label*="retry.mjs"]').nth(1).click();
await page.mouse.move(0, 0);
await page.screenshot({ path: PICTURE });
await browser.close();
rmSync(folder, { recursive: true });
