/** The worker's side of Temporal: its connection, and its two pollers. */
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { Client } from '@temporalio/client';
import { NativeConnection, Worker, type WorkerOptions } from '@temporalio/worker';
import type { Activities } from '../activities/activities.ts';
import { HEARTBEAT_MS } from '../activities/attempts.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import type { TemporalTarget } from '../store/temporal-target.ts';

const CONNECT_MS = 15_000;
const RECHECK_MS = 60_000;

/** Waits for a server that is still starting. */
export async function connectWorker({ connection }: TemporalTarget): Promise<NativeConnection> {
  for (const deadline = Date.now() + CONNECT_MS; ; await sleep(100)) {
    try {
      return await NativeConnection.connect(connection);
    } catch (error) {
      if (Date.now() > deadline)
        throw new UsageError(`Cannot reach Temporal at ${connection.address}: ${messageOf(error)}`);
    }
  }
}

export type Poller = Pick<Worker, 'run' | 'shutdown' | 'getState'>;

export interface PollerOptions {
  connection: NativeConnection;
  namespace: string;
  taskQueue: string;
  activities: Activities;
  activitySlots: number;
  graceMs: number;
}

export function createPoller(options: PollerOptions): Promise<Poller> {
  return Worker.create(sdkOptions(options));
}

export function sdkOptions({ activitySlots, graceMs, ...options }: PollerOptions): WorkerOptions {
  return {
    ...options,
    workflowBundle: { codePath: fileURLToPath(import.meta.resolve('#dist/workflow-bundle.js')) },
    maxConcurrentActivityTaskExecutions: activitySlots,
    maxCachedWorkflows: 1000,
    // How long a dead worker's cached workflows wait before another worker gets them.
    stickyQueueScheduleToStartTimeout: '2 seconds',
    maxHeartbeatThrottleInterval: HEARTBEAT_MS,
    shutdownGraceTime: Math.max(graceMs, 1),
  };
}

/** Whether the namespace has Longhaul's search attributes. A query finds out where listing them is not allowed. */
export function searchAttributeCheck(temporal: Client): () => Promise<boolean> {
  let last: { at: number; found: Promise<boolean> } | undefined;
  return () => {
    if (!last || Date.now() - last.at > RECHECK_MS) {
      const counted = temporal.workflow.count('LonghaulStatus = "none" AND LonghaulModel = "none"');
      last = { at: Date.now(), found: counted.then(Boolean, () => false) };
    }
    return last.found;
  };
}
