// Makes docs/images/temporal-ui.png: the demo's turn in the Temporal UI. Run `npm run build` first, and put Chromium on PATH.
import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { chromium } from 'playwright-core';
import { findOnPath } from '../worker/programs.ts';
import { stopStack } from '../worker/stack/stack.ts';

const CLI = join(import.meta.dirname, '../dist/cli/main.js');
const PICTURE = join(import.meta.dirname, '../docs/images/temporal-ui.png');

const scratch = mkdtempSync(join(tmpdir(), 'longhaul-picture-'));
try {
  const env = { ...process.env, TMPDIR: scratch };
  const { stderr } = await promisify(execFile)(process.execPath, [CLI, 'demo', '--keep'], { env });
  const threadUrl = /^Temporal UI: (\S+)/m.exec(stderr)?.[1];
  if (!threadUrl) throw new Error('The demo printed no link to the Temporal UI. Unset TEMPORAL_ADDRESS.');
  await photograph(threadUrl + encodeURIComponent('/turn-1/lap-1'));
} finally {
  for (const name of readdirSync(scratch)) await stopStack({ LONGHAUL_HOME: join(scratch, name, 'home') });
  rmSync(scratch, { recursive: true, force: true });
}

async function photograph(url: string) {
  const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  const browser = await chromium.launch({ executablePath: findOnPath('chromium', process.env), args });
  try {
    const page = await browser.newPage({ viewport: { width: 1560, height: 1130 }, locale: 'en-US' });
    page.setDefaultTimeout(120_000);
    await page.goto(url);
    await page.getByRole('button', { name: 'Descending' }).click();
    await page.getByRole('button', { name: 'Ascending' }).waitFor();
    // Folds the workflow's input and result, which would push the timeline off the page.
    for (const editor of await page.locator('.cm-foldGutter').all()) {
      await editor.getByTitle('Fold line', { exact: true }).first().click();
    }
    await page.getByText('after stop hook').first().waitFor();
    await page.mouse.move(0, 0);
    await page.screenshot({ path: PICTURE });
  } finally {
    await browser.close();
  }
}
