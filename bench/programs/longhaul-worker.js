import { z } from 'zod';
import { createWorker, defineTool } from '#dist/index.js';

const parameters = z.object({ step: z.number() });
const worker = await createWorker({
  tools: [defineTool({ name: 'nothing', description: 'Does nothing.', parameters, run: () => 'ok' })],
});
process.on('SIGTERM', () => worker.shutdown());
await worker.run();
