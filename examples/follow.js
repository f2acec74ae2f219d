// Runs a job in the current folder, and prints what the agent does as it does it.
//   node examples/follow.js "Fix the failing test"
import { connect } from 'longhaul';

const client = await connect();
const { thread } = await client.openThread();
const turn = await thread.turnOf(await thread.send(process.argv[2] ?? 'Say what this project does.'));

for await (const event of turn.watch()) {
  if (event.type === 'item.completed' && event.item.type === 'message') console.log(event.item.text);
  if (event.type === 'tool.completed') console.log(`[${event.status}] ${event.summary}`);
  if (event.type === 'turn.parked') console.log(`[parked] ${event.reason}`);
}

const { status, steps } = await turn.result();
console.log(`${status} after ${steps} steps`);
await client.close();
