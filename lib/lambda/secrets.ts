import { mayPass } from '../aws/connections';
import { monotonicMs } from '../basics/clock';
import { summariseError } from '../basics/error-text';
import { rememberSecret } from '../basics/redact';
import { HOUR, MINUTE } from '../basics/time';
import { changedSecrets } from '../executors/seal';
import type { SecretSource } from '../wrapper/host';
import { LOCAL_SECRET, SECRET_PREFIX } from './environment';

/** A job that runs each minute would otherwise pay more for its secrets than for itself. */
export const SECRET_CACHE_MS = 5 * MINUTE;
/** While the service throttles or is down, a value that was read within this time will do. */
const OUTAGE_MS = HOUR;

/** The secrets that the function's variables point to. `undefined` if it has none. */
export function secretsOf(job: string, env: NodeJS.ProcessEnv): SecretSource | undefined {
  const names = Object.keys(env).flatMap((variable) =>
    variable.startsWith(SECRET_PREFIX) ? variable.slice(SECRET_PREFIX.length) : [],
  );
  if (names.length === 0) return undefined;
  const read = async (name: string, isPrevious = false): Promise<string> => {
    const source = env[SECRET_PREFIX + name] ?? '';
    try {
      const value = source === LOCAL_SECRET ? env[name] : await fetchValue(source, isPrevious);
      if (!value)
        throw new Error(source === LOCAL_SECRET ? 'Give it in the file of --env-file.' : 'It holds no text.');
      rememberSecret(value);
      return value;
    } catch (cause) {
      const message = `Job '${job}' could not read its secret ${name} (${source}). ${summariseError(cause, 200)}`;
      throw new Error(message, { cause });
    }
  };
  let last: { atMs: number; values: Record<string, string>; isStale?: true } | undefined;
  const readAll = async (maxAgeMs: number): Promise<Record<string, string>> => {
    const atMs = monotonicMs();
    if (last && !last.isStale && atMs - last.atMs < maxAgeMs) return last.values;
    try {
      const values = await Promise.all(names.map(async (name) => [name, await read(name)]));
      last = { atMs, values: Object.fromEntries(values) };
    } catch (error) {
      if (!last || atMs - last.atMs > OUTAGE_MS || !mayPass(error)) throw error;
    }
    return last.values;
  };
  return {
    async readFor({ mode, attempt, progress, entry }) {
      // A job that rotates a secret must find the new value when it continues.
      const isFresh = mode !== 'close' && (attempt > 1 || progress !== undefined);
      const secrets = mode === 'close' && last ? last.values : await readAll(isFresh ? 0 : SECRET_CACHE_MS);
      const changed = changedSecrets(progress ?? entry ?? '', secrets);
      // If there is none, the job's own read of the value says what to do.
      const earlier = await Promise.all(
        changed.map(async (name) => [name, await read(name, true).catch(() => '')]),
      );
      return { secrets, earlierSecrets: changed.length > 0 ? Object.fromEntries(earlier) : undefined };
    },
    forget() {
      if (last) last.isStale = true;
    },
  };
}

/** Most jobs have no secrets, so each client is loaded only when it is needed. */
async function fetchValue(source: string, isPrevious: boolean): Promise<string> {
  return /^arn:[\w-]+:ssm:/.test(source)
    ? (await import('../aws/parameter.js')).readParameter(source, isPrevious)
    : (await import('../aws/secret.js')).readSecret(source, isPrevious);
}
