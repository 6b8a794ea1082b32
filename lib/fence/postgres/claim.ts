// One transaction's hold on a job's rows. They are only ever reached by upsert: under SERIALIZABLE, a
// SELECT or UPDATE of so small a table would lock all of it, and unrelated jobs would fail each other.
import { InputError } from '../../basics/errors';
import { quote } from '../../basics/input';
import { isoTime, SECOND } from '../../basics/time';
import { attemptOf } from '../../job/attempt';
import type { JobContext, Window } from '../../job/context';
import { checkFence, NonRetryableError, StaleFenceError } from '../../job/errors';
import { checkClient, epochMs, type Queryable, select, sqlText, toDate } from './connection';
import { ANNOUNCE, type WriterOptions, waitedBefore, waitForWriters } from './writers';

export interface ClaimWindowOptions extends WriterOptions {
  /**
   * Names the row that holds the fence and the window's end.
   * For an item of a fan-out, its key is added.
   * @default the job's name, or its `formerly`
   */
  resource?: string;
}

export type Claimant = Pick<JobContext, 'job' | 'fence' | 'window' | 'trigger' | 'remainingMs'>;

/** A window of which only some pages are applied. */
interface OpenWindow {
  window: Window;
  /** As JSON. */
  cursor: string;
}

/** By then the job's process is dead. Any sooner, and the driver's error would hide the timeout. */
const IDLE_MARGIN_MS = 10 * SECOND;

/** The fence of a permit's row, once an operator has allowed its period to be applied again. */
const PERMITTED = 1;

const TABLES = {
  onetick_fences: 'resource text PRIMARY KEY, fence bigint NOT NULL, window_end timestamptz',
  onetick_pages: 'resource text PRIMARY KEY, window_start timestamptz, window_end timestamptz, cursor text',
};

type Setting = {
  marker: string | null;
  isolation: string;
  began_at: string;
  fences: string | null;
  pages: string | null;
};

export class Claim {
  /** An operator has allowed this one period to be applied again. */
  private isPermitted = false;

  /** Checks the transaction and the fence, and locks the job's row. */
  static async begin(client: Queryable, context: Claimant, options: ClaimWindowOptions): Promise<Claim> {
    const { job, fence } = context;
    const { storedName = job, item, deployment, isPartial, refuseInput } = attemptOf(context) ?? {};
    const base = options.resource ?? storedName;
    const resource = item ? `${base}/${item}` : base;
    checkFence(fence);
    checkClient(client, job);
    if (isPartial && options.resource === undefined)
      throw refuseInput?.(
        'claims its window in PostgreSQL',
        'give the claim a { resource } that names just the part that the input selects',
      );
    const setting = await boundTransaction(client, context);
    if (!setting.fences) await createTable(client, 'onetick_fences');
    if (deployment) await requireOwner(client, job, base, deployment);

    const row = await lockRow(client, resource);
    if (row.fence > fence) throw new StaleFenceError(fence, `${quote(resource)} in onetick_fences`);
    const claim = new Claim(client, context, options, setting, resource, row.fence, row.end);
    await claim.takePermit();
    return claim;
  }

  private constructor(
    private readonly client: Queryable,
    private readonly context: Claimant,
    private readonly options: WriterOptions,
    private readonly setting: Setting,
    readonly resource: string,
    /** The fence of the claim before this one. */
    private readonly lastFence: number,
    /** Everything before this has been applied. */
    readonly applied: Date | undefined,
  ) {}

  /** Whether this attempt has committed a claim already. */
  get isRepeat(): boolean {
    return this.lastFence >= (attemptOf(this.context)?.firstFence ?? this.context.fence);
  }

  private get isRerun(): boolean {
    return attemptOf(this.context)?.isRerun ?? this.context.trigger === 'backfill';
  }

  /** The database knows best what it has, so the part starts where that ends, as after a restore. */
  get unapplied(): Window | undefined {
    const { applied } = this;
    const { window, trigger } = this.context;
    if (this.isPermitted) return { from: window.from, to: window.to };
    const hasGap = window.from !== undefined && !(applied && applied >= window.from);
    // Moving the end past a gap would hide the gap from the regular run that is to cover both.
    if (trigger === 'backfill' && this.isRerun && hasGap) return undefined;
    const from = applied ?? window.from;
    return from === undefined || from < window.to ? { from, to: window.to } : undefined;
  }

  /** Returns once no row can appear in the window any more. */
  async awaitWriters(): Promise<void> {
    const { client, context, options, setting } = this;
    if (waitedBefore(context, Number(setting.began_at))) return;
    if (setting.isolation.startsWith('read ')) return waitForWriters(client, context, options);
    throw new NonRetryableError(
      `Job '${context.job}' claimed a window under ${setting.isolation.toUpperCase()}, which would not see rows that are ` +
        'committed late. Add `await waitForWriters(client, ctx)` before BEGIN.',
    );
  }

  /** Stores this fence, and that everything before `end` is applied. */
  async advanceTo(end: Date | undefined): Promise<void> {
    const { applied } = this;
    await select(
      this.client,
      `INSERT INTO onetick_fences (resource, fence, window_end) VALUES ($1::text, $2::text::bigint, $3::text::timestamptz)
       ON CONFLICT (resource) DO UPDATE SET fence = excluded.fence, window_end = excluded.window_end`,
      this.resource,
      String(this.context.fence),
      (applied && end && applied > end ? applied : end)?.toISOString() ?? null,
    );
  }

  /** The permit is used up by the transaction that applies the period. */
  private async takePermit(): Promise<void> {
    const { applied, client, context } = this;
    if (!this.isRerun || !applied || applied < context.window.to) return;
    this.isPermitted = (await lockRow(client, this.permit)).fence === PERMITTED;
    if (this.isPermitted)
      await select(
        client,
        `INSERT INTO onetick_fences (resource, fence) VALUES ($1::text, -1) ON CONFLICT (resource) DO UPDATE SET fence = -1`,
        this.permit,
      );
  }

  private get permit(): string {
    return `${this.resource}#again@${isoTime(this.context.window.to.getTime())}`;
  }

  /** To rewind past later periods would have the next run apply those again too. */
  private adviceOnRerun(applied: Date): string {
    return applied > this.context.window.to
      ? `allow it: UPDATE onetick_fences SET fence = ${PERMITTED} WHERE resource = ${sqlText(this.permit)}`
      : `rewind: ${this.rewindSql()}`;
  }

  async openWindow(): Promise<OpenWindow | undefined> {
    if (this.setting.pages !== 'true') return undefined;
    const [row] = await select<{ start_ms: string | null; end_ms: string | null; cursor: string | null }>(
      this.client,
      `INSERT INTO onetick_pages AS stored (resource) VALUES ($1::text) ON CONFLICT (resource) DO UPDATE SET cursor = stored.cursor
       RETURNING ${epochMs('window_start')} AS start_ms, ${epochMs('window_end')} AS end_ms, cursor`,
      this.resource,
    );
    const to = toDate(row?.end_ms);
    return row?.cursor && to ? { window: { from: toDate(row.start_ms), to }, cursor: row.cursor } : undefined;
  }

  /** `undefined`: no window is partly applied any more. */
  async setOpenWindow(open: OpenWindow | undefined): Promise<void> {
    if (!this.setting.pages) await createTable(this.client, 'onetick_pages');
    await select(
      this.client,
      `INSERT INTO onetick_pages (resource, window_start, window_end, cursor)
       VALUES ($1::text, $2::text::timestamptz, $3::text::timestamptz, $4::text) ON CONFLICT (resource)
       DO UPDATE SET window_start = excluded.window_start, window_end = excluded.window_end, cursor = excluded.cursor`,
      this.resource,
      open?.window.from?.toISOString() ?? null,
      open?.window.to.toISOString() ?? null,
      open?.cursor ?? null,
    );
  }

  /** For a claim that found nothing to apply. A rerun must not pass for having done its period again. */
  async decline(): Promise<void> {
    const { applied, context } = this;
    await this.advanceTo(applied);
    if (!this.isRerun || this.isRepeat) return;
    const why =
      applied && applied >= context.window.to
        ? `PostgreSQL has this period already. To apply it again, undo it and ${this.adviceOnRerun(applied)}`
        : 'PostgreSQL lacks an earlier period, and the next regular run covers both';
    attemptOf(context)?.noteAppliedNothing(why);
  }

  rewindSql(): string {
    const { from } = this.context.window;
    const end = from ? `'${isoTime(from.getTime())}'` : `'1970-01-01Z'`;
    return `UPDATE onetick_fences SET window_end = ${end} WHERE resource = ${sqlText(this.resource)}`;
  }
}

async function lockRow(client: Queryable, resource: string): Promise<{ fence: number; end?: Date }> {
  const [row] = await select<{ fence: string; end_ms: string | null }>(
    client,
    `INSERT INTO onetick_fences AS stored (resource, fence) VALUES ($1::text, -1)
     ON CONFLICT (resource) DO UPDATE SET fence = stored.fence RETURNING fence::text, ${epochMs('window_end')} AS end_ms`,
    resource,
  );
  return { fence: Number(row?.fence), end: toDate(row?.end_ms) };
}

/** A holder that dies or stalls must not keep the row locked against its successor. Zero would mean no limit. */
async function boundTransaction(client: Queryable, { job, remainingMs }: Claimant): Promise<Setting> {
  const leftMs = Math.max(1, Math.floor(remainingMs()));
  await select(
    client,
    `SELECT set_config('statement_timeout', $1::text, true), set_config('idle_in_transaction_session_timeout', $2::text, true) AS idle,
       set_config('onetick.in_transaction', 'yes', true) AS marker, ${ANNOUNCE}`,
    String(leftMs),
    String(leftMs + IDLE_MARGIN_MS),
  );
  const [setting] = await select<Setting>(
    client,
    `SELECT current_setting('onetick.in_transaction', true) AS marker, current_setting('transaction_isolation') AS isolation,
       ${epochMs('now()')} AS began_at, to_regclass('onetick_fences')::text AS fences,
       has_table_privilege(to_regclass('onetick_pages'), 'INSERT')::text AS pages`,
  );
  if (setting?.marker === 'yes') return setting;
  throw new InputError(
    `Job '${job}' claimed a window outside a transaction. Take one connection, not a pool, and BEGIN first.`,
  );
}

/** Only when it is absent, so that a role without CREATE can use a table made for it. */
async function createTable(client: Queryable, name: keyof typeof TABLES): Promise<void> {
  // Two sessions that create one table at once collide, even with IF NOT EXISTS.
  await select(client, `SELECT pg_advisory_xact_lock(hashtext('${name}'))::text`);
  await select(client, `CREATE TABLE IF NOT EXISTS ${name} (${TABLES[name]})`);
}

/**
 * Two deployments that claim one row would each take half of its windows, so the first to claim it owns it.
 * The owner is a row of its own, so that a table which was made for a role without CREATE needs no new column.
 */
async function requireOwner(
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
