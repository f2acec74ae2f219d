import { proxyActivities } from '@temporalio/workflow';

const { now } = proxyActivities({ startToCloseTimeout: '1 minute' });

/** Returns when each step began. Like a job, it has one more request than calls. */
export async function steps(count) {
  const times = [await now()];
  while (times.length <= count) {
    await now();
    times.push(await now());
  }
  return times;
}
