import { uptime } from 'node:os';

/**
 * Whether a command that was claimed then and there must have a record on this host, if it ever started. If so, and it
 * has none, it may still be started. Records are not synced, so their absence proves nothing after a reboot,
 * nor after a restore of the workspace, which discards them.
 */
export function isTraceable(
  claim: { seq: number; ts: string; host: string },
  host: string,
  site: { since: number },
): boolean {
  return claim.host === host && claim.seq >= site.since && Date.parse(claim.ts) >= Date.now() - uptime() * 1000;
}
