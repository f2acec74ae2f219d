import { z } from 'zod';
import { parse } from '../../protocol/schemas.ts';
import { preview } from '../../protocol/text.ts';
import { answer } from './approvals.ts';
import type { Host } from './host.ts';
import { HISTORY } from './methods/history.ts';
import { STARTUP } from './methods/startup.ts';
import { THREADS } from './methods/threads.ts';
import { TURNS } from './methods/turns.ts';
import { type Channel, CODES, Rpc, RpcError } from './rpc.ts';
import { Session } from './session.ts';

const METHODS = new Map(Object.entries({ ...STARTUP, ...THREADS, ...HISTORY, ...TURNS }));

const initialize = z.object({
  clientInfo: z.object({ name: z.string() }),
  capabilities: z.object({ optOutNotificationMethods: z.array(z.string()).nullish() }).nullish(),
});

/** Serves one client, until it has gone. Its jobs go on. */
export async function serve(host: Host, channel: Channel): Promise<void> {
  const rpc = new Rpc(channel);
  const session = new Session(host, rpc);
  let initialized = false;

  async function call(name: string, params: unknown): Promise<object> {
    if (name === 'initialize') {
      if (initialized) throw new RpcError('Already initialized');
      rpc.muted = new Set(parse(initialize, params).capabilities?.optOutNotificationMethods);
      initialized = true;
      const platformOs = process.platform === 'darwin' ? 'macos' : process.platform;
      return { userAgent: `longhaul/${host.version}`, codexHome: host.home, platformFamily: 'unix', platformOs };
    }
    if (!initialized) throw new RpcError('Not initialized');
    const method = METHODS.get(name);
    if (!method) throw new RpcError(`Longhaul has no method ${preview(name)}`, CODES.unknownMethod);
    return method(session, params);
  }

  async function answered(requestId: string, result: unknown): Promise<void> {
    if (!initialized) throw new RpcError('Not initialized');
    const [threadId = '', approvalId] = requestId.split('/');
    if (!approvalId) return;
    await host.ensureTemporal();
    await answer(await session.thread(threadId), approvalId, result);
  }

  try {
    await rpc.serve({ call, answered });
  } finally {
    for (const threadId of session.watched) session.unwatch(threadId);
  }
}
