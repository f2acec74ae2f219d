import { UsageError } from '../../protocol/errors.ts';
import { closeAgent, messageAgent, spawnAgent, waitAgent } from '../agents/tools.ts';
import type { Services, Toolbox } from '../services.ts';
import { applyPatchTool } from './apply-patch/tool.ts';
import { askUser } from './ask.ts';
import { type CustomTool, toolOf } from './define-tool.ts';
import { execTools } from './exec-tools.ts';
import { viewImageTool } from './view-image.ts';

export function createToolbox(
  services: Pick<Services, 'store' | 'temporal' | 'taskQueue' | 'commands'> & { home: string },
  custom: readonly CustomTool[],
): Toolbox {
  const toolbox: Toolbox = {
    reading: [...execTools(services.commands), viewImageTool],
    editing: [applyPatchTool(services)],
    leading: [spawnAgent(services), waitAgent(services), closeAgent(services)],
    messaging: [messageAgent(services)],
    asking: [askUser(services.store)],
    custom: custom.map(toolOf),
  };
  const names = Object.values({ ...toolbox }).flatMap((tools) => tools.map(({ spec }) => spec.name));
  const taken = names.find((name, place) => names.indexOf(name) !== place);
  if (taken) throw new UsageError(`There is already a tool named ${taken}. Give yours another name.`);
  return toolbox;
}
