import type { ClientConfig } from 'pg';
import { attempt, InputError } from '../basics/errors';
import { onlyValueOf, rememberSecret } from '../basics/redact';
import { SECOND } from '../basics/time';
import { isLoopback } from '../executors/http/request';

/** A serverless database may take this long to wake. */
const TIMEOUTS = { connectionTimeoutMillis: 30 * SECOND, query_timeout: 20 * SECOND };

/** For a secret with a URL, or with RDS's JSON. It uses TLS, unless the database is on this machine or the URL's `sslmode` says not to. */
export function connectionOf(secret: string, isLocal: boolean): ClientConfig {
  const text = onlyValueOf(secret);
  const {
    host,
    port,
    username: user,
    password,
    dbname = 'postgres',
  } = Object(attempt(() => JSON.parse(text)));
  const url = attempt(() => new URL(host && user ? `postgres://${host}` : text));
  if (!url || !/^postgres(ql)?:$/.test(url.protocol))
    throw new InputError(
      'The connection must be a URL that starts with postgres://, or JSON with host, username and password, as RDS stores it.',
    );
  rememberSecret(text);
  const given = host ? { host, port, user, password, database: dbname } : { connectionString: text };
  return { ...given, ...TIMEOUTS, ssl: !isLocal && !isLoopback(url) };
}
