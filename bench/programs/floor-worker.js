import { NativeConnection, Worker } from '@temporalio/worker';

const [address, taskQueue] = process.argv.slice(2);
const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  workflowBundle: { codePath: process.env.BUNDLE },
  activities: { now: async () => performance.timeOrigin + performance.now() },
});
console.log('Worker started');
await worker.run();
