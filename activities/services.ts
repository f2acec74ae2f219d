import type { Client } from '@temporalio/client';
import type { Env } from '../store/home.ts';
import type { Store } from '../store/store.ts';
import type { Commands } from './commands/commands.ts';
import type { Janitor } from './commands/janitor.ts';
import type { DeltaBeat } from './sampling/delta-beat.ts';
import type { StreamModel } from './sampling/model.ts';
import type { Settings } from './settings.ts';
import type { HeadStarts } from './tools/head-starts.ts';
import type { Mcp } from './tools/mcp/mcp.ts';
import type { Tool } from './tools/tool.ts';
import type { Transcripts } from './transcript/transcripts.ts';
import type { JobChanges } from './workspace/job-changes.ts';
import type { Workspaces } from './workspace/workspaces.ts';

/** What a worker lends to its activities. */
export interface Services {
  store: Store;
  temporal: Client;
  /** The queue of the shells. */
  taskQueue: string;
  host: string;
  settings: Settings;
  streamModel: StreamModel;
  deltaBeat: DeltaBeat;
  transcripts: Transcripts;
  commands: Commands;
  headStarts: HeadStarts;
  janitor: Janitor;
  workspaces: Workspaces;
  changes: JobChanges;
  /** The worker's own, for the git that it runs. */
  env: Env;
  home: string;
  mcp: Mcp;
  tools: Toolbox;
  /** Aborts when this worker lets go of its work, for another to carry on. */
  detached: AbortSignal;
  hasSearchAttributes(): Promise<boolean>;
}

export interface Toolbox {
  /** What a reviewer gets too. */
  reading: Tool[];
  editing: Tool[];
  /** The plan, and the way to give up. */
  reporting: Tool[];
  /** For a thread that may have subagents. */
  leading: Tool[];
  messaging: Tool[];
  /** For a thread that may wait for a person. */
  asking: Tool[];
  custom: Tool[];
}
