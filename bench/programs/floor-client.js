// The least that a command can do to start a job. It prints when the first activity ran.
import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';

const [address, taskQueue] = process.argv.slice(2);
const client = new Client({ connection: Connection.lazy({ address }) });
const [began] = await client.workflow.execute('steps', { taskQueue, workflowId: randomUUID(), args: [0] });
console.log(began);
