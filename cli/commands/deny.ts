import type { Command } from 'commander';
import { defineDecision } from '../decide.ts';

export function define(command: Command): void {
  command.description('refuse a call or a question that waits');
  defineDecision(command, 'deny', 'the reason, for the model');
}
