import pg from 'pg';
import type { Database, Query } from './database.ts';

const CHANNEL = 'longhaul_threads';
/** Notifications are lost while the listener reconnects, so everything is also looked at this often. */
const POLL_MS = 1000;

export function openPostgres(url: URL): Database {
  const config: pg.ClientConfig = {
    connectionString: url.href,
    connectionTimeoutMillis: 10_000,
    keepAlive: true,
    application_name: 'longhaul',
  };
  const pool = new pg.Pool({ ...config, max: 10, allowExitOnIdle: true });
  // A broken connection also fails its query, if it has one, and the pool drops it.
  pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));

  return {
    name: `${url.protocol}//${url.host}${url.pathname}`,
    dialect: {
      bytes: 'BYTEA',
      forUpdate: 'FOR UPDATE',
      now: '(extract(epoch FROM clock_timestamp()) * 1000)::float8',
      list: '(SELECT json_array_elements_text(?::json))',
      lockSchema: "SELECT pg_advisory_xact_lock(hashtext('longhaul'))",
      notify: `SELECT pg_notify('${CHANNEL}', ?)`,
    },
    read: queryOn(pool),
    async write(work) {
      const client = await pool.connect();
      try {
        // A worker that freezes in mid-write must not keep a thread locked.
        await client.query("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'");
        const result = await work(queryOn(client));
        await client.query('COMMIT');
        client.release();
        return result;
      } catch (error) {
        await client.query('ROLLBACK').then(
          () => client.release(),
          () => client.release(true),
        );
        throw error;
      }
    },
    listen: (onChange) => listen(config, onChange),
    close: () => pool.end(),
  };
}

function listen(config: pg.ClientConfig, onChange: (threadId?: string) => void): () => void {
  let listener: pg.Client | undefined;
  const connect = async () => {
    const client = (listener = new pg.Client(config));
    const drop = () => {
      if (listener === client) listener = undefined;
      void client.end().catch(ignore);
    };
    client.on('error', drop).on('notification', ({ payload }) => onChange(payload));
    try {
      await client.connect();
      await client.query(`LISTEN ${CHANNEL}`);
      onChange();
    } catch {
      drop();
    }
  };
  void connect();
  const timer = setInterval(() => (listener ? onChange() : void connect()), POLL_MS);
  return () => {
    clearInterval(timer);
    void listener?.end().catch(ignore);
  };
}

function queryOn(client: pg.Pool | pg.PoolClient): Query {
  return async <Row>(sql: string, parameters: readonly unknown[] = []) => {
    let count = 0;
    const { rows } = await client.query(
      sql.replaceAll('?', () => `$${++count}`),
      [...parameters],
    );
    return rows as Row[];
  };
}

function ignore(): void {}
