import { join } from 'node:path';
import { localConfig } from '../aws/local-config';
import { systemClock } from '../basics/clock';
import { OnetickClient } from '../client/client';
import { manualTick } from '../client/operations';
import type { ScheduledRun } from '../client/schedule-report';
import { type Manifest, reconcile } from '../core/catalog';
import type { Outcome } from '../core/outcome';
import { entryKeyedAs } from '../core/ownership';
import { emptyState, findInState } from '../core/state';
import { type Tick, tickKey } from '../core/tick';
import { storedName } from '../job/options';
import { ENV, MANIFEST_FILE } from '../lambda/environment';
import { Timetable } from '../schedule/timetable';
import { readCatalog, writeCatalog } from '../store/catalog';
import { DynamoTable } from '../store/dynamo-table';
import { jobKey, toRow } from '../store/format';
import { readHistory } from '../store/history';
import { JobStore } from '../store/job-store';
import { Interpreter } from '../wrapper/interpreter';
import { type LocalApp, type LocalFunction, settingsOf } from './app';
import type { LocalCloud } from './cloud';
import { LOCAL_LOG_GROUP } from './lambda';
import { readJson } from './synth';

const POLL_MS = 100;

/** So that a job's own client finds the others. A sweep would do that too, but would also start them. */
export async function registerJobs(cloud: LocalCloud, { functions }: LocalApp): Promise<void> {
  for (const { name: functionName, directory, env } of functions) {
    const manifest = readJson<Manifest>(join(directory, MANIFEST_FILE));
    if (!manifest || env[ENV.settings]) continue;
    const table = new DynamoTable(env[ENV.table] ?? '', localConfig(cloud.endpoint));
    const { entries, clock } = await readCatalog(table);
    const { stack, owner } = manifest;
    const { [ENV.namespace]: namespace = '', [ENV.timer]: timerName } = env;
    const sweeper = { stack, owner, namespace, functionName, timerName, logGroup: LOCAL_LOG_GROUP };
    const added = reconcile([], manifest, clock().at).filter(
      ({ settings }) => !entryKeyedAs(entries, settings),
    );
    await writeCatalog(table, added, { ...sweeper, sweptAt: clock().at }).finally(() => table.close());
  }
}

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
  const store = new JobStore(table, systemClock, settings);
  const timetable = Timetable.of(settings);
  const previous = timetable.drifting ? at - timetable.drifting.everyMs : timetable.previous(at);
  // As if the tick before had succeeded, so that the window is a usual one.
  const covered = previous === undefined ? undefined : { tick: tickKey({ at: previous }), end: previous };
  const first = { ...emptyState(), covered, owner: settings.owner, checkedRename: '' };
  const isNew = await table.put(toRow(jobKey(name), { ...first, revision: 'first', trail: [] }), {
    absent: true,
  });
  // An engine that keeps its data may have had this tick already.
  const tick: Tick =
    isNew && settings.schedule && input === undefined
      ? { at, trigger: 'schedule' }
      : manualTick(at, systemClock, { input });
  let canStart = true;
  const interpreter = new Interpreter(store, {
    table,
    clock: systemClock,
    functionName: definition.name,
    sweeperName: definition.env[ENV.sweeper] ?? '',
    invoke: async (target, message) => {
      canStart &&= !(await cloud.lambda.invokeAsync(target, message)).isFinal;
    },
    onFault: () => {},
  });
  await interpreter.apply(() => ({ type: 'request', ticks: [tick] }));
  try {
    do {
      const { state } = await store.read();
      if (findInState(state, tick) === 'open') continue;
      for await (const outcome of readHistory(table, name, state, { from: at, to: at })) {
        if (outcome.tick === tickKey(tick) && cloud.lambda.busy.size === 0) return outcome;
      }
    } while ((await systemClock.sleep(POLL_MS, signal)) && canStart);
    return undefined;
  } finally {
    table.close();
  }
}

/** Schedules an item for now, and resolves to how it ended. */
export async function runItem(
  cloud: LocalCloud,
  { job = '', env }: LocalFunction,
  { key, item }: { key: string; item: unknown },
  signal: AbortSignal,
): Promise<ScheduledRun | undefined> {
  const client = new OnetickClient({ table: env[ENV.table], clientConfig: localConfig(cloud.endpoint) });
  const { runs: earlier } = await client.schedule(job, { key, item });
  while (await systemClock.sleep(POLL_MS, signal))
    for await (const { runs } of client.schedules(job, { keys: [key] })) {
      const ended = runs.find(({ tick, endedAt }) => endedAt && !earlier.some((each) => each.tick === tick));
      if (ended && cloud.lambda.busy.size === 0) return ended;
    }
  return undefined;
}
