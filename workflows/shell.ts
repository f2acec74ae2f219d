/** The state of a thread's shell, and how it serves each request. The log decides; this is its view of the log. */
import { CancellationScope, condition, setHandler, sleep, workflowInfo } from '@temporalio/workflow';
import type { Ending } from '../protocol/events.ts';
import type { Checkpoint, LapResult, Progress, ThreadView, Tuning, TurnView } from '../protocol/lap.ts';
import { forwardSignal, wakeSignal, yieldSignal } from '../protocol/lap.ts';
import { type ShellStatus, statusQuery } from '../protocol/signals.ts';
import { asText } from '../protocol/text.ts';
import { activity, historyIsLong } from './activities.ts';
import { ChildLap } from './child-lap.ts';
import { indexThread, showDetails } from './details.ts';
import { Inbox } from './inbox.ts';
import type { Request, Requests } from './requests.ts';

/** How far the open turn has come. */
export interface Position {
  turn_id: string;
  laps: number;
  checkpoint: Checkpoint;
  halting?: Ending;
}

interface OpenTask extends Position {
  view: TurnView;
  timeLimit: CancellationScope;
  child?: ChildLap;
  progress?: Progress;
}

export class Shell {
  private readonly threadId = workflowInfo().workflowId;
  /** The same through every continue-as-new. A turn that another shell started has lost its shell. */
  private readonly owner = workflowInfo().firstExecutionRunId;
  private view!: ThreadView;
  private inbox = new Inbox();
  private task?: OpenTask;
  private lingered = false;
  /** A run that has done nothing yet never continues as new, however low the limit is. */
  private worked = false;

  static async open(requests: Requests, position?: Position): Promise<Shell> {
    const { workflowId: thread_id, firstExecutionRunId: shell } = workflowInfo();
    setHandler(statusQuery, () => ({ phase: 'opening', pending: [], tokens: 0 }));
    const { view, tuning } = await activity('open the thread').openThread({ thread_id, shell });
    return new Shell(requests, tuning, view, position);
  }

  private constructor(
    readonly requests: Requests,
    private readonly tuning: Tuning,
    view: ThreadView,
    position?: Position,
  ) {
    this.adopt(view, position);
    setHandler(statusQuery, () => this.status());
    requests.onProgress = (progress) => this.noteProgress(progress);
  }

  hasTask(): boolean {
    return this.task !== undefined;
  }

  hasPendingInput(): boolean {
    return this.task?.view.task === 'regular' && this.inbox.hasPending(this.task.checkpoint.mailbox);
  }

  mayClose(): boolean {
    return (this.lingered || this.requests.cancelled) && this.requests.settled;
  }

  shouldContinueAsNew(): boolean {
    // A run can be cancelled only once, so a turn that starts after that needs a new run.
    if (this.requests.cancelled && this.task && !this.task.halting) return true;
    return this.worked && historyIsLong(this.tuning.history_events);
  }

  position(): Position | undefined {
    if (!this.task) return undefined;
    const { turn_id, laps, checkpoint, halting } = this.task;
    return { turn_id, laps, checkpoint, halting };
  }

  async serveOrLinger(): Promise<void> {
    const { requests } = this;
    const due = () => requests.waiting > 0 || (requests.cancelled && requests.settled);
    this.lingered = !due() && !(await condition(due, Math.max(this.tuning.linger_ms, 1), { summary: 'idle' }));
    await this.serveNext();
  }

  async serveBetweenLaps(): Promise<void> {
    await condition(() => this.requests.waiting > 0 || this.requests.settled);
    // What follows an interrupt belongs to the next turn.
    await (this.task?.halting ? this.closeTurn(this.task.halting) : this.serveNext());
  }

  /** Runs one child, and serves requests until it has closed. */
  async runLap(): Promise<LapResult> {
    const { task, requests } = this;
    if (!task) throw new Error('unreachable: a lap runs only within a task');
    const child = task.halting ? undefined : (task.child = this.startChild(task));
    let askedToYield = false;
    const mustYield = () => !askedToYield && this.shouldContinueAsNew();
    while (child && !child.result && !task.halting) {
      await condition(() => child.result !== undefined || requests.waiting > 0 || mustYield());
      if (mustYield()) {
        askedToYield = true;
        await child.signal(yieldSignal);
      }
      await this.serveNext();
    }
    // What came while the child ran still belongs to this turn.
    for (let left = requests.waiting; left > 0 && !task.halting; left--) await this.serveNext();
    await child?.cancel();

    const { checkpoint = task.checkpoint, taken = [] } = child?.result ?? {};
    Object.assign(task, { checkpoint, child: undefined, progress: undefined });
    this.worked = true;
    this.inbox.remove(taken);
    return task.halting || !child?.result
      ? { status: 'interrupted', ...task.halting, checkpoint, taken }
      : child.result;
  }

  /** The log may open the next turn in the same write, for a followup or for mail. */
  async closeTurn({ status, reason }: Ending): Promise<void> {
    if (!this.task) return;
    const { turn_id, timeLimit } = this.task;
    timeLimit.cancel();
    const request = { thread_id: this.threadId, turn_id, shell: this.owner, ending: { status, reason } };
    this.adopt(await activity(`${turn_id}: ${status.replace('_', ' ')}`).closeTurn(request));
  }

  private async serveNext(): Promise<void> {
    const request = this.requests.next();
    if (!request) return;
    this.worked = true;
    await this.serve(request);
    this.publish();
  }

  private async serve(request: Request): Promise<void> {
    const { task } = this;
    const asked = { thread_id: this.threadId, key: request.key, payload: request.payload };
    switch (request.kind) {
      case 'input': {
        const { answer, input, view } = await activity('admit input').admit({
          ...asked,
          shell: this.owner,
          idle: !task,
        });
        if (view) this.adopt(view);
        const joins = input && this.inbox.add(input) && answer.status === 'steered';
        // The answer waits for the forward, so a steer that is acknowledged in mid-stream comes before the stop hooks.
        if (joins) await task?.child?.signal(forwardSignal, { admitted: input });
        return request.reply?.(answer);
      }
      case 'halt': {
        const summary = request.ending.reason ?? 'interrupt';
        const halting = await activity(summary).haltTurn({ ...asked, ending: request.ending });
        if (task) task.halting = halting;
        return;
      }
      case 'decision':
        await activity(request.approved ? 'approve' : 'deny').decide({ ...asked, approved: request.approved });
        return task?.child?.signal(wakeSignal);
      case 'resume':
        return task?.child?.signal(wakeSignal);
      case 'stray':
        return activity('ignore a signal').ignoreSignal({ ...asked, signal: request.signal, cause: request.cause });
    }
  }

  private noteProgress(progress: Progress): void {
    // A report can arrive after its lap has closed.
    if (!this.task?.child || progress.turn_id !== this.task.turn_id) return;
    this.task.progress = progress;
    this.view = { ...this.view, ...progress.gauges };
    this.inbox.remove(progress.taken);
    this.publish();
  }

  private adopt(view: ThreadView, position?: Position): void {
    this.view = view;
    this.inbox = new Inbox(view.queue);
    this.task = view.turn && {
      ...(position?.turn_id === view.turn.id ? position : startOf(view.turn)),
      view: view.turn,
      timeLimit: this.limitTime(view.turn),
    };
    this.publish();
  }

  private limitTime({ id, started_at, max_time_ms }: TurnView): CancellationScope {
    const scope = new CancellationScope();
    if (max_time_ms === undefined) return scope;
    const ending = {
      status: 'limit_reached',
      reason: `max-time: the turn has run for ${max_time_ms / 1000} s`,
    } as const;
    scope
      .run(() => sleep(Math.max(started_at + max_time_ms - Date.now(), 1), { summary: 'max-time' }))
      .then(() => this.requests.push({ kind: 'halt', ending }, { turn_id: id }))
      .catch(() => {});
    return scope;
  }

  private startChild(task: OpenTask): ChildLap {
    const { turn_id, checkpoint, view } = task;
    const pending = this.inbox.drainable();
    const lap = { thread_id: this.threadId, turn_id, checkpoint, pending, history_events: this.tuning.history_events };
    const about = pending.find(({ id }) => id === checkpoint.opening.at(-1))?.preview || `from step ${checkpoint.step}`;
    const summary = `${turn_id}, lap ${++task.laps}: ${view.task === 'compact' ? 'compaction' : asText(about)}`;
    const { host } = this.view;
    return new ChildLap({ ...lap, portable: !host }, { task: view.task, number: task.laps, host, summary });
  }

  private status(): ShellStatus {
    const { task } = this;
    const reason = task?.progress?.parked;
    const entering = [...(task?.view.opening ?? []), ...(task?.progress?.offered ?? [])];
    return {
      phase: task ? (reason ? 'parked' : 'running') : 'idle',
      turn_id: task?.turn_id,
      step: task && (task.progress?.step ?? task.checkpoint.step),
      reason,
      pending: this.inbox.all().filter(({ id }) => !entering.includes(id)),
      tokens: this.view.tokens,
    };
  }

  private publish(): void {
    const status = this.status();
    showDetails(status, this.view);
    if (this.tuning.search_attributes) indexThread(status, this.view);
  }
}

function startOf({ id, opening }: TurnView): Position {
  const counts = { step: 1, stop_rounds: 0, compactions: 0 };
  const checkpoint: Checkpoint = {
    ...counts,
    opening,
    may_drain: true,
    reasons: [],
    mailbox: 'current',
    stop_hook_active: false,
  };
  return { turn_id: id, laps: 0, checkpoint };
}
