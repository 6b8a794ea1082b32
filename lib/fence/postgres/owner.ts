// Two deployments that claim one row would each take half of its windows. So the first to claim it owns it.
import { quote } from '../../basics/input';
import { NonRetryableError } from '../../job/errors';
import { type Queryable, select, sqlText } from './connection';

/** The owner is a row of its own, so that a table which was made for a role without CREATE needs no new column. */
export async function requireOwner(
  client: Queryable,
  job: string,
  resource: string,
  deployment: string,
): Promise<void> {
  const prefix = `${resource}#owner:`;
  // After the first time this locks and reads nothing, so the items of a fan-out do not wait for each other.
  const added = await select(
    client,
    'INSERT INTO onetick_fences (resource, fence) VALUES ($1::text, 0) ON CONFLICT DO NOTHING RETURNING resource',
    prefix + deployment,
  );
  if (added.length === 0) return;
  await select(client, 'SELECT pg_advisory_xact_lock(hashtext($1::text))::text', prefix);
  const [other] = await select<{ resource: string }>(
    client,
    'SELECT resource FROM onetick_fences WHERE left(resource, length($1::text)) = $1::text AND resource <> $2::text',
    prefix,
    prefix + deployment,
  );
  if (!other) return;
  // This fails the transaction, so that the new row is not kept even if the job goes on to commit.
  await select(client, 'SELECT (1 / 0)::text').catch(() => {});
  throw new NonRetryableError(
    `Job '${job}' of ${deployment} cannot claim ${quote(resource)}: ${other.resource.slice(prefix.length)} claims it in this database. ` +
      `Give one its own { resource }. If that one is gone: DELETE FROM onetick_fences WHERE resource = ${sqlText(other.resource)}`,
  );
}
