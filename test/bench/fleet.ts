import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { floorTo, MINUTE } from '../../lib/basics/time';
import { buildSweeper } from '../../lib/bundle/own-code';
import { sweepMessage } from '../../lib/core/messages';
import { emptyState } from '../../lib/core/state';
import { tickKey } from '../../lib/core/tick';
import { writeCatalog } from '../../lib/store/catalog';
import { historyKey, jobKey, toRow } from '../../lib/store/format';
import { CLI } from '../support/cli';
import { openEngine } from '../support/engine';
import { tempDir } from '../support/project';
import { startProxy } from '../support/proxy';
import { settingsFor } from '../support/settings';
import { coldInvoke, coldProcess, interleaved, report } from './measure';

/** Healthy minutely jobs, the most work that a sweep can have: each has one tick to account for. */
async function fleet(count, engine, proxy) {
  const table = await engine.newTable();
  const jobs = JSON.parse(
    JSON.stringify(
      Array.from({ length: count }, (_, index) => ({
        settings: settingsFor({ name: `job-${index}` }),
        functionName: `f${index}`,
      })),
    ),
  );
  const directory = tempDir();
  const files = {
    ...buildSweeper(),
    'manifest.json': JSON.stringify({ id: 'bench', jobs }),
  };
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

  const env = { ONETICK_TABLE: table.name, ONETICK_NAMESPACE: 'bench', ONETICK_FLAGS: '--table bench' };
  const counted = (run) => async () => {
    await writeCatalog(
      table,
      jobs.map((job) => ({ ...job, changedAt: 0, checkedThrough: due - 1 })),
    );
    proxy.clockOffsetMs = due + 5.25 * MINUTE - Date.now();
    proxy.calls.length = 0;
    return { ...(await run()), requests: proxy.calls.length };
  };
  return {
    sweep: counted(() => coldInvoke({ directory, env }, proxy.url, sweepMessage('bench'))),
    status: counted(() => coldProcess([CLI, 'status'], { cwd: directory, endpoint: proxy.url, env })),
  };
}

export async function benchFleet() {
  const engine = await openEngine();
  const proxy = await startProxy(engine.url);
  const [small, large] = [await fleet(70, engine, proxy), await fleet(700, engine, proxy)];
  for (const kind of ['sweep', 'status']) {
    report(
      `One ${kind}, from a cold process`,
      await interleaved(7, { '70 jobs': small[kind], '700 jobs': large[kind] }),
      '70 jobs',
    );
  }
  await proxy.close();
  await engine.close();
}
