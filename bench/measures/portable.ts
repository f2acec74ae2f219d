/** What a portable workspace costs, with 10,000 files under git. */
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { HostCopy } from '../../activities/workspace/copy.ts';
import { openStore } from '../../store/open.ts';
import { nextSnapshot } from '../../store/snapshots/snapshots.ts';
import { startPostgres } from '../../test/support/postgres.ts';
import { complete, longhaul } from '../subjects/longhaul.ts';
import { repeat, type Row, timed, under } from '../support/figures.ts';
import { temporalServer } from '../support/machine.ts';
import { benchModel, calling } from '../support/model.ts';

export async function* portable(): AsyncGenerator<Row> {
  await using model = await benchModel();
  await using temporal = await temporalServer();
  const postgres = await startPostgres();
  await using _postgres = { [Symbol.asyncDispose]: () => postgres.stop() };
  const env = { LONGHAUL_STORE_URL: await postgres.createDatabase(), LONGHAUL_TASK_QUEUE: 'portable' };
  await using origin = await longhaul(model, temporal, { env });
  fill(origin.workspace);

  const moves = await repeat(3, async () => {
    await using first = await longhaul(model, temporal, { env });
    await using second = await longhaul(model, temporal, { env });
    await using holder = await first.worker();
    let heir: Awaited<ReturnType<typeof second.worker>> | undefined;
    await using _heir = { [Symbol.asyncDispose]: async () => heir?.kill() };
    const script = calling('true', 6);
    const { prompt, gaps } = model.job(async (reply, step) => {
      if (step === 1) heir = await second.worker();
      if (step === 4) setTimeout(() => void holder.kill(), 20);
      return script(reply, step);
    });
    await complete(await origin.thread({ portable: true }), prompt);
    return Math.max(...gaps) / 1000;
  });
  yield under(15, "A move, from the holder's `kill -9` until the next request", moves, ' s');

  const { id } = await origin.thread({ portable: true });
  const store = await openStore(origin.env);
  await using _store = { [Symbol.asyncDispose]: () => store.close() };
  const copy = new HostCopy(origin.home, id);
  let { snapshot } = (await store.state(id)).workspace!;
  await copy.exclusively(new AbortController().signal, () => copy.restore(store, snapshot, 1));
  const save = async () => (snapshot = await nextSnapshot(store, id, copy, snapshot));
  await sleep(1200); // git reads a file again for as long as it is no older than the index.
  await save();
  const snapshots = await repeat(15, (index) => {
    writeFileSync(join(copy.folder, 'folder-0/file-0'), `Change ${index}\n`);
    return timed(save);
  });
  yield under(150, 'A snapshot of one changed file among 10,000', snapshots, ' ms');
}

function fill(workspace: string) {
  for (let index = 0; index < 10_000; index++) {
    const folder = join(workspace, `folder-${index % 200}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `file-${index}`), `File ${index}\n`);
  }
  const config = ['user.name=bench', 'user.email=bench@localhost', 'gc.auto=0'].flatMap((each) => ['-c', each]);
  for (const args of ['init -q', 'add .', 'commit -qm Files'])
    execFileSync('git', [...config, ...args.split(' ')], { cwd: workspace });
}
