// Temporal's agent integration, with its defaults.
import { fileURLToPath } from 'node:url';
import { OpenAIProvider } from '@openai/agents-openai';
import { OpenAIAgentsPlugin } from '@temporalio/openai-agents';
import { NativeConnection, Worker } from '@temporalio/worker';

const [address, taskQueue] = process.argv.slice(2);
const plugins = [new OpenAIAgentsPlugin({ modelProvider: new OpenAIProvider() })];
const workflowsPath = fileURLToPath(import.meta.resolve('./integration-workflow.js'));
const connection = await NativeConnection.connect({ address });
const activities = { nothing: async () => 'ok' };
// Otherwise webpack splits the agents SDK into chunks, which a workflow cannot load.
const bundlerOptions = {
  webpackConfigHook: (config) => ({ ...config, output: { ...config.output, asyncChunks: false } }),
};
const worker = await Worker.create({ plugins, workflowsPath, bundlerOptions, connection, activities, taskQueue });
console.log('Worker started');
await worker.run();
