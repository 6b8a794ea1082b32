import { setTimeout as sleep } from 'node:timers/promises';
import { DAY, floorTo, HOUR, MINUTE, SECOND } from '../../lib/basics/time';
import { emptyState } from '../../lib/core/state';
import { tickKey } from '../../lib/core/tick';
import { writeCatalog } from '../../lib/store/catalog';
import { historyKey, jobKey, lockKey, toRow } from '../../lib/store/format';
import { launchBrowser, startUi } from '../support/browser';
import { openEngine } from '../support/engine';
import { startProxy } from '../support/proxy';
import { settingsFor } from '../support/settings';
import { interleaved, report, timed } from './measure';

const JOBS = 100;
/** All of history is 4.3 million rows, which is much for dynalite. A track is read only when it comes into view. */
const WITH_30_DAYS = Number(process.env.WITH_30_DAYS ?? 12);
const NAMES = Array.from({ length: JOBS }, (_, index) => `job-${100 + index}`);

const outcomeAt = (at) => ({
  tick: tickKey({ at }),
  trigger: 'schedule',
  outcome: 'succeeded',
  startedAt: at,
  endedAt: at + 5 * SECOND,
  attempts: 1,
  fence: at,
  window: { from: at - MINUTE, to: at },
});

/** Each job has had this many ticks, up to `due`. */
async function record(table, due, ticksOf) {
  for (const [index, name] of NAMES.entries()) {
    const outcomes = Array.from({ length: ticksOf(index) }, (_, back) => outcomeAt(due - back * MINUTE));
    const state = { ...emptyState(), revision: `r${due}`, trail: [], newest: due, last: outcomes[0] };
    await table.putMany([
      ...outcomes.map((each) => toRow(historyKey(name, each.tick), each)),
      toRow(jobKey(name), state),
    ]);
  }
}

export async function benchPage() {
  const engine = await openEngine();
  const [proxy, table, browser] = [
    await startProxy(engine.url),
    await engine.newTable(),
    await launchBrowser(),
  ];
  let due = floorTo(Date.now(), MINUTE);
  const entries = NAMES.map((name) => ({
    settings: settingsFor({ name }),
    functionName: name,
    changedAt: 0,
    checkedThrough: due,
  }));
  await writeCatalog(table, JSON.parse(JSON.stringify(entries)));
  await record(table, due, (index) => (index < WITH_30_DAYS ? 30 * DAY : HOUR) / MINUTE);

  /** With a new server, which has nothing in memory. */
  const visit = (span) => async () => {
    const ui = await startUi(proxy.url, table.name);
    const page = await browser.newPage({ viewport: { width: 1300, height: 800 } });
    const setClock = () =>
      Object.assign(proxy, { clockOffsetMs: due + 10 * SECOND - Date.now() }).calls.splice(0);
    const isDrawn = (tick) =>
      page.waitForFunction(
        (wanted) =>
          [...document.querySelectorAll('.track')].every(
            (track) =>
              track.getBoundingClientRect().top > innerHeight ||
              track.querySelector(`[data-tick="${wanted}"]`),
          ),
        tickKey({ at: tick }),
        { timeout: 10 * MINUTE, polling: 50 },
      );
    setClock();
    const health = await timed(() =>
      page.goto(`${ui.url}/?span=${span}`).then(() => page.waitForSelector('.health')),
    );
    const tracks = await timed(() => isDrawn(due));
    // The tracks just below the screen are read too.
    for (let seen = -1; seen < proxy.calls.filter(isHistory).length; await sleep(3 * SECOND))
      seen = proxy.calls.filter(isHistory).length;
    const rowsAtFirst = rowsOf(proxy.calls);

    due += MINUTE;
    setClock();
    await record(table, due, () => 1);
    await isDrawn(due);
    const figures = {
      'health ms': health.ms,
      'tracks ms': health.ms + tracks.ms,
      rows: rowsAtFirst,
      'rows a minute later': rowsOf(proxy.calls),
    };
    await page.close();
    ui.child.kill();
    return figures;
  };

  const results = await interleaved(5, { '1h': visit('1h'), '24h': visit('24h') });
  Object.assign(results, await interleaved(1, { '30d': visit('30d') }));
  await table.putMany(
    Array.from({ length: 10_000 }, (_, index) =>
      toRow(lockKey(`lock-${index}`), { fence: 1, turnedAway: [], revision: 'r', trail: [] }),
    ),
  );
  Object.assign(results, await interleaved(5, { '1h, 10,000 locks': visit('1h') }));
  report(`The status page, with ${JOBS} minutely jobs`, results);
  await Promise.all([browser.close(), proxy.close(), engine.close()]);
}

const isHistory = ({ action, text }) => action === 'Query' && !text.includes('"catalog"');
const rowsOf = (calls) => calls.filter(isHistory).reduce((sum, { rows = 0 }) => sum + Number(rows), 0);
