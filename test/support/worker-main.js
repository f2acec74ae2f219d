/** The built worker as a program: `node worker-main.js GRACE_MS [TOOLS_MODULE]`. */
import { createWorker } from '#dist/index.js';

const [graceMs, toolsModule] = process.argv.slice(2);
const { tools } = toolsModule ? await import(toolsModule) : {};
const worker = await createWorker({ tools, graceMs: Number(graceMs) });
process.on('SIGTERM', () => worker.shutdown());
console.log('worker ready');
await worker.run();
