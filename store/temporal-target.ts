/** Which Temporal server to talk to. Every command imports this, so it loads nothing heavy unless it has to. */
import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import type { TLSConfig } from '@temporalio/client';
import { messageOf, UsageError } from '../protocol/errors.ts';
import { type Env, homePath } from './home.ts';
import { readStackRecord } from './stack-record.ts';

export interface TemporalTarget {
  /** Options for `Connection.connect` and `NativeConnection.connect` alike. */
  connection: { address: string; tls?: TLSConfig | boolean; apiKey?: string; metadata?: Record<string, string> };
  namespace: string;
  embedded: boolean;
  uiUrl?: string;
}

export async function temporalTarget(env: Env): Promise<TemporalTarget> {
  const external = await externalTemporal(env);
  if (external) return external;
  const home = homePath(env);
  const stack = readStackRecord(home);
  if (!stack) throw new UsageError(`No stack is running for ${home}. Run \`longhaul up\`, or set TEMPORAL_ADDRESS.`);
  return { connection: { address: stack.address }, namespace: 'default', embedded: true, uiUrl: stack.uiUrl };
}

/** The server that Temporal's own variables and config file name, if they name one. */
export async function externalTemporal(env: Env): Promise<TemporalTarget | undefined> {
  const file = temporalConfigFile(env);
  const hasFile = file !== undefined && existsSync(file);
  if (!hasFile && !env.TEMPORAL_ADDRESS && !env.TEMPORAL_PROFILE) return undefined;

  const { loadClientConnectConfig } = await import('@temporalio/envconfig');
  // A variable that is set but empty, as compose files leave them, counts as unset.
  const overrideEnvVars = Object.fromEntries(
    Object.entries(env).filter((entry): entry is [string, string] => Boolean(entry[1])),
  );
  try {
    const { connectionOptions, namespace } = loadClientConnectConfig({ overrideEnvVars });
    const { address, tls, apiKey, metadata } = connectionOptions;
    if (!address) return undefined;
    return {
      connection: { address, tls: tls ?? undefined, apiKey, metadata: metadata as Record<string, string> | undefined },
      namespace: namespace ?? 'default',
      embedded: false,
      uiUrl: env.LONGHAUL_UI_URL?.replace(/\/+$/, '') || undefined,
    };
  } catch (error) {
    const source = hasFile ? `${file} and the TEMPORAL_* variables` : 'the TEMPORAL_* variables';
    throw new UsageError(`Cannot read Temporal's settings from ${source}: ${messageOf(error).split('\n')[0]}`);
  }
}

/** Where Temporal's tools look for their config file. It need not exist. */
export function temporalConfigFile(env: Env): string | undefined {
  if (env.TEMPORAL_CONFIG_FILE) return env.TEMPORAL_CONFIG_FILE;
  const folder =
    process.platform === 'darwin'
      ? env.HOME && join(env.HOME, 'Library', 'Application Support')
      : env.XDG_CONFIG_HOME || (env.HOME && join(env.HOME, '.config'));
  return folder && isAbsolute(folder) ? join(folder, 'temporalio', 'temporal.toml') : undefined;
}
