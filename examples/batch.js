// Asks about each file in a job of its own, and gets JSON back. The ids are fixed, so you can kill this and run it
// again: it waits for the jobs that still run, and repeats none.
//   node examples/batch.js README.md package.json
import { createHash } from 'node:crypto';
import { resolve } from 'node:path';
import { connect } from 'longhaul';

const outputSchema = {
  type: 'object',
  properties: { purpose: { type: 'string' } },
  required: ['purpose'],
  additionalProperties: false,
};

const client = await connect();

async function describe(file) {
  const id = `describe-${createHash('sha256').update(resolve(file)).digest('hex').slice(0, 12)}`;
  const { thread } = await client.openThread({ id, sandbox: 'read-only' });
  const options = { id: 'purpose', outputSchema, maxSteps: 10 };
  const { status, reason, last_agent_message } = await thread.run(`In one line, what is ${file} for?`, options);
  return `${file}: ${status === 'completed' ? JSON.parse(last_agent_message).purpose : (reason ?? status)}`;
}

for (const line of await Promise.all(process.argv.slice(2).map(describe))) console.log(line);
await client.close();
