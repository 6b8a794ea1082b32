import { InputError } from '../../basics/errors';
import { isoTime } from '../../basics/time';
import { resolveTiming } from '../../job/timing';
import { describeTimetable } from '../../schedule/describe';
import { type DayRange, exceptedDate, parseExcept } from '../../schedule/except';
import type { DueTime } from '../../schedule/ticks';
import { Timetable, type TimetableText } from '../../schedule/timetable';
import { offsetMsAt } from '../../schedule/zone';
import { readCount } from '../arguments';
import { connect } from '../connect';
import { printJson, printTable, say } from '../output';
import type { ReportOptions } from '../target';
import { readTime } from '../times';

interface NextOptions extends ReportOptions {
  timezone?: string;
  startAt?: string;
  endAt?: string;
  from?: string;
  count: string;
}

interface Subject {
  text: TimetableText;
  except?: DayRange[];
  now: number;
  notes: string[];
  /** One due time of a rate that has no `startAt`, if any is known. */
  phase?: number;
}

const CLOCK_CHANGES = {
  gap: 'the clocks skip the scheduled time, so the sweeper delivers it',
  repeated: 'this time comes twice, and this is its first pass',
  'second-pass': 'this time comes twice, and this is its second pass',
};

export async function next(given: string, options: NextOptions): Promise<void> {
  const count = readCount('--count', options.count, 1, 1000);
  const subject = /[\s@(*]/.test(given.trim()) ? ofExpression(given, options) : await ofJob(given, options);
  const { text, now, notes, phase } = subject;
  const { schedule, timezone, startAt, endAt } = text;
  const after = options.from === undefined ? now : readTime('--from', options.from, { now, timezone }) - 1;

  const timetable = Timetable.of(text);
  const { drifting } = timetable;
  const known = drifting
    ? new Timetable([{ ...drifting, anchor: phase ?? after }], startAt, endAt)
    : timetable;
  const times: DueTime[] = [];
  for (const due of known.after(after)) if (times.push(due) === count) break;
  if (drifting)
    notes.push('A rate with no startAt counts from the moment it is deployed, so these times are estimates.');
  if (startAt !== undefined) notes.push(`It starts at ${isoTime(startAt)}.`);
  if (endAt !== undefined) notes.push(`It ends at ${isoTime(endAt)}.`);
  if (schedule && times.length < count)
    notes.push(times.length > 0 ? 'These are its last ticks.' : 'It has no more ticks.');
  const ticks = times.map(({ at, clockChange }) => ({
    at: isoTime(at),
    local: new Date(at + offsetMsAt(timezone, at)).toUTCString().slice(0, timetable.hasSeconds ? -4 : -7),
    note: exceptedDate({ except: subject.except, timezone }, at)
      ? 'declined, as this day is in except'
      : clockChange && CLOCK_CHANGES[clockChange],
  }));
  const description = describeTimetable(text);

  if (options.json) {
    printJson({ description, schedule, timezone, notes, ticks });
  } else {
    for (const line of [description, schedule, ...notes, '']) say(line);
    if (ticks.length > 0)
      printTable(
        ['TICK', `IN ${timezone}`, ''],
        ticks.map(({ at, local, note = '' }) => [at, local, note]),
      );
  }
}

function ofExpression(expression: string, { timezone, startAt, endAt }: NextOptions): Subject {
  const now = Date.now();
  const { text, warnings } = resolveTiming(
    [{ timezone }, { schedule: expression.split(';'), startAt, endAt }],
    now,
  );
  return { text, now, notes: warnings.map((warning) => `Note: ${warning}`) };
}

async function ofJob(name: string, options: NextOptions): Promise<Subject> {
  if (options.timezone ?? options.startAt ?? options.endAt)
    throw new InputError('--timezone, --start-at and --end-at are for an expression. A job has its own.');
  const job = await (await connect(options)).job(name);
  const { schedule, timezone, health, after } = job;
  const [startAt, endAt, phase] = [job.startAt, job.endAt, job.nextTick].map((time) =>
    time === undefined ? time : Date.parse(time),
  );
  const stopped = [job.removed && 'removed', health === 'disabled' && health, job.pause && 'paused'].find(
    Boolean,
  );
  const notes = [
    stopped ? `The job is ${stopped}, so for now these ticks will not run.` : undefined,
    after && `Each tick waits for ${after.join(', ')}.`,
  ];
  return {
    text: { schedule, timezone, startAt, endAt },
    except: parseExcept(job.except ?? []),
    now: Date.parse(job.now),
    notes: notes.filter((note) => note !== undefined),
    phase,
  };
}
