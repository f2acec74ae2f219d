import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';

const [address, taskQueue] = process.argv.slice(2);
const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  workflowsPath: fileURLToPath(import.meta.resolve('./floor-workflow.js')),
  activities: { now: async () => performance.now() },
});
console.log('Worker started');
await worker.run();
