import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { UsageError } from '../../protocol/errors.ts';
import { writeStackRecord } from '../../store/stack-record.ts';
import { temporalConfigFile, temporalTarget } from '../../store/temporal-target.ts';
import { scratchFolder } from '../support/settings-home.ts';

const PROFILES = `
  [profile.default]
  address = "team.example:7233"
  [profile.cloud]
  address = "cloud.example:7233"
  namespace = "agents"
  api_key = "planted-key"`;

/** An environment whose home has the record of a stack, and whose user may have a config file of Temporal's. */
function withStack(temporalConfig?: string) {
  const env = { HOME: scratchFolder(), LONGHAUL_HOME: scratchFolder() };
  mkdirSync(join(env.LONGHAUL_HOME, 'stack'));
  writeStackRecord(env.LONGHAUL_HOME, { address: '127.0.0.1:1', uiUrl: 'http://127.0.0.1:2' });
  if (temporalConfig !== undefined) {
    mkdirSync(dirname(temporalConfigFile(env)), { recursive: true });
    writeFileSync(temporalConfigFile(env), temporalConfig);
  }
  return env;
}

test('with no address, or an empty one, the target is the embedded stack', async () => {
  const embedded = {
    connection: { address: '127.0.0.1:1' },
    namespace: 'default',
    embedded: true,
    uiUrl: 'http://127.0.0.1:2',
  };
  expect(await temporalTarget(withStack())).toEqual(embedded);
  expect(await temporalTarget({ ...withStack(), TEMPORAL_ADDRESS: '' })).toEqual(embedded);
  expect(await temporalTarget(withStack('[profile.other]\naddress = "other.example:7233"'))).toEqual(embedded);
});

test('with no address and no stack, the error names both ways out', async () => {
  await expect(temporalTarget({ LONGHAUL_HOME: scratchFolder() })).rejects.toThrow(/longhaul up.*TEMPORAL_ADDRESS/);
});

test("Temporal's variables win over a running stack, and an API key turns TLS on", async () => {
  const variables = {
    TEMPORAL_ADDRESS: 'cloud.example:7233',
    TEMPORAL_NAMESPACE: 'agents',
    TEMPORAL_API_KEY: 'planted-key',
    LONGHAUL_UI_URL: 'https://ui.example/',
  };
  expect(await temporalTarget({ ...withStack(), ...variables })).toMatchObject({
    connection: { address: 'cloud.example:7233', apiKey: 'planted-key', tls: true },
    namespace: 'agents',
    embedded: false,
    uiUrl: 'https://ui.example',
  });
});

test("a profile of Temporal's config file names the server, and a variable overrides it", async () => {
  const env = withStack(PROFILES);
  expect((await temporalTarget(env)).connection.address).toBe('team.example:7233');
  expect(await temporalTarget({ ...env, TEMPORAL_PROFILE: 'cloud', TEMPORAL_NAMESPACE: 'mine' })).toMatchObject({
    connection: { address: 'cloud.example:7233', apiKey: 'planted-key' },
    namespace: 'mine',
  });
});

test.each([
  ['an unknown profile', PROFILES, { TEMPORAL_PROFILE: 'absent' }, /absent/],
  ['a profile with no file', undefined, { TEMPORAL_PROFILE: 'absent' }, /absent/],
  ['a broken file', '[profile.default]\napi_key = planted-key', {}, /temporal\.toml/],
  ['a missing certificate', PROFILES, { TEMPORAL_TLS_SERVER_CA_CERT_PATH: '/no/ca.pem' }, /ca\.pem/],
])('%s is refused in one line, and never falls back to the embedded stack', async (_, config, variables, cause) => {
  const error = await temporalTarget({ ...withStack(config), ...variables }).catch((error) => error);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toMatch(cause);
  expect(error.message).not.toMatch(/\n|planted-key/);
});
