import { monotonicMs } from '../basics/clock';
import { summariseError } from '../basics/error-text';
import { rememberSecret } from '../basics/redact';
import type { JobFunction } from '../wrapper/job-function';
import { LOCAL_SECRET, SECRET_PREFIX } from './environment';

/** Reads the secrets that the function's variables point to. `undefined` if it has none. */
export function secretsReader(job: string, env: NodeJS.ProcessEnv): JobFunction['readSecrets'] {
  const sources = Object.entries(env).flatMap(([variable, source = '']) =>
    variable.startsWith(SECRET_PREFIX) ? { name: variable.slice(SECRET_PREFIX.length), source } : [],
  );
  if (sources.length === 0) return undefined;
  const read = async ({ name, source }: { name: string; source: string }): Promise<[string, string]> => {
    try {
      const value = source === LOCAL_SECRET ? env[name] : await fetchValue(source);
      if (!value)
        throw new Error(source === LOCAL_SECRET ? 'Give it in the file of --env-file.' : 'It holds no text.');
      rememberSecret(value);
      return [name, value];
    } catch (error) {
      throw new Error(
        `Job '${job}' could not read its secret ${name} (${source}). ${summariseError(error, 200)}`,
      );
    }
  };
  let last: { atMs: number; values: Record<string, string> } | undefined;
  return async (maxAgeMs) => {
    const atMs = monotonicMs();
    if (!last || atMs - last.atMs >= maxAgeMs)
      last = { atMs, values: Object.fromEntries(await Promise.all(sources.map(read))) };
    return last.values;
  };
}

/** Most jobs have no secrets, so each client is loaded only when it is needed. */
async function fetchValue(source: string): Promise<string> {
  return /^arn:[\w-]+:ssm:/.test(source)
    ? (await import('../aws/parameter.js')).readParameter(source)
    : (await import('../aws/secret.js')).readSecret(source);
}
