import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createMcp } from '../../activities/tools/mcp/mcp.ts';
import { callContext, callTool, folderWith } from './tool-calls.ts';

export const PATIENT = { startupTimeoutMs: 60_000, toolTimeoutMs: 60_000 };

/** A worker's MCP servers, closed when the test ends. */
export function mcpWith(mcpServers, { env = {}, secrets = [] } = {}) {
  const mcp = createMcp();
  onTestFinished(() => mcp.close());
  const offer = () => mcp.tools({ mcpServers, env, secrets });
  return {
    offer,
    close: () => mcp.close(),
    names: async () => (await offer()).tools.map(({ spec }) => spec.name),
    async call(name, args = {}, context = callContext()) {
      const tool = (await offer()).tools.find(({ spec }) => spec.name.endsWith(`__${name}`));
      return callTool(tool, args, { ...context, settings: { ...context.settings, secrets } });
    },
  };
}

/** The settings of a scripted server, a way to change its script, and a count of what it has received. */
export function mockServer(script = {}, overrides = {}) {
  const file = join(folderWith(), 'script.json');
  function rewrite(next) {
    writeFileSync(`${file}.next`, JSON.stringify({ tools: [{ name: 'act' }], ...next }));
    renameSync(`${file}.next`, file);
  }
  rewrite(script);
  const args = [join(import.meta.dirname, 'mcp-server.js'), file];
  const log = () => (existsSync(`${file}.log`) ? readFileSync(`${file}.log`, 'utf8').split('\n') : []);
  return {
    config: { name: 'mock', command: process.execPath, args, env: {}, ...PATIENT, ...overrides },
    /** The same server, for `config.toml`. */
    toml: `[mcp_servers.mock]\ncommand = ${JSON.stringify(process.execPath)}\nargs = ${JSON.stringify(args)}`,
    rewrite,
    count: (what) => log().filter((line) => line === what).length,
  };
}
