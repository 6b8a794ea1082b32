import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { floorTo, MINUTE } from '../../lib/basics/time';
import { readOwnCode } from '../../lib/bundle/own-code';
import { sweepMessage } from '../../lib/core/messages';
import { emptyState } from '../../lib/core/state';
import { tickKey } from '../../lib/core/tick';
import { writeCatalog } from '../../lib/store/catalog';
import { historyKey, jobKey, toRow } from '../../lib/store/format';
import { launchBrowser, startUi } from '../support/browser';
import { CLI } from '../support/cli';
import { openEngine } from '../support/engine';
import { tempDir } from '../support/project';
import { startProxy } from '../support/proxy';
import { settingsFor } from '../support/settings';
import { coldInvoke, coldProcess, interleaved, report, timed } from './measure';

/** Healthy minutely jobs, the most work that a sweep can have: each has one tick to account for. The first stack is swept. */
async function fleet(count, stacks, engine, proxy) {
  const table = await engine.newTable();
  const ownerOf = (index) => (index % stacks === 0 ? undefined : `stack-${index % stacks}_sweeper`);
  const jobs = JSON.parse(
    JSON.stringify(
      Array.from({ length: count }, (_, index) => ({
        settings: { ...settingsFor({ name: `job-${index}` }), owner: ownerOf(index) },
        functionName: `f${index}`,
      })),
    ),
  );
  const directory = tempDir();
  const manifest = { id: 'bench', jobs: jobs.filter(({ settings }) => !settings.owner) };
  const files = { ...readOwnCode('sweeper'), 'manifest.json': JSON.stringify(manifest) };
  for (const [name, contents] of Object.entries(files)) writeFileSync(join(directory, name), contents);

  const due = floorTo(Date.now(), MINUTE);
  const outcome = { tick: tickKey({ at: due }), trigger: 'schedule', outcome: 'succeeded', endedAt: due };
  const state = { ...emptyState(), revision: 'r', trail: [], fence: due, newest: due, last: outcome };
  await table.putMany(
    jobs.flatMap(({ settings: { name } }) => [
      toRow(jobKey(name), state),
      toRow(historyKey(name, outcome.tick), outcome),
    ]),
  );

  const env = {
    ONETICK_TABLE: table.name,
    ONETICK_NAMESPACE: 'bench',
    ONETICK_FLAGS: '--table bench',
    ONETICK_TIMER: 'timer',
  };
  const counted = (run) => async () => {
    await writeCatalog(
      table,
      jobs.map((job) => ({ ...job, changedAt: 0, checkedThrough: due - 1 })),
    );
    for (let index = 1; index < stacks; index++) {
      const owner = ownerOf(index);
      await writeCatalog(table, [], {
        owner,
        functionName: owner,
        namespace: `stack-${index}`,
        logGroup: '',
        sweptAt: due + 5 * MINUTE,
      });
    }
    proxy.clockOffsetMs = due + 5.25 * MINUTE - Date.now();
    proxy.calls.length = 0;
    return { ...(await run()), requests: proxy.calls.length };
  };
  return {
    'status JOB': counted(() =>
      coldProcess([CLI, 'status', 'job-0'], { cwd: directory, endpoint: proxy.url, env }),
    ),
    async page(browser) {
      const ui = await startUi(proxy.url, table.name);
      const page = await browser.newPage({ viewport: { width: 1300, height: 800 } });
      const figures = await counted(() =>
        timed(() => page.goto(ui.url).then(() => page.waitForSelector('.track [data-tick]'))),
      )();
      await page.close();
      ui.child.kill();
      return figures;
    },
    sweep: counted(() => coldInvoke({ directory, env }, proxy.url, sweepMessage('bench'))),
    status: counted(() => coldProcess([CLI, 'status'], { cwd: directory, endpoint: proxy.url, env })),
  };
}

export async function benchFleet() {
  const engine = await openEngine();
  const proxy = await startProxy(engine.url);
  const browser = await launchBrowser();
  const fleets = Object.entries({
    '84 jobs': await fleet(84, 1, engine, proxy),
    '1,000 jobs, 12 stacks': await fleet(1000, 12, engine, proxy),
  });
  for (const kind of ['sweep', 'status', 'status JOB', 'page']) {
    const runs = Object.fromEntries(fleets.map(([name, each]) => [name, () => each[kind](browser)]));
    report(`One ${kind}, from a cold process`, await interleaved(7, runs), '84 jobs');
  }
  await browser.close();
  await proxy.close();
  await engine.close();
}
