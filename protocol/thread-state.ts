/** What the log says of a thread now. It is a fold of the events, stored beside them so that nobody has to refold. */
import { UsageError } from './errors.ts';
import type {
  Approval,
  Branch,
  Changes,
  Ending,
  EventOf,
  ModelName,
  Parent,
  Parking,
  Portable,
  SampleOutcome,
  StepReason,
  Unavailable,
  Worktree,
} from './events.ts';
import type { Handover } from './handover.ts';
import type { BlockedHost } from './hosts.ts';
import type { QueuedInput, Task, TurnOptions } from './input.ts';
import type { StandingCriteria } from './judging.ts';
import type { Senders } from './senders.ts';
import type { SetupRun } from './setup.ts';
import type { Check } from './outcome.ts';
import type { Plan } from './plan.ts';
import type { Decision } from './signals.ts';
import type { ThreadSettings } from './thread-settings.ts';
import { estimatedUsage, type Usage } from './usage.ts';

export interface ThreadState {
  id: string;
  /** Of the last event. */
  seq: number;
  created_at: string;
  updated_at: string;
  /** A preview of the first input. */
  title: string;
  /** For a portable workspace, where it came from. */
  cwd: string;
  /** For a portable workspace, where the thread last worked on it. */
  host: string;
  workspace?: Workspace;
  workspace_of?: string;
  branch?: Branch;
  /** A subagent has its parent's. */
  worktree?: Worktree;
  /** As of the end of the last turn. */
  changes?: Changes;
  /** Set if the branch is pushed at the end of each turn. */
  handover?: Handover;
  /** The commit at the tip of `branch`, as of the end of the last turn. */
  tip?: string;
  /** The latest `workspace.restored`. */
  restored?: { lease: number; seq: number };
  /** The setup command of a local folder. */
  setup?: string;
  setup_run?: SetupRun;
  settings: ThreadSettings;
  blocked_hosts?: BlockedHost[];
  parent?: Parent;
  forked_from?: string;
  closed?: boolean;
  /** The model of the last request. */
  model?: string;
  fallback?: Fallback;
  /** A request of this thread has succeeded. */
  answered?: boolean;
  turns: number;
  turn?: OpenTurn;
  last_turn?: Ending & { id: string };
  /** The last turn that was neither a review nor a compaction. */
  last_work?: Ending & { id: string; options: TurnOptions };
  check?: Check;
  plan?: Plan;
  criteria?: StandingCriteria;
  metadata?: Record<string, string>;
  /** The id of an abandoned turn, until a worker has done what follows the end of a turn. */
  unsettled?: string;
  senders?: Senders;
  queue: QueuedInput[];
  usage: Usage;
  agents: Record<string, { name: string; closed: boolean; usage: Usage }>;
  /** The ranges of `seq`, both ends excluded, that rollbacks took out of the transcript. */
  rollbacks: [number, number][];
}

/** The model that stands in for the thread's own, and why those before it cannot serve. */
export interface Fallback extends ModelName {
  unavailable: Unavailable[];
}

export interface Workspace extends Portable {
  lease?: Lease;
}

export interface Lease {
  host: string;
  number: number;
}

export interface OpenTurn {
  id: string;
  started_at: string;
  task: Task;
  options: TurnOptions;
  shell: string;
  /** The ids of the inputs that opened it. */
  inputs: string[];
  halting?: Ending;
  parked?: Parking;
  /** The index of the call that is parked, if it is a call. */
  parked_call?: number;
  approvals: Approval[];
  /** The latest step, open or not. */
  step?: Step;
  /** Only the attempt at a sample or a compaction that holds this epoch may write. */
  epoch: number;
  /** When the request that has no answer yet was first tried, since the turn last parked. */
  asking_since?: string;
  usage: Usage;
  /** The size of the attempt at a sample that `usage` does not yet include, in case its worker is lost. */
  uncounted?: { input_tokens: number; characters: number };
  /** The `seq` of each message that makes up the latest answer: several where the output limit cut it. */
  answer: number[];
  counts: TurnCounts;
}

export interface TurnCounts {
  samples: number;
  stop_blocks: number;
  schema_mismatches: number;
  /** Replies that were neither a call nor an answer, since the last call. */
  non_answers?: number;
  output_limit_hits: number;
  output_limits_in_a_row: number;
  /** Failed attempts since a request last succeeded or the turn last parked. */
  retries: number;
  /** Since a request last succeeded. */
  parks: number;
  compactions_without_headroom: number;
  /** The fingerprints of the latest steps, since the last input. */
  recent_steps?: string[];
  /** How often the `--until` check has failed in one way, with no call and no input between. */
  same_check?: { fingerprint: string; failures: number };
  /** Those that a judge has given on the turn's own criteria. */
  verdicts?: number;
}

export interface Step {
  number: number;
  reasons: StepReason[];
  /** The journal of its calls, in the order in which they were committed. */
  calls: Call[];
  sample?: { outcome: SampleOutcome; end_turn?: boolean; usage?: Usage; fingerprint?: string };
  completed?: boolean;
  /** Why the model cannot finish, if a call of this step has said so. */
  blocked?: string;
}

export interface Call {
  index: number;
  /** Of the event that holds the call's item. */
  seq: number;
  name: string;
  summary: string;
  /** The call has asked a person. While it waits, the request is among the turn's `approvals`. */
  asked?: { approval_id: string; answer?: Pick<EventOf<'approval.answered'>, 'approved' | 'by' | 'text' | 'images'> };
  started_at?: string;
  result?: Pick<EventOf<'tool.completed'>, 'concludes_turn' | 'fingerprint'>;
}

export const PHASES = ['running', 'parked', 'idle', 'closed'] as const;
export type Phase = (typeof PHASES)[number];

export function phaseOf(state: ThreadState): Phase {
  if (state.turn) return parkingOf(state) ? 'parked' : 'running';
  return state.closed ? 'closed' : 'idle';
}

/** Completes "It waits for". */
export const AWAITED = { approval: 'approval', question: 'an answer', function: 'a result' } as const;

export function parkingOf({ turn }: ThreadState): Parking | undefined {
  const approval = turn?.approvals[0];
  if (!approval) return turn?.parked;
  return { cause: 'approval', reason: `waiting for ${AWAITED[approval.kind]}: ${approval.action}` };
}

/** The person's thread, of which this one may be a subagent. A subagent's id is its parent's, a dot and one more part. */
export function rootOf({ id, parent }: ThreadState): string {
  return parent ? id.split('.').slice(0, -parent.depth).join('.') : id;
}

/** The thread whose log holds this one's portable workspace. Nothing for a local folder. */
export function workspaceOwner({ id, workspace, workspace_of }: ThreadState): string | undefined {
  return workspace ? id : workspace_of;
}

/** The folder of a job that works where other jobs may too. It ends with a slash, so those within it begin with it. */
export function sharedFolder(state: ThreadState): string | undefined {
  return state.parent || state.worktree || workspaceOwner(state) ? undefined : state.cwd.replace(/\/?$/, '/');
}

/** Whether the model has tools for its workspace. A reviewer always does. */
export function hasFiles({ settings, turn }: ThreadState): boolean {
  return settings.workspace_tools !== false || turn?.task.kind === 'review';
}

export function setupCommand({ setup, workspace }: ThreadState): string | undefined {
  return setup ?? workspace?.setup;
}

/** Whether the thread has a setup command that has not run to its end. Its files are then no work of the job's. */
export function awaitsSetup(state: ThreadState): boolean {
  return setupCommand(state) !== undefined && !(state.setup_run && 'end' in state.setup_run);
}

/** The folder of this host that a worker's settings must allow. A worktree counts as the checkout that it came from. */
export function localFolder(state: ThreadState): string | undefined {
  return workspaceOwner(state) ? undefined : (state.worktree?.repository ?? state.cwd);
}

/** The folder or URL that the job's files came from. */
export function repositoryOf(state: ThreadState): string {
  return localFolder(state) ?? state.cwd;
}

/** An estimate for an attempt that had begun to answer when its worker was lost. */
export function lostUsage({ uncounted }: OpenTurn): Usage | undefined {
  return uncounted?.characters ? estimatedUsage(uncounted.input_tokens, uncounted.characters) : undefined;
}

/** With this share of a budget left, the model is told to wrap up. */
export const WRAP_UP_SHARE = 0.15;

export function deadlineOf({ started_at, options }: OpenTurn): number | undefined {
  return options.max_time_ms && Date.parse(started_at) + options.max_time_ms;
}

/** When a call that has waited `since` then should return, so that the model hears that its time is running out. */
export function wrapUpTime(turn: OpenTurn | undefined, since: number): number {
  const deadline = turn && deadlineOf(turn);
  const time = deadline && Math.ceil(deadline - (turn.options.max_time_ms ?? 0) * WRAP_UP_SHARE);
  return time && time > since ? time : Infinity;
}

export function nextTurnId(state: ThreadState): string {
  return `turn-${state.turns + 1}`;
}

/** The request that a decision answers. Throws a `UsageError` if it answers none. */
export function pickApproval(
  { id, turn }: { id: string; turn?: Pick<OpenTurn, 'approvals'> },
  approved: boolean,
  { approval_id, text, result }: Decision,
): Approval {
  const waiting = turn?.approvals ?? [];
  const [approval, ...others] = waiting.filter((open) => !approval_id || open.approval_id === approval_id);
  const ids = waiting.map((open) => open.approval_id).join(', ');
  if (waiting.length === 0) throw new UsageError(`Nothing on thread ${id} waits for an approval or an answer.`);
  if (!approval || others.length > 0)
    throw new UsageError(`Name one of the requests that wait on thread ${id}: ${ids}.`);
  if (approved && approval.kind === 'question' && !text?.trim()) {
    throw new UsageError(`${approval.approval_id} is a question: give the answer as text, or deny it.`);
  }
  if (approved && approval.kind === 'function' && (text ?? result) === undefined) {
    throw new UsageError(`${approval.approval_id} is a call of a function: give its result as text, or deny it.`);
  }
  return approval;
}
