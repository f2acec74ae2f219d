/** The real Codex, always with a home of its own and in a network namespace that has only loopback. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { findProgram } from '../../worker/programs.ts';

export const CODEX = createRequire(import.meta.url).resolve('@openai/codex/bin/codex.js');

const OFFLINE = `check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
api_key_model_discovery = false
`;

/** The words that run Node with these arguments, cut off from the network, with `home` as Codex's. */
export async function offline(home: string, args: string[]) {
  writeFileSync(join(home, 'config.toml'), OFFLINE);
  const bwrap = await findProgram('bwrap', process.env, console.error);
  const env = { PATH: process.env.PATH!, HOME: home, CODEX_HOME: home, TERM: 'xterm-256color', LANG: 'C.UTF-8' };
  const variables = Object.entries(env).flatMap((entry) => ['--setenv', ...entry]);
  const isolation = ['--dev-bind', '/', '/', '--unshare-net', '--unshare-pid', '--proc', '/proc', '--die-with-parent'];
  return [bwrap, ...isolation, '--clearenv', ...variables, process.execPath, ...args];
}

export type Schema = Awaited<ReturnType<typeof loadSchema>>;

/** What `codex app-server generate-json-schema` prints. Each check returns what is wrong, if anything. */
export async function loadSchema() {
  const home = realpathSync(mkdtempSync(join(tmpdir(), 'longhaul-codex-')));
  const [program, ...args] = await offline(home, [
    CODEX,
    'app-server',
    'generate-json-schema',
    '--experimental',
    '--out',
    home,
  ]);
  execFileSync(program, args, { stdio: 'pipe' });
  const bundle = JSON.parse(readFileSync(join(home, 'codex_app_server_protocol.schemas.json'), 'utf8'));
  rmSync(home, { recursive: true });

  const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false, inlineRefs: false });
  ajv.addSchema({ definitions: bundle.definitions }, 'codex');
  const check = (ref: string | undefined, value: unknown) => {
    const validate = ref && ajv.getSchema(`codex${ref}`);
    if (!validate) return `Codex has no schema for ${JSON.stringify(value)}`;
    return validate(value) ? undefined : `${ref}: ${ajv.errorsText(validate.errors)} in ${JSON.stringify(value)}`;
  };
  const paramsOf = (union: string, method: string): string | undefined => {
    const { params } =
      bundle.definitions[union].oneOf.find((each) => each.properties.method.enum[0] === method)?.properties ?? {};
    return params?.$ref ?? params?.anyOf?.[0].$ref;
  };
  const RESPONSES = {
    'configRequirements/read': '#/definitions/v2/ConfigRequirementsReadResponse',
  };
  return {
    sent: ({ id, method, params }) => check(paramsOf(id ? 'ServerRequest' : 'ServerNotification', method), params),
    result: (method: string, result: unknown) =>
      check(RESPONSES[method] ?? paramsOf('ClientRequest', method)?.replace(/Params$/, 'Response'), result),
  };
}
