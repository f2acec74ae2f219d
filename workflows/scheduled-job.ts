/** One run of a schedule. It starts a thread and closes: from there on the job is like any other. */
import { workflowInfo } from '@temporalio/workflow';
import { type ScheduledJob, type ScheduledOutcome, scheduledThreadId } from '../protocol/schedule.ts';
import { activity } from './activities.ts';

export function scheduledJob(job: ScheduledJob): Promise<ScheduledOutcome> {
  const { startTime, firstExecutionRunId } = workflowInfo();
  const thread_id = scheduledThreadId(job.name, startTime, firstExecutionRunId);
  return activity(`start thread ${thread_id}`).startScheduled({ ...job, thread_id });
}
