import { expect, test } from 'vitest';
import { eventOf, eventsOf, gate, startRig } from '../support/rig.ts';
import { filePostgres } from '../support/stores.ts';

const postgres = filePostgres();

test('crashes of PostgreSQL cost a job and its watcher only time', async () => {
  const server = await postgres();
  const rig = await startRig({ env: { LONGHAUL_STORE_URL: await server.createDatabase() } });
  const thread = await rig.thread();
  const watched = (async () => {
    const events = [];
    for await (const event of thread.watch()) if (events.push(event) && event.type === 'turn.completed') break;
    return events;
  })();
  await thread.send('U');

  const first = await rig.model.next();
  await server.restart(() =>
    first.exec(`echo ran >> runs; ${gate('go')}; echo done`, { yield_time_ms: 30_000 }).finish(),
  );
  await eventOf(thread, 'tool.started');
  await thread.steer('S');
  let asked: Promise<unknown> | undefined;
  await server.restart(() => (rig.write('go', ''), (asked = thread.status())));
  expect(await asked).toMatchObject({ status: 'running' });
  const last = await rig.model.next();
  last.answer('A');

  expect(last.story).toEqual(['U:U', 'CALL:exec_command', 'OUT', 'U:S']);
  expect(last.outputs[0]).toContain('done');
  expect((await watched).at(-1)).toMatchObject({ status: 'completed', last_agent_message: 'A' });
  expect(await watched).toEqual(await eventsOf(thread));
  expect(rig.read('runs')).toBe('ran\n');
});
