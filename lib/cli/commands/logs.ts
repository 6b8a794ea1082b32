import {
  CloudWatchLogsClient,
  type FilteredLogEvent,
  paginateFilterLogEvents,
} from '@aws-sdk/client-cloudwatch-logs';
import { tickKey } from '../../core/tick';
import { streamPrefix } from '../../runtime/lambda/environment';
import { DAY, floorTo, MINUTE, SECOND } from '../../schedule/time';
import { systemClock } from '../../store/clock';
import { inParallel } from '../../store/parallel';
import { REQUEST_TIMEOUTS } from '../../store/timeouts';
import { readTime } from '../arguments';
import { EXIT } from '../exit';
import { parseLine, renderLine } from '../log-lines';
import { printJson, say, warn } from '../output';
import { NO_JOBS_YET, RemoteJob } from '../remote-job';
import type { TargetOptions } from '../target';

const POLL_MS = 2 * SECOND;
/** Lines reach CloudWatch late and out of order, so each poll looks back this far. */
const OVERLAP_MS = MINUTE;

interface LogsOptions extends TargetOptions {
  tick?: string;
  from: string;
  follow?: boolean;
  json?: boolean;
}

export async function logs(name: string, options: LogsOptions): Promise<number> {
  const job = await RemoteJob.find(name, options);
  const client = new CloudWatchLogsClient({
    requestHandler: { ...REQUEST_TIMEOUTS, requestTimeout: MINUTE, socketTimeout: MINUTE },
    ...job.target.config,
  });
  const { state, now } = await job.read();
  const context = { now: now.latest, timezone: job.settings.timezone };
  let from = readTime('--from', options.from, context);
  let to: number | undefined;
  let tick: string | undefined;
  if (options.tick !== undefined) {
    const [time = '', id] = options.tick.trim().split('#');
    const at = readTime('--tick', time, context);
    tick = tickKey({ at, id });
    from = at - MINUTE;
    for await (const outcome of job.history(state, { from: at, to: at })) {
      if (outcome.tick !== tick || options.follow) continue;
      to = outcome.endedAt + MINUTE;
      if (outcome.trigger === 'backfill') from = (outcome.startedAt ?? outcome.endedAt) - MINUTE;
    }
  }

  const isWanted = selector(job.settings.name, tick);
  let shown = 0;
  let seen = new Set<string | undefined>();
  for (;;) {
    const events = await fetchEvents(
      client,
      job,
      Math.max(from, now.at - job.settings.historyRetentionMs),
      to,
    );
    for (const event of events.filter(({ eventId }) => !seen.has(eventId)).filter(isWanted)) {
      print(event, options.json);
      shown++;
    }
    if (!options.follow) break;
    seen = new Set(events.map(({ eventId }) => eventId));
    from = Math.max(from, (events.at(-1)?.timestamp ?? 0) - OVERLAP_MS);
    await systemClock.sleep(POLL_MS);
  }
  if (shown === 0)
    warn(
      tick
        ? `No log lines for tick ${tick}. \`onetick history\` lists the ticks.`
        : 'No log lines in that time. Try an earlier --from.',
    );
  return EXIT.ok;
}

/** All that the job's function printed, and what the sweeper said of the job. Streams are named by day. */
async function fetchEvents(
  client: CloudWatchLogsClient,
  job: RemoteJob,
  startTime: number,
  endTime?: number,
): Promise<FilteredLogEvent[]> {
  const { heartbeat, entry } = job;
  if (!heartbeat) throw new Error(NO_JOBS_YET);
  const sources = [];
  // A sandbox that was started the day before may still be writing.
  for (let day = floorTo(startTime, DAY) - DAY; day <= (endTime ?? Date.now()) + OVERLAP_MS; day += DAY) {
    sources.push({ logStreamNamePrefix: streamPrefix(entry.functionName, day) });
    sources.push({
      logStreamNamePrefix: streamPrefix(heartbeat.functionName, day),
      filterPattern: `"${job.settings.name}"`,
    });
  }
  const events: FilteredLogEvent[] = [];
  await inParallel(sources, async (source) => {
    for await (const page of paginateFilterLogEvents(
      { client },
      { logGroupName: heartbeat.logGroup, startTime, endTime, ...source },
    )) {
      for (const event of page.events ?? [])
        if (!source.filterPattern || parseLine(event.message ?? '')) events.push(event);
    }
  });
  return events.sort(
    (a, b) => (a.timestamp ?? 0) - (b.timestamp ?? 0) || (`${a.eventId}` < `${b.eventId}` ? -1 : 1),
  );
}

/** Plain output names no tick. It belongs to the tick that its sandbox last reported on. */
function selector(job: string, tick: string | undefined): (event: FilteredLogEvent) => boolean {
  const current = new Map<string | undefined, string | undefined>();
  return ({ message = '', logStreamName }) => {
    const line = parseLine(message);
    if (!line && /^(INIT_START|START|END|REPORT) /.test(message)) return false;
    if (line && (line.job !== job || line.event === 'health')) return false;
    if (line?.event === 'started') current.set(logStreamName, line.tick);
    return tick === undefined || tick === (line ? line.tick : current.get(logStreamName));
  };
}

function print({ message = '', timestamp = 0 }: FilteredLogEvent, json = false): void {
  const time = new Date(timestamp).toISOString();
  const line = parseLine(message);
  if (json) printJson(line ? { ...line, _aws: undefined } : { time, message }, 0);
  else
    for (const text of line ? renderLine(line) : message.trimEnd().split(/\r\n?|\n/))
      say(`${time}  ${text.replaceAll('\t', '  ')}`);
}
