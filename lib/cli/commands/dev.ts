import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { systemClock } from '../../basics/clock';
import { InputError, messageOf } from '../../basics/errors';
import { DAY, SECOND } from '../../basics/time';
import {
  DEV_DIRECTORY,
  DEV_MARKER,
  DEV_VARIABLE,
  type DevMarker,
  findRunningDev,
} from '../../client/find-backend';
import { type LocalApp, stateTablesOf } from '../../local/app';
import { resumeTable } from '../../local/engine';
import { servePage } from '../../page/server';
import { readCount, readDuration } from '../arguments';
import { clientOf } from '../connect';
import { DevConsole } from '../dev-console';
import { type SourceWatcher, watchSources } from '../dev-watch';
import { onInterrupt, untilAborted } from '../exit';
import { type LocalOptions, LocalSession } from '../local-session';
import { say, warn } from '../output';
import { devTarget, operatorName } from '../target';

interface DevOptions extends LocalOptions {
  every?: string;
  for?: string;
  fresh?: boolean;
  inspect?: string;
  port: string;
  watch: boolean;
}

export async function dev(options: DevOptions): Promise<void> {
  const everyMs = readDuration('--every', options.every, 100, 7 * DAY);
  const forMs = readDuration('--for', options.for, SECOND, 7 * DAY);
  const port = readCount('--port', options.port, 0, 65_535);
  const running = findRunningDev('.');
  if (running)
    throw new InputError(
      `\`onetick dev\` is running in this folder already, as process ${running.pid}. If it is not, delete ${DEV_MARKER}.`,
    );

  const { signal } = onInterrupt();
  const terminal = new DevConsole(options.verbose ?? false);
  const dataDir = join(DEV_DIRECTORY, 'tables');
  if (options.fresh) rmSync(dataDir, { recursive: true, force: true });
  const carriesOn = existsSync(dataDir) && !options.endpoint;
  mkdirSync(DEV_DIRECTORY, { recursive: true });
  writeFileSync(join(DEV_DIRECTORY, '.gitignore'), '*\n');
  const session = await LocalSession.start(options, terminal, { everyMs, dataDir });
  const { cloud } = session;
  const cleanups = [async () => rmSync(DEV_MARKER, { force: true }), () => session.stop()];
  const ending = new AbortController();
  let watcher: SourceWatcher | undefined;

  async function deploy(isFirst = false): Promise<LocalApp> {
    const app = await session.synthesise(AbortSignal.any([signal, ending.signal]));
    await session.deploy(app, options.inspect);
    watcher?.add(session.inputs);
    if (carriesOn && isFirst)
      for (const table of stateTablesOf(app)) await resumeTable(table, cloud.endpoint);
    const marker: DevMarker = { pid: process.pid, endpoint: cloud.endpoint, tables: stateTablesOf(app) };
    // In one step, since a client may read it at any moment.
    writeFileSync(`${DEV_MARKER}.new`, JSON.stringify(marker));
    renameSync(`${DEV_MARKER}.new`, DEV_MARKER);
    return app;
  }

  function start(app: LocalApp): void {
    terminal.introduce(app, session.env, everyMs);
    cloud.schedule(app.schedules);
  }

  async function reload(): Promise<void> {
    say('A file changed. Synthesising…');
    await deploy().then(
      start,
      (error) => ending.signal.aborted || warn(`${messageOf(error)}. The last good version keeps running.`),
    );
  }

  try {
    say('Synthesising…');
    const app = await deploy(true);
    watcher = options.watch ? await watchSources(process.cwd(), session.inputs, reload) : undefined;
    if (watcher) cleanups.push(watcher.close);
    say(`Running ${app.stack} locally, with AWS at ${cloud.endpoint}. Times are UTC.`);
    if (carriesOn)
      say(
        'It carries on with the items, windows and history of the last time. To start afresh, add --fresh.',
      );
    say(`For an application or a command in another folder, set ${DEV_VARIABLE}=${process.cwd()}`);
    for (const [index, table] of stateTablesOf(app).entries()) {
      const page = await servePage(
        clientOf(devTarget({ endpoint: cloud.endpoint, tables: [table] })),
        index === 0 ? port : 0,
        '--dev',
        { name: operatorName(), canOperate: true },
      );
      cleanups.push(page.close);
      say(`Status page: ${page.url}/?span=${everyMs === undefined ? '10m' : '30s'}`);
    }
    say();
    start(app);
    await (forMs === undefined ? untilAborted(signal) : systemClock.sleep(forMs, signal));
    cloud.lambda.removeAllListeners();
    terminal.summarise(cloud.lambda.busy.size);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    ending.abort();
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
}
