/** The threads above a subagent, and the bounds that they set on it. */
import { SANDBOX_MODES } from '../../protocol/thread-settings.ts';
import type { ThreadState } from '../../protocol/thread-state.ts';
import type { Store } from '../../store/store.ts';
import type { JobSettings } from '../settings.ts';

/** The person's thread comes first, and the parent last. */
export async function ancestorsOf(store: Store, { parent }: ThreadState): Promise<ThreadState[]> {
  const above = parent && (await store.findState(parent.thread_id));
  return above ? [...(await ancestorsOf(store, above)), above] : [];
}

/** Applied at every step, so what a person takes from a job is taken from its subagents too. */
export function withinParent(parent: JobSettings, own: JobSettings): JobSettings {
  const narrower = SANDBOX_MODES.indexOf(own.sandbox.mode) < SANDBOX_MODES.indexOf(parent.sandbox.mode);
  return { ...own, sandbox: narrower ? own.sandbox : parent.sandbox, approvalPolicy: parent.approvalPolicy };
}
