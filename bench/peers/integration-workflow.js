import { Agent } from '@openai/agents-core';
import { activityAsTool, TemporalOpenAIRunner } from '@temporalio/openai-agents/workflow';

const parameters = {
  type: 'object',
  properties: { step: { type: 'number' } },
  required: ['step'],
  additionalProperties: false,
};

export async function agent(prompt) {
  const tool = activityAsTool(
    { name: 'nothing', description: 'Does nothing.', parameters },
    { startToCloseTimeout: '1 minute' },
  );
  const scripted = new Agent({ name: 'Scripted', instructions: 'Use the tool.', model: 'gpt-5.5', tools: [tool] });
  return (await new TemporalOpenAIRunner().run(scripted, prompt, { maxTurns: 100_000 })).finalOutput;
}
