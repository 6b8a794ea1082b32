// Which roles could put a row in the tables that a job reads. In doubt, a role could.
import { quote } from '../../basics/input';
import { NonRetryableError } from '../../job/errors';
import { type Queryable, select } from './connection';

/** A name as SQL reads it, or else to the letter, as an ORM's `Invoice` is. */
const NAMED = `
  SELECT name, coalesce(to_regclass(name), to_regclass(quote_ident(name)))::oid::text AS oid
  FROM json_array_elements_text($1::text::json) name`;

const canWrite = (role: string, table: string): string =>
  `has_any_column_privilege(${role}, ${table}, 'INSERT, UPDATE')`;

/** $1 is the roles in question, and $2 the tables, or NULL for all. */
const WRITERS = `
  WITH RECURSIVE views AS (
    SELECT r.ev_class AS above, d.refobjid AS below FROM pg_rewrite r
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
    UNION SELECT inhparent, inhrelid FROM pg_inherits
  ), sources AS (
    SELECT oid FROM pg_class
    WHERE CASE WHEN $2::text IS NULL
      THEN relkind IN ('r', 'p', 'f') AND relpersistence <> 't' AND relname NOT IN ('onetick_fences', 'onetick_pages')
        AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')
      ELSE oid::text IN (SELECT json_array_elements_text($2::text::json)) END
    UNION SELECT below FROM sources JOIN views ON above = sources.oid
  ), doors AS (
    SELECT oid FROM sources
    UNION SELECT above FROM doors JOIN (
      SELECT above, below FROM views
      UNION SELECT confrelid, conrelid FROM pg_constraint WHERE confupdtype IN ('c', 'n', 'd') OR confdeltype IN ('n', 'd')
    ) ways ON below = doors.oid
  ), definers AS (
    SELECT oid, prorettype FROM pg_proc
    WHERE prosecdef AND provolatile = 'v' AND EXISTS (SELECT FROM doors WHERE ${canWrite('proowner', 'doors.oid')})
  )
  SELECT login AS role_id FROM json_array_elements_text($1::text::json) login
  WHERE EXISTS (
    SELECT FROM pg_roles r WHERE pg_has_role(login::oid, r.oid, 'MEMBER') AND (
      EXISTS (SELECT FROM doors WHERE ${canWrite('r.oid', 'doors.oid')})
      OR EXISTS (
        SELECT FROM definers
        WHERE prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype) AND has_function_privilege(r.oid, definers.oid, 'EXECUTE'))
      OR EXISTS (
        SELECT FROM pg_trigger JOIN definers ON definers.oid = tgfoid
        WHERE ${canWrite('r.oid', 'tgrelid')} OR has_table_privilege(r.oid, tgrelid, 'DELETE'))))`;

/** Returns a filter that keeps the sessions which could write, by any role, view, partition, cascade or function. */
export async function writerTest(
  client: Queryable,
  job: string,
  tables: string[] | undefined,
): Promise<<Session extends { role_id: string }>(sessions: Session[]) => Promise<Session[]>> {
  const oids = tables === undefined ? null : JSON.stringify(await findTables(client, job, tables));
  return async (sessions) => {
    if (sessions.length === 0) return sessions;
    const roles = JSON.stringify([...new Set(sessions.map(({ role_id }) => role_id))]);
    const writers = await select<{ role_id: string }>(client, WRITERS, roles, oids);
    return sessions.filter(({ role_id }) => writers.some((writer) => writer.role_id === role_id));
  };
}

async function findTables(client: Queryable, job: string, tables: string[]): Promise<(string | null)[]> {
  if (!Array.isArray(tables) || tables.length === 0) {
    throw new NonRetryableError(
      `Job '${job}': tables ${quote(tables)}: list the tables that it reads, or leave this out.`,
    );
  }
  const rows = await select<{ name: string; oid: string | null }>(
    client,
    NAMED,
    JSON.stringify(tables.map((name) => String(name).trim())),
  );
  const missing = rows.find(({ oid }) => oid === null);
  if (missing) {
    throw new NonRetryableError(
      `Job '${job}': tables: there is no ${quote(missing.name)} in this database. Check the name, and add its schema.`,
    );
  }
  return rows.map(({ oid }) => oid);
}
