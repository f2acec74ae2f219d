import type { Commands } from '../commands/commands.ts';
import { execCommand } from './exec-command.ts';
import { readOutput } from './read-output.ts';
import type { Tool } from './tool.ts';
import { writeStdin } from './write-stdin.ts';

export function execTools(commands: Commands): Tool[] {
  return [execCommand(commands), writeStdin(commands), readOutput(commands)];
}
