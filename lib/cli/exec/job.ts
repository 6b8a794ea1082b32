// `onetick exec --job`: this host's part in a job made by `addCommand`.
import { hash } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { lazyInvoker } from '../../aws/invoke';
import { clip } from '../../basics/error-text';
import { attempt } from '../../basics/errors';
import { hostClock } from '../../basics/host-clock';
import { rememberEnvironment } from '../../basics/redact';
import { DAY, MINUTE, SECOND } from '../../basics/time';
import { CommandHost, type HostOptions, keepTrying } from '../../client/command-host';
import { RemoteJob } from '../../client/remote-job';
import { storedText } from '../../core/limits';
import { failed } from '../../core/retry';
import { pastMaxDuration } from '../../core/run';
import type { Result } from '../../core/run-state';
import { variablesOf } from '../../executors/launch/briefing';
import type { JobSettings } from '../../job/options';
import { readCatalogFor } from '../../store/catalog';
import { DynamoTable } from '../../store/dynamo-table';
import { EXIT } from '../exit';
import { warn } from '../output';
import { operatorName, resolveTarget } from '../target';
import { Capture } from './capture';
import type { ExecFlags, JobExecOptions } from './options';
import type { Launch } from './protocol';
import { type Ending, runGuarded } from './supervise';

/** A timer cannot wait for longer. The job's function asks for the stop then. */
const MAX_TIMER_MS = 2 ** 31 - 1;
/** Left from an outer `exec --job`, these would pass for this run's. */
const UNSET = { ONETICK_WINDOW_FROM: undefined, ONETICK_INPUT: undefined };

/** Resolves to the exit code of the last command that it ran, or to 0. */
export async function execJob(
  { job: name, leaseMs }: JobExecOptions,
  launch: Omit<Launch, 'env'>,
  flags: ExecFlags,
  signal: AbortSignal,
): Promise<number> {
  // A crontab's passwords are often short, and have no other way to be known.
  rememberEnvironment(process.env, 6);
  const complain = (text: string): void => warn(`onetick: ${text}`);
  const started = { at: Date.now() - process.uptime() * SECOND, ms: hostClock.monotonicMs() };
  // A person at a terminal wants the error now.
  const isCurrent =
    flags.now || process.stdin.isTTY
      ? (): boolean => false
      : untilNextStart([name, flags.stack, flags.table, launch.argv]);
  const { job, seen } = await keepTrying(hostClock, { isCurrent, signal }, async () => {
    const { table: named, config } = await resolveTarget(flags);
    const table = new DynamoTable(named.name, config, hostClock);
    const backend = { table, config, clock: hostClock, invoke: lazyInvoker(config) };
    const job = RemoteJob.find(backend, await readCatalogFor(table, name), name, {
      onWarning: complain,
      operator: operatorName(),
    });
    return { job, seen: await job.read() };
  });
  const { settings } = job;
  const host = clip(hostname(), 100);
  const digest = hash('sha256', JSON.stringify(launch.argv)).slice(0, 6);
  let code: number = EXIT.ok;

  const execute: HostOptions['execute'] = async (briefing, lease, stop) => {
    const capture = new Capture();
    const startMs = hostClock.monotonicMs();
    const ending = await runGuarded(
      [lease],
      { ...launch, env: { ...process.env, ...UNSET, ...variablesOf(briefing) } },
      {
        maxRuntimeMs: settings.maxDurationMs < MAX_TIMER_MS ? settings.maxDurationMs : undefined,
        limitName: 'maxDuration',
        stop,
        output: capture.descriptors,
      },
    );
    const durationMs = Math.round(hostClock.monotonicMs() - startMs);
    const output = await capture.tail();
    if (ending.complaint) complain(ending.complaint);
    ({ code } = ending);
    const exitCode = ending.complaint ? undefined : code;
    return { ...resultOf(ending, output, settings), command: { host, digest, exitCode, durationMs, output } };
  };
  // Cron mails whatever is printed, and most hosts have nothing to run.
  const tell = flags.verbose || process.stderr.isTTY ? complain : (): void => {};
  const options = { host, digest, leaseMs, started, signal, execute, tell };
  await new CommandHost(job, { ...options, isManual: flags.now, warn: complain }).serve(seen);
  return code;
}

/**
 * In an outage the schedule cannot be read. But once cron has started this line again, the tick is no longer this
 * process's. So each leaves its id in a file, and only the latest keeps trying, for a day at most.
 */
function untilNextStart(line: unknown[]): () => boolean {
  const digest = hash('sha256', JSON.stringify([process.getuid?.(), line]));
  const path = join(tmpdir(), `onetick-${digest.slice(0, 16)}`);
  let hasWritten: boolean | undefined;
  return () => {
    hasWritten ??=
      attempt(() => {
        rmSync(path, { force: true });
        writeFileSync(path, String(process.pid), { flag: 'wx' });
        return true;
      }) ?? false;
    const isLatest = !hasWritten || attempt(() => readFileSync(path, 'utf8')) === String(process.pid);
    return isLatest && process.uptime() * SECOND < (hasWritten ? DAY : 5 * MINUTE);
  };
}

function resultOf(
  { code, complaint, signal }: Ending,
  output: string | undefined,
  settings: JobSettings,
): Result {
  if (complaint && code === EXIT.cancelled) return { kind: 'cancelled' };
  if (complaint && code === EXIT.maxRuntime) return failed('timed-out', pastMaxDuration(settings));
  if (complaint) return failed(code === EXIT.lockLost ? 'crashed' : 'failed', storedText(complaint));
  // One that exits 0 when it is told to end may have stopped halfway.
  if (signal) return failed('crashed', `The command was ended by ${signal}.`, signal !== 'SIGINT');
  if (code === 0 || settings.okExitCodes?.includes(code)) return { kind: 'succeeded' };
  const lastLine = output?.split('\n').at(-1)?.trim();
  return failed(
    'failed',
    storedText(`The command exited with code ${code}${lastLine ? `: ${lastLine}` : '.'}`),
  );
}
