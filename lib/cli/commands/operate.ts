import { InputError } from '../../basics/errors';
import { DAY, SECOND } from '../../basics/time';
import { isFine } from '../../core/outcome';
import { tickLabel } from '../../core/tick';
import { readDuration } from '../arguments';
import { connect } from '../connect';
import { EXIT } from '../exit';
import { printJson, say, warn } from '../output';
import type { ReportOptions } from '../target';

interface PauseOptions extends ReportOptions {
  all?: boolean;
  for?: string;
  reason?: string;
}

export async function pause(name: string | undefined, options: PauseOptions): Promise<void> {
  requireJobOrAll(name, options.all);
  // The client checks this too, but would not name the flag.
  readDuration('--for', options.for, SECOND, 3650 * DAY);
  const client = await connect(options);
  const given = { for: options.for, reason: options.reason };
  const result =
    name === undefined
      ? await client.pauseAll({ ...given, stack: options.stack })
      : await client.pause(name, given);
  if (options.json) return printJson(result);
  for (const { job, pause, run } of [result].flat()) {
    const until = pause?.until ?? 'it is resumed';
    if (name === undefined && pause?.by !== 'all') say(`${job} was paused already, until ${until}.`);
    else
      say(
        `Paused ${job} until ${until}. Its ticks are recorded as skipped, and the application's runs wait.`,
      );
    if (run) say(`The open run ${tickLabel(run.tick)} carries on. \`onetick cancel ${job}\` stops it.`);
  }
}

export async function resume(
  name: string | undefined,
  options: ReportOptions & { all?: boolean },
): Promise<void> {
  requireJobOrAll(name, options.all);
  const client = await connect(options);
  const result =
    name === undefined ? await client.resumeAll({ stack: options.stack }) : await client.resume(name);
  if (options.json) return printJson(result);
  for (const { job, pause, wasPaused, nextTick, trouble } of [result].flat()) {
    const done = wasPaused ? `Resumed ${job}.` : `${job} was not paused.`;
    if (pause) say(`${job} has a pause of its own, and stays paused. \`onetick resume ${job}\` ends it.`);
    else say(nextTick ? `${done} Its next tick is at ${nextTick}.` : done);
    if (trouble && !trouble.isRecovering)
      for (const line of [trouble.message, `Next: ${trouble.command}`]) say(`  ${line}`);
  }
}

export async function cancel(
  name: string,
  options: ReportOptions & { waiting?: boolean; force?: boolean },
): Promise<void> {
  const client = await connect(options);
  const { job, ticks, waiting, leaseExpiresAt, busyUntil, hasScheduled } = await client.cancel(name, {
    waiting: options.waiting,
    force: options.force,
  });
  if (options.json) return printJson({ job, ticks, leaseExpiresAt, busyUntil, hasScheduled });
  const [first] = ticks;
  if (options.waiting) {
    say(`Cancelled ${ticks.length} waiting tick(s) of ${job}.`);
  } else if (first === undefined) {
    if (!hasScheduled || waiting > 0)
      say(
        `${job} has no open run.${waiting > 0 ? ` --waiting cancels its ${waiting} waiting tick(s).` : ''}`,
      );
  } else {
    say(`Asked run ${tickLabel(first)} of ${job} to stop.`);
    if (busyUntil)
      say(`Its endpoint may be at work until ${busyUntil}. If you know that it is not, add --force.`);
    if (leaseExpiresAt)
      say(
        `A live holder stops within seconds. A dead or blocked one keeps the lease until it lapses at ${leaseExpiresAt}.`,
      );
  }
  if (hasScheduled)
    say(
      options.waiting
        ? 'Its scheduled items that are due by now will end as cancelled, and stay open.'
        : `Its scheduled items that are under way will stop, and stay open, and other keys wait no more for a RetryAfterError. To stop the rest: onetick pause ${job}`,
    );
}

export async function dismiss(
  name: string,
  options: ReportOptions & { key?: string[]; all?: boolean; skipped?: boolean },
): Promise<number> {
  const { key: keys, all, skipped } = options;
  if ([keys, all, skipped].filter(Boolean).length !== 1)
    throw new InputError('Give one of --key, --all and --skipped.');
  const client = await connect(options);
  const { job, run } = await client.job(name);
  if (run)
    warn(
      `This waits for the open run ${tickLabel(run.tick)}. If you interrupt it, the items are still dismissed.`,
    );
  const outcome = await client.dismiss(name, { keys, all, skipped });
  if (options.json) printJson(outcome);
  else if (!isFine(outcome)) say(outcome.message);
  else
    say(
      `Dismissed ${outcome.items?.total} item(s) of ${job}. \`onetick history ${job} --tick ${tickLabel(outcome.tick)} --items\` lists them.`,
    );
  return isFine(outcome) ? EXIT.ok : EXIT.unhealthy;
}

function requireJobOrAll(job: string | undefined, all: boolean | undefined): void {
  if ((job === undefined) === !all) throw new InputError(`Name one job, or pass --all.`);
}
