/** Stands in for Lambda's runtime. Each message is the length of an invocation, and is answered when that has ended. */
import { randomUUID } from 'node:crypto';
import { handler } from 'longhaul/lambda';

process.on('message', async (ms) => {
  const deadline = Date.now() + ms;
  const getRemainingTimeInMillis = () => deadline - Date.now();
  const context = { awsRequestId: randomUUID(), invokedFunctionArn: 'local', getRemainingTimeInMillis };
  const error = await handler({}, context).catch(({ message }) => message);
  process.send({ error });
});
process.send({});
