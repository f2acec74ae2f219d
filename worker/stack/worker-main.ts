/** The embedded worker's process. It loads while the server starts. */
import { setTimeout as sleep } from 'node:timers/promises';
import { homePath } from '../../store/home.ts';
import { readStackRecord } from '../../store/stack-record.ts';
import { createWorker } from '../worker.ts';

const { env } = process;

// The server opens its port before it has its namespace and search attributes.
while (readStackRecord(homePath(env))?.ready === false) await sleep(20);

const worker = await createWorker({ env });
process.on('SIGTERM', () => worker.shutdown());
await worker.run();
