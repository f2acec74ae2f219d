// Each line that you type goes to the agent. It steers the open turn, or starts one if there is none.
//   node examples/steer.js
import { createInterface } from 'node:readline';
import { connect } from 'longhaul';

const client = await connect();
const { thread } = await client.openThread();
let last;

for await (const line of createInterface({ input: process.stdin })) {
  const receipt = await thread.steer(line);
  console.log(receipt.message ?? receipt.status);
  if (receipt.status !== 'not_submitted') last = receipt;
}

if (last) console.log((await (await thread.turnOf(last)).result()).last_agent_message);
await client.close();
