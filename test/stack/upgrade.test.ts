import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../index.ts';
import { readFixture, releases, type Setting } from '../support/releases.ts';
import { endOf, startRig } from '../support/rig.ts';
import { scratchFolder } from '../support/settings-home.ts';
import { startTemporal } from '../support/temporal.ts';

const tools = [
  defineTool({ name: 'charge_card', description: 'Charges.', parameters: z.object({}), run: () => 'Charged again.' }),
];

/** The machine as that release left it, but for the place of the workspace. */
async function restore(version: string) {
  const setting: Setting = JSON.parse(readFixture(version, 'setting.json').toString());
  const server = await startTemporal({ database: readFixture(version, 'temporal.db') });
  onTestFinished(server.stop);
  const file = join(scratchFolder(), 'store.db');
  writeFileSync(file, readFixture(version, 'store.db'));
  const env = {
    TEMPORAL_ADDRESS: server.address,
    LONGHAUL_TASK_QUEUE: setting.taskQueue,
    LONGHAUL_STORE_URL: `sqlite:${file}`,
  };
  const rig = await startRig({ env, tools, worker: false });
  writeFileSync(join(rig.home, 'host-id'), setting.host);
  const db = new Sqlite(file);
  db.prepare('UPDATE threads SET state = replace(state, ?, ?)').run(setting.workspace, rig.workspace);
  db.prepare('UPDATE events SET data = replace(data, ?, ?)').run(setting.workspace, rig.workspace);
  db.close();
  return rig;
}

test.for(releases())('the jobs that release %s left in flight are carried on', async (version) => {
  const rig = await restore(version);
  const { client, model } = rig;
  const ids = ['finished', 'streaming', 'calling', 'parked', 'asking', 'leading'];
  const [finished, streaming, calling, parked, asking, leading] = await Promise.all(ids.map((id) => client.thread(id)));
  expect(await parked.status()).toMatchObject({ status: 'parked' });
  // The wait that was in flight has long since timed out, so the parent waits again.
  const awaitsReport = ({ threadId, raw }) => threadId === 'leading' && !raw.includes('My turn ended');
  model.script((reply) => (awaitsReport(reply) ? reply.call('wait_agent').finish() : reply.answer('A')));

  await rig.startWorker();
  await Promise.all([finished.send('U2'), parked.resume(), asking.approve()]);

  const ends = [endOf(finished, 2), endOf(streaming, 2), ...[calling, parked, asking, leading].map((it) => endOf(it))];
  expect((await Promise.all(ends)).map(({ status }) => status)).toEqual(ids.map(() => 'completed'));
  const last = (id: string) => model.requests.findLast(({ threadId }) => threadId === id)!;
  expect(last('finished').story).toEqual(['U:U', expect.stringContaining('The summary'), 'A:A', 'U:U2']);
  expect(last('streaming').story).toEqual(['U:U', 'A:A', 'U:S', 'A:A', 'U:F']);
  expect(last('calling').outputs).toEqual([expect.stringContaining('outcome is unknown')]);
  expect(rig.read('approved')).toBe('approved\n');
  expect(last('leading').story.at(-1)).toContain('My turn ended as completed');
});
