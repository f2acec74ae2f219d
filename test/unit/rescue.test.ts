/** What the rescue asks of Temporal, and how often. That a job then goes on is tested on the real server, with the crashes. */
import { expect, onTestFinished, test, vi } from 'vitest';
import { openStore } from '../../store/open.ts';
import { pollerIdentity } from '../../store/pollers.ts';
import { recordBeat } from '../../store/workers.ts';
import { Rescue } from '../../worker/rescue.ts';
import { scratchFolder } from '../support/settings-home.ts';
import { runningThread } from '../support/stores.ts';

const STARTED = 2;

/** A worker `self` on a host with running threads. Temporal says that `holder`, if there is one, runs an activity of each. */
async function rescuing(threads: number, holder?: string) {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance'] });
  const store = await openStore({ LONGHAUL_HOME: scratchFolder() });
  for (let thread = 0; thread < threads; thread++) await runningThread(store, `t${thread}`);
  await recordBeat(store.db, { id: 'self', host: 'h', task_queue: 'q' });
  await store.db.write((query) => query('UPDATE workers SET seen_at = seen_at + 3600000'));
  const lastWorkerIdentity = holder && (await pollerIdentity(store, holder));
  const activity = { activityId: '1', state: STARTED, lastWorkerIdentity, lastStartedTime: { seconds: 0 } };
  const calls: string[] = [];
  const noting = (call: string, answer?: object) => async () => (calls.push(call), answer);
  const temporal: any = {
    options: { namespace: 'default' },
    withDeadline: (_: number, work: () => unknown) => work(),
    workflow: {
      getHandle: () => ({ describe: noting('describe', { raw: { pendingActivities: holder ? [activity] : [] } }) }),
    },
    workflowService: { resetStickyTaskQueue: noting('unstick') },
    activity: { fail: noting('fail') },
  };
  const attempts = { worksOn: () => false, has: () => false };
  const worker = { workerId: 'self', host: 'h', taskQueue: 'q', heartbeatTimeoutMs: 5000 };
  const rescue = new Rescue({ ...worker, store, temporal, attempts, onError: (error) => calls.push(String(error)) });
  onTestFinished(async () => {
    await rescue.stop();
    await store.close();
    vi.useRealTimers();
  });
  /** The calls that each of the next looks makes. */
  return async (count: number) => {
    const looks: string[][] = [];
    while (looks.length < count) {
      await new Promise(setImmediate);
      looks.push(calls.splice(0));
      vi.advanceTimersByTime(500);
    }
    return looks;
  };
}

test("a workflow leaves a dead worker's own queue before its activity is failed", async () => {
  const looks = await rescuing(1, 'gone');
  expect((await looks(6)).flat()).toEqual(['describe', 'unstick', 'fail']);
});

test('a workflow stays with this worker when only its task went missing', async () => {
  const looks = await rescuing(1, 'self');
  expect((await looks(6)).flat()).toEqual(['describe', 'fail']);
});

test('when all threads fall silent together, each look asks about two', async () => {
  const looks = await rescuing(50);
  expect((await looks(10)).map((calls) => calls.length)).toEqual([0, 0, 0, 0, 0, 2, 2, 2, 2, 2]);
});
