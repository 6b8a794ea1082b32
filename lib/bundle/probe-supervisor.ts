// Synth cannot await, so this process stands between it and the probe. It ends a probe that hangs on a file,
// and whatever the job files have started.

import type { Readable } from 'node:stream';
import { SECOND } from '../basics/time';
import { signalGroup } from '../process/group';
import { pipesRead, readLines } from '../process/lines';
import { ProcessTree } from '../process/tree';
import { IMPORT_LIMIT_MS, PROBE_REPORT_FD, type ProbeReport } from './probe-report';

async function superviseProbe(argv: string[]): Promise<void> {
  const tree = new ProcessTree([process.execPath, ...argv], {
    stdio: ['ignore', 'ignore', 'inherit', 'pipe'],
  });
  let limit: NodeJS.Timeout | undefined;
  let hasReported = false;
  const stop = (): void => signalGroup(tree.root.pid, 'SIGKILL');
  readLines(tree.root.stdio[PROBE_REPORT_FD] as Readable, (line) => {
    process.stdout.write(`${line}\n`);
    clearTimeout(limit);
    hasReported = (JSON.parse(line) as ProbeReport).kind !== 'importing';
    limit = setTimeout(stop, hasReported ? 0 : IMPORT_LIMIT_MS);
  });
  const { code } = await tree.exited;
  await tree.kill(SECOND);
  await pipesRead();
  clearTimeout(limit);
  if (!hasReported && code !== null)
    process.stdout.write(`${JSON.stringify({ kind: 'exited', code } satisfies ProbeReport)}\n`);
}

void superviseProbe(process.argv.slice(2));
