// onetick's own code: its functions, which come built, and the scripts that synth runs in child processes.

import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, parse } from 'node:path';
import { buildSync } from 'esbuild';
import { attempt } from '../basics/errors';
import { JOB_MODULE, JOB_PROCESS } from '../lambda/environment';

/** A function's files, by path: their contents, or a file to copy. */
export type Files = Record<string, Uint8Array | string | { copy: string }>;

export const isCopy = (file: Files[string]): file is { copy: string } =>
  typeof file === 'object' && 'copy' in file && typeof file.copy === 'string';

const PACKAGE_ROOT = dirname(require.resolve('onetick/package.json'));

/** The wrapper and the script of the job's process, which are the same for every job. */
const WRAPPER = { 'index.mjs': 'job-entry.mts', [JOB_PROCESS]: 'job-process.ts' };

/** For each kind of function: its modules, each with its source in lib/lambda. */
export const MODULES = {
  wrapper: WRAPPER,
  standIn: { ...WRAPPER, [JOB_MODULE]: 'stand-in.ts' },
  relay: { ...WRAPPER, [JOB_MODULE]: 'relay.ts' },
  launcher: { 'index.mjs': 'launch-entry.ts' },
  http: { 'index.mjs': 'http-entry.ts' },
  command: { 'index.mjs': 'command-entry.ts' },
  sweeper: { 'index.mjs': 'sweeper-handler.ts' },
  timer: { 'index.mjs': 'timer-handler.ts' },
};

/** Where `npm run build` puts the bundle of a source in `MODULES`. */
export const builtFolderOf = (source: string): string =>
  join(PACKAGE_ROOT, 'dist/functions', parse(source).name);

export function readOwnCode(kind: keyof typeof MODULES): Files {
  const files = Object.values(MODULES[kind])
    .map(builtFolderOf)
    .flatMap((folder) => readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]));
  return Object.fromEntries(files);
}

/** One of onetick's own scripts, as a single file for a child process. */
export function buildScript(path: string): string {
  // These have native parts, so they are loaded from where they are installed.
  const swc = attempt(() => require.resolve('@swc/core')) ?? '@swc/core';
  const alias = { esbuild: require.resolve('esbuild'), '@swc/core': swc };
  const { outputFiles } = buildSync({
    entryPoints: [join(PACKAGE_ROOT, 'lib', path)],
    absWorkingDir: PACKAGE_ROOT,
    bundle: true,
    platform: 'node',
    target: 'es2022',
    alias,
    external: Object.values(alias),
    write: false,
  });
  return outputFiles.map(({ text }) => text).join('');
}

/** Runs the first script, with the others and the request as its arguments. Their folder is deleted once `read` returns. */
export function runScripts<Value>(names: string[], request: object, read: (stdout: string) => Value): Value {
  const workDir = mkdtempSync(join(tmpdir(), 'onetick-'));
  try {
    const scripts = names.map((name) => {
      const script = join(workDir, `${name}.cjs`);
      writeFileSync(script, buildScript(`bundle/${name}.ts`));
      return script;
    });
    const requestFile = join(workDir, 'request.json');
    writeFileSync(requestFile, JSON.stringify({ ...request, workDir }));
    const { error, stdout } = spawnSync(process.execPath, [...scripts, requestFile], {
      stdio: ['ignore', 'pipe', 'inherit'],
      encoding: 'utf8',
      maxBuffer: Number.POSITIVE_INFINITY,
    });
    if (error) throw error;
    return read(stdout);
  } finally {
    rmSync(workDir, { recursive: true, force: true });
  }
}
