/** Delivers one notification. It runs apart from the job, which never waits for it. */
import { proxyActivities } from '@temporalio/workflow';
import type { Activities } from '../activities/activities.ts';
import type { Notice } from '../protocol/notice.ts';

const { deliverNotice } = proxyActivities<Activities>({
  startToCloseTimeout: '1 minute',
  heartbeatTimeout: '5 seconds',
  // About a day. Attempts are counted, and not time, so that a day with no worker uses none of it.
  retry: { initialInterval: '1 second', maximumInterval: '10 minutes', maximumAttempts: 150 },
});

export async function notify(notice: Notice): Promise<void> {
  await deliverNotice(notice);
}
