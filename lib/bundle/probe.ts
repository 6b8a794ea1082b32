// Runs in a child process at synth, so that a job file that throws, hangs or exits cannot take CDK with it.

import { readFileSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../basics/errors';
import { quote, readInput } from '../basics/input';
import { type Declaration, type DeclarationListener, findJobExport, ON_DECLARE } from '../job/decorator';
import { inputJson } from '../job/input';
import { methodsOf } from '../job/methods';
import type { JobOptions } from '../job/options';
import { endProcess } from '../process/group';
import { buildForProbe, type ProbeBundle, type ProbeRequest } from './probe-bundle';
import { type FoundJob, PROBE_REPORT_FD, type ProbeReport } from './probe-report';

const request: ProbeRequest = JSON.parse(readFileSync(process.argv[2] ?? '', 'utf8'));

function report(entry: ProbeReport): void {
  // JSON would drop a function or a NaN, and the option would silently take its default.
  const keep = (_: string, value: unknown): unknown =>
    ['function', 'bigint', 'symbol'].includes(typeof value) || Number.isNaN(value)
      ? { invalid: String(value) }
      : value;
  writeFileSync(PROBE_REPORT_FD, `${JSON.stringify(entry, keep)}\n`);
}

/** JSON would drop a schedule that is `undefined`, and make a manual job of it. */
function markUnset(options: JobOptions): JobOptions {
  return 'schedule' in options
    ? Object.assign({ ...options }, { schedule: options.schedule ?? null })
    : options;
}

/** esbuild names the function that runs a module after its file. */
function runningModule(): string | undefined {
  Error.stackTraceLimit = 100;
  return /^ +at (?:async )?(.+\.[cm]?[jt]sx?) \(/m.exec(new Error().stack ?? '')?.[1];
}

/** Each file is imported as if it were alone, as it is in Lambda. */
async function probe(): Promise<void> {
  const startAfresh: ProbeBundle = (await import(pathToFileURL(await buildForProbe(request)).href)).default;
  const environment = { ...process.env };
  /** By module and position, since a module is run again for each file that imports it. */
  const jobs = new Map<string, FoundJob>();

  for (const [index, file] of request.files.entries()) {
    const declared = new Map<Declaration, string>();
    (globalThis as DeclarationListener)[ON_DECLARE] = (declaration) => {
      // Here, since the report is JSON, and would hide what is not.
      readInput(`job ${quote(declaration.options.name)}: input`, declaration.options.input, inputJson);
      declared.set(declaration, runningModule() ?? file);
    };
    report({ kind: 'importing', file });
    const loaders: Parameters<ProbeBundle>[0] = [];
    startAfresh(loaders);
    const exports = (await loaders[index]?.()) ?? {};
    const counts = new Map<string, number>();
    for (const [declaration, module] of declared) {
      counts.set(module, (counts.get(module) ?? 0) + 1);
      const key = `${module} ${counts.get(module)}`;
      const [exportName, type] = findJobExport(exports, declaration) ?? [];
      // Of the files that export a class, the one that declares it wins.
      const isBetter =
        exportName !== undefined && (module === file || jobs.get(key)?.exportName === undefined);
      if (isBetter || !jobs.has(key))
        jobs.set(key, {
          ...declaration,
          options: markUnset(declaration.options),
          file: isBetter ? file : module,
          exportName,
          ...methodsOf(type),
        });
    }
    restore(environment);
  }
  report({ kind: 'done', jobs: [...jobs.values()] });
}

/** A package that is not bundled may be what set the variables, so it must run again too. */
function restore(environment: NodeJS.ProcessEnv): void {
  if (isDeepStrictEqual({ ...process.env }, environment)) return;
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, environment);
  for (const path of Object.keys(require.cache)) if (!path.endsWith('.node')) delete require.cache[path];
}

function fail(error: unknown): void {
  report({ kind: 'failed', error: messageOf(error) });
  endProcess();
}

process.on('uncaughtException', fail);
// An await that nothing can settle is a hang too, and need not be waited for.
process.on('beforeExit', endProcess);
// Job files may leave timers and sockets open.
probe().then(endProcess, fail);
