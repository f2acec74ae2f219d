import type { Command } from 'commander';
import { defineDecision } from '../decide.ts';

export function define(command: Command): void {
  command.description("let a call that waits run, or answer the agent's question");
  defineDecision(command, 'approve', 'the answer to a question');
}
