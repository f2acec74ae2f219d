import { type Command, Option } from 'commander';
import type { ThreadStatus } from '../../client/status.ts';
import type { Phase } from '../../protocol/thread-state.ts';
import { totalTokens } from '../../protocol/usage.ts';
import { withClient } from '../connect.ts';
import { positiveInteger } from '../options.ts';
import { print, printJson, say } from '../print.ts';
import { formatAge, formatCount, table } from '../render/format.ts';

const PHASES: Phase[] = ['running', 'parked', 'idle', 'closed'];
const TABLE_ROWS = 100;

interface Flags {
  status?: Phase;
  limit?: number;
  json?: boolean;
}

export function define(command: Command): void {
  command
    .description('list threads, the most recently active first')
    .addOption(new Option('--status <status>', 'only these').choices(PHASES))
    .option('-n, --limit <count>', `at most this many (default: ${TABLE_ROWS}, or all with --json)`, positiveInteger)
    .option('--json', 'print a JSON array')
    .action(list);
}

async function list({ status, limit, json }: Flags): Promise<void> {
  if (json) return printJson(await withClient((client) => client.list({ status, limit })));
  const rows = limit ?? TABLE_ROWS;
  const threads = await withClient((client) => client.list({ status, limit: rows + 1 }));
  if (threads.length === 0) return say(status ? `No thread is ${status}.` : 'No threads yet. Try `longhaul demo`.');
  print(table([['THREAD', 'STATUS', 'ACTIVE', 'TOKENS', 'TASK'], ...threads.slice(0, rows).map(rowOf)]));
  if (threads.length > rows) say('There are older threads. A higher --limit shows them, and --json shows all.');
}

function rowOf(thread: ThreadStatus): string[] {
  const { thread_id, updated_at, usage, title } = thread;
  return [thread_id, stateOf(thread), `${formatAge(updated_at)} ago`, formatCount(totalTokens(usage)), title];
}

function stateOf({ status, parked, host_up, last_turn }: ThreadStatus): string {
  if (parked) return `parked (${parked.cause})`;
  if (status === 'running') return host_up ? status : 'running (no worker)';
  return status === 'idle' && last_turn ? `idle (${last_turn.status.replace('_', ' ')})` : status;
}
