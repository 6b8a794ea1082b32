import { DAY, SECOND } from '../../lib/basics/time';
import { CommandHost } from '../../lib/client/command-host';
import { RemoteJob } from '../../lib/client/remote-job';
import { failed } from '../../lib/core/retry';
import { readCatalogFor } from '../../lib/store/catalog';
import { VirtualProcess } from '../../lib/testing/virtual-lambda';

/** `onetick exec --job`, in virtual time. Its command is recorded in `runs`, and dies with it. */
export function startHost(
  world,
  name,
  runs,
  { host = 'web-1', ms = SECOND, exitCode = 0, isManual = false } = {},
) {
  const { time } = world;
  const process = new VirtualProcess(time, host, 2 * DAY);
  const backend = { ...world.hostFor(process), config: {} };
  const said = [];
  const execute = async (briefing, lease, stop) => {
    const run = { ...briefing, host, from: time.now };
    runs.push(run);
    void process.ended.then(() => {
      run.to ??= time.now;
    });
    const isWhole = await process.clock.sleep(ms, AbortSignal.any([lease.signal, stop]));
    Object.assign(run, { to: time.now, isDone: isWhole && exitCode === 0 });
    if (!isWhole) return stop.aborted ? { kind: 'cancelled' } : failed('crashed', 'The lease was lost.');
    return {
      ...(exitCode === 0 ? { kind: 'succeeded' } : failed('failed', 'It failed.')),
      command: { host, exitCode },
    };
  };
  const serve = async () => {
    const job = RemoteJob.find(backend, await readCatalogFor(backend.table, name), name, { onWarning() {} });
    const tell = (text) => said.push(text);
    await new CommandHost(job, { host, leaseMs: 30 * SECOND, isManual, execute, tell, warn: tell }).serve();
  };
  serve().then(
    () => process.end(),
    (error) => process.end(error),
  );
  return Object.assign(process, { said });
}
