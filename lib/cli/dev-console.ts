import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { isoTime } from '../basics/time';
import { hostPlatform, loadsOn } from '../bundle/packages/platform';
import { ITEM_OUTCOMES } from '../core/items/item-result';
import { REPEATING_ID } from '../core/items/key';
import { OUTCOMES } from '../core/outcome';
import { type TickKey, tickLabel } from '../core/tick';
import { ENV } from '../lambda/environment';
import { LAMBDA_NODE } from '../lambda/runtime';
import { type LocalApp, type LocalFunction, settingsOf } from '../local/app';
import type { InvocationError, OutputLine } from '../local/lambda';
import { dueTimes } from '../local/scheduler';
import { parseLine, plainLines, renderLine } from '../report/log-lines';
import { isInTimetable, Timetable } from '../schedule/timetable';
import { printTable, say, warn } from './output';

const COLUMNS = [...OUTCOMES, 'rescheduled'];

/** What `onetick dev` prints: a line for each event, and a summary at the end. */
export class DevConsole {
  private hasToldOfNode = false;
  private readonly counts = new Map<string, Map<string, number>>();
  private width = 'sweeper'.length;
  private deadLetters = 0;

  constructor(private readonly verbose: boolean) {}

  introduce({ functions, schedules }: LocalApp, env: Record<string, string>, everyMs?: number): void {
    const rows = functions.flatMap((definition) => {
      const { job } = definition;
      if (job === undefined) return [];
      this.width = Math.max(this.width, job.length);
      if (!this.counts.has(job)) this.counts.set(job, new Map());
      const settings = settingsOf(definition);
      const timetable = Timetable.of(settings);
      const own = schedules.find(({ functionName, enabled }) => functionName === definition.name && enabled);
      if (settings.runsOn === 'command')
        return [[job, settings.schedule || 'manual', 'when a host starts it']];
      if (!own) return [[job, settings.schedule || 'manual', settings.enabled ? undefined : 'disabled']];
      const at =
        everyMs || timetable.drifting
          ? dueTimes(own, Date.now(), everyMs).next().value
          : timetable.next(Date.now());
      const next = at && isInTimetable(settings, at, 'rate') ? isoTime(at) : 'outside startAt and endAt';
      return [[job, settings.schedule, next]];
    });
    printTable(['JOB', 'SCHEDULE', 'NEXT TICK HERE'], rows);
    this.warnOf(functions, env);
    say();
  }

  /** What these functions would have in Lambda, and lack here. */
  warnOf(functions: LocalFunction[], env: Record<string, string>): void {
    if (Number.parseInt(process.versions.node, 10) !== LAMBDA_NODE && !this.hasToldOfNode)
      say(
        `Jobs run here on Node ${process.versions.node}, and in Lambda on Node ${LAMBDA_NODE}. Use that version to see what they will do there.`,
      );
    this.hasToldOfNode = true;
    const host = hostPlatform();
    for (const { job, unresolved, layers, env: own } of functions) {
      if (own[ENV.target] && !JSON.parse(own[ENV.target] ?? '').command)
        warn(
          `${job}: its work is on AWS, so it is not run here. Give it a localCommand to run in its place.`,
        );
      if (settingsOf({ env: own }).runsOn === 'command')
        warn(
          `${job}: start it as a host would, with \`onetick exec --job ${job} --now -- COMMAND\`, or give it a localCommand.`,
        );
      const missing = unresolved.filter((name) => !(name in env));
      if (missing.length > 0)
        warn(`${job}: only AWS knows the value of ${missing.join(', ')}. Supply it with --env-file.`);
      const addons = layers
        .filter((layer) => !layer.endsWith('.zip'))
        .flatMap((layer) =>
          readdirSync(layer, { recursive: true, encoding: 'utf8' })
            .filter((file) => file.endsWith('.node'))
            .map((file) => join(layer, file)),
        );
      if (addons.length > 0 && !addons.some((file) => loadsOn(file, host))) {
        warn(
          `${job}: its layers' native code is not for ${host.os}-${host.cpu}. Ship the package with bundling.nodeModules to run it here too.`,
        );
      }
    }
  }

  line({ function: source, text }: OutputLine): void {
    const line = parseLine(text);
    const job = line?.job ?? source.job;
    if (line?.event === 'outcome') this.count(job, String(line.outcome));
    // A listed item counts in the outcome of its run. A scheduled one has a tick of its own.
    if (line?.event === 'item' && line.tick?.includes(`#${REPEATING_ID}`))
      this.count(job, `item ${line.outcome}`);
    if (line?.event === 'waiting') this.count(job, 'rescheduled');
    if (line?.level === 'debug' && line.event !== 'output' && !this.verbose) return;
    // The relay runs every few seconds, and mostly finds nothing.
    if (line?.level === 'info' && source.env[ENV.relay] && line.event !== 'alert' && !this.verbose) return;
    const parts = line ? renderLine({ ...line, tick: line.tick && shortTick(line.tick) }) : plainLines(text);
    for (const part of parts) this.print(job, part);
  }

  failure({ function: source, error, isDeadLetter }: InvocationError): void {
    const lost = isDeadLetter && source.job !== undefined;
    if (lost) this.deadLetters++;
    this.print(source.job, `${lost ? 'dead letter' : 'invocation failed'}: ${error}`);
  }

  summarise(interrupted: number): void {
    const used = COLUMNS.filter(
      (column) =>
        ['succeeded', 'skipped'].includes(column) ||
        [...this.counts.values()].some((counts) => counts.has(column)),
    );
    say();
    printTable(
      ['JOB', ...used.map((column) => column.toUpperCase())],
      [...this.counts].map(([job, counts]) => [job, ...used.map((column) => counts.get(column) ?? 0)]),
    );
    for (const [job, counts] of this.counts) {
      const ended = ITEM_OUTCOMES.filter((outcome) => counts.has(`item ${outcome}`));
      const parts = ended.map((outcome) => `${counts.get(`item ${outcome}`)} ${outcome}`);
      if (parts.length > 0) say(`Scheduled items of ${job}: ${parts.join(', ')}.`);
    }
    if (this.deadLetters > 0) say(`${this.deadLetters} event(s) would have gone to the dead-letter queue.`);
    if (interrupted > 0) say(`${interrupted} invocation(s) were still under way, and were stopped.`);
  }

  private count(job: string | undefined, column: string): void {
    const counts = this.counts.get(job ?? '');
    counts?.set(column, (counts.get(column) ?? 0) + 1);
  }

  private print(job: string | undefined, text: string): void {
    say(`${isoTime(Date.now()).slice(11, 19)}  ${(job ?? 'sweeper').padEnd(this.width)}  ${text}`);
  }
}

/** Today's date is left out, to keep a line short. */
function shortTick(tick: TickKey): string {
  const today = isoTime(Date.now()).slice(0, 11);
  return tick.startsWith(today) ? tickLabel(tick).slice(today.length).replace('Z', '') : tick;
}
