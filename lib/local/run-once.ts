import { systemClock } from '../basics/clock';
import { manualTick } from '../client/operations';
import { wakeMessage } from '../core/messages';
import type { Outcome } from '../core/outcome';
import { emptyState, findInItem } from '../core/state';
import type { Tick } from '../core/tick';
import { tickKey } from '../core/tick';
import { dueInMs } from '../core/wake';
import { storedName } from '../job/options';
import { ENV } from '../lambda/environment';
import { Timetable } from '../schedule/timetable';
import { DynamoTable } from '../store/dynamo-table';
import { jobKey, toItem } from '../store/format';
import { readHistory } from '../store/history';
import { JOB_CODEC } from '../store/job-format';
import { JobItem } from '../store/job-item';
import type { LocalFunction } from './app';
import { settingsOf } from './app';
import type { LocalCloud } from './cloud';
import { localConfig } from './loopback';

const POLL_MS = 100;

/** Runs one tick of a deployed job, through all its invocations. No schedule fires, and no sweeper runs. */
export async function runOnce(
  cloud: LocalCloud,
  definition: LocalFunction,
  { at, input }: Pick<Tick, 'at' | 'input'>,
  signal: AbortSignal,
): Promise<Outcome | undefined> {
  const settings = settingsOf(definition);
  const name = storedName(settings);
  const table = new DynamoTable(definition.env[ENV.table] ?? '', localConfig(cloud.endpoint));
  const item = new JobItem(table, systemClock, settings);
  const timetable = Timetable.of(settings);
  const previous = timetable.drifting ? at - timetable.drifting.everyMs : timetable.previous(at);
  // As if the tick before had succeeded, so that the window is a usual one.
  const covered = previous === undefined ? undefined : { tick: tickKey({ at: previous }), end: previous };
  const isNew = await table.put(
    toItem(jobKey(name), { ...JOB_CODEC.encode({ ...emptyState(), covered }), revision: 'first', trail: [] }),
    { absent: true },
  );
  // An engine that keeps its data may have had this tick already.
  const tick: Tick =
    isNew && settings.schedule && input === undefined
      ? { at, trigger: 'schedule' }
      : manualTick(at, systemClock, { input });
  await item.apply(() => ({ type: 'request', ticks: [tick] }));
  let canStart = true;
  try {
    do {
      const { state, now } = await item.read();
      for await (const outcome of findInItem(state, tick) === 'open'
        ? []
        : readHistory(table, name, state, { from: at, to: at })) {
        if (outcome.tick === tickKey(tick) && cloud.lambda.busy.size === 0) return outcome;
      }
      if (cloud.lambda.busy.size === 0 && (state.run?.away || dueInMs(state, settings, now) === 0)) {
        void cloud.lambda.invokeAsync(definition.name, wakeMessage(name, state.fence)).then(({ isFinal }) => {
          canStart &&= !isFinal;
        });
      }
    } while ((await systemClock.sleep(POLL_MS, signal)) && canStart);
    return undefined;
  } finally {
    table.close();
  }
}
