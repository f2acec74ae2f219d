import type { HookResult } from '../../protocol/hooks.ts';

export type StopVerdict = { kind: 'stop'; reason?: string } | { kind: 'block'; prompt: string } | { kind: 'allow' };

/** What the stop hooks decided together. `results` are in config order, so the verdict never depends on timing. */
export function stopVerdict(results: readonly (HookResult & { id: string })[]): StopVerdict {
  const stops = results.filter(({ status }) => status === 'stopped');
  if (stops.length > 0) return { kind: 'stop', reason: stops.find(({ reason }) => reason)?.reason };
  const prompts = results.flatMap(({ id, status, reason }) =>
    status === 'blocked' && reason ? [hookPrompt(id, reason)] : [],
  );
  return prompts.length > 0 ? { kind: 'block', prompt: prompts.join('\n') } : { kind: 'allow' };
}

export function hookPrompt(id: string, text: string): string {
  return `<hook_prompt hook_run_id="${escapeXml(id).replaceAll('"', '&quot;')}">${escapeXml(text)}</hook_prompt>`;
}

function escapeXml(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
