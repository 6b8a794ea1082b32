import { NonRetryableError } from '../../job/errors';

/** One connection: a `pg` client, a PGlite transaction, or an ORM's transaction behind a small adapter. */
export interface Queryable {
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }>;
}

/** Every value goes in and comes out as text, which is the one type that all drivers and ORMs agree on. */
export async function select<Row extends Record<string, string | null>>(
  client: Queryable,
  text: string,
  ...values: (string | null)[]
): Promise<Row[]> {
  return (await client.query(text, values)).rows as Row[];
}

export function checkClient(client: Queryable, job: string): void {
  if (typeof client?.query === 'function') return;
  throw new NonRetryableError(
    `Job '${job}' passed a client with no query(text, values) method. ` +
      'For Drizzle, Kysely or Prisma, wrap the transaction as docs/postgres.md in the onetick package shows.',
  );
}

/** SQL for a timestamp as milliseconds since 1970, in text. */
export const epochMs = (timestamp: string): string =>
  `floor(extract(epoch FROM ${timestamp}) * 1000)::bigint::text`;

export const toDate = (ms: string | null | undefined): Date | undefined =>
  ms ? new Date(Number(ms)) : undefined;

/** For SQL that a person is to paste. */
export const sqlText = (text: string): string => `'${text.replaceAll("'", "''")}'`;
