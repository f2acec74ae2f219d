/** The processes of one chaos run. */
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../index.ts';
import { startPostgres } from '../support/postgres.ts';
import { startTemporal } from '../support/temporal.ts';
import { spawnWorker, type WorkerProcess } from '../support/worker-process.ts';

export type StoreKind = 'sqlite' | 'postgres';
export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** The host of each worker. Two share a host, so that one can take over from the other. */
const HOSTS = { sqlite: ['a'], postgres: ['a', 'a', 'b'] };

/** Short histories and a short linger, so that yields, continue-as-new and closing shells meet the kills too. */
const configOf = (ledger: string) => `
[sandbox_workspace_write]
writable_roots = [${JSON.stringify(ledger)}]
[limits]
retry_delay_ms = 50
[worker]
history_events = 120
linger_ms = 300
`;

const NOTE_RUN = `given=$(cat); printf '%s\\n' "$given" >> "$LEDGER/hooks"; sleep 0.05`;
const BLOCK_ONCE = `case "$given" in *'"stop_hook_active":false'*) echo 'Check your work.' >&2; exit 2;; esac`;
const HOOKS = {
  ...{ UserPromptSubmit: NOTE_RUN, PreToolUse: NOTE_RUN, PostToolUse: NOTE_RUN },
  ...{ SessionStart: NOTE_RUN, PreCompact: NOTE_RUN, PostCompact: NOTE_RUN },
  ...{ SubagentStart: NOTE_RUN, SubagentStop: NOTE_RUN, Stop: `${NOTE_RUN}; ${BLOCK_ONCE}` },
};

export async function startCluster(options: { store: StoreKind; folder: string; modelUrl: string; journal: boolean }) {
  const { store, folder, modelUrl, journal } = options;
  // Effects are noted outside the workspaces, where no restore can take them back.
  const ledger = join(folder, 'ledger');
  mkdirSync(ledger);
  for (const file of ['effects', 'hooks']) writeFileSync(join(ledger, file), '');
  const temporal = await startTemporal();
  const postgres = store === 'postgres' ? await startPostgres() : undefined;
  const envOf = (host: string) => ({
    PATH: process.env.PATH,
    HOME: process.env.HOME,
    LEDGER: ledger,
    LONGHAUL_HOME: join(folder, `host-${host}`),
    LONGHAUL_STORE_URL: postgres?.url,
    TEMPORAL_ADDRESS: temporal.address,
    OPENAI_API_KEY: 'sk-key-of-the-chaos-run',
    OPENAI_BASE_URL: modelUrl,
  });
  const hosts = [...new Set(HOSTS[store])].map(envOf);
  for (const { LONGHAUL_HOME } of hosts) furnish(LONGHAUL_HOME, ledger);

  const workers: WorkerProcess[] = await Promise.all(
    HOSTS[store].map((host, place) =>
      spawnWorker(envOf(host), {
        tools: new URL('tools.js', import.meta.url),
        nodeArgs: journal ? [] : ['--import', new URL('no-journal.js', import.meta.url).href],
        onOutput: (text) => appendFileSync(join(folder, `worker-${place + 1}.log`), text),
      }),
    ),
  );
  const clients = await Promise.all(hosts.map((env) => connect({ env })));
  return {
    ...{ temporal, postgres, workers, clients, ledger },
    workersByHost: [...new Set(HOSTS[store])].map((host) => workers.filter((_, place) => HOSTS[store][place] === host)),
    async stop() {
      await Promise.all([...clients.map((client) => client.close()), ...workers.map((worker) => worker.kill())]);
      await Promise.all([temporal.stop(), postgres?.stop()]);
    },
  };
}

function furnish(home: string, ledger: string) {
  const groups = Object.entries(HOOKS).map(([event, command]) => [event, [{ hooks: [{ type: 'command', command }] }]]);
  mkdirSync(home);
  writeFileSync(join(home, 'config.toml'), configOf(ledger));
  writeFileSync(join(home, 'hooks.json'), JSON.stringify({ hooks: Object.fromEntries(groups) }));
}
