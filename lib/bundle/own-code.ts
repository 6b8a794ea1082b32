// Builds onetick's own code: its functions, and the scripts that synth runs in child processes.

import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { buildSync } from 'esbuild';
import { attempt } from '../basics/errors';
import { JOB_MODULE, JOB_PROCESS } from '../lambda/environment';
import { esmOptions } from './esbuild-options';

/** A function's files, by path: their contents, or a file to copy. */
export type Files = Record<string, Uint8Array | string | { copy: string }>;

export const isCopy = (file: Files[string]): file is { copy: string } =>
  typeof file === 'object' && 'copy' in file && typeof file.copy === 'string';

const PACKAGE_ROOT = dirname(require.resolve('onetick/package.json'));

/** The SDK checks each reply against these classes, which makes Node load them. In Node no reply is a web stream. */
const NO_WEB_STREAMS = { ReadableStream: 'undefined', Blob: 'undefined' };

/** The wrapper and the script of the job's process, which are the same for every job. */
const WRAPPER = { 'index.mjs': 'job-entry.mts', [JOB_PROCESS]: 'job-process.ts' };

/** For each kind of function: its modules, each with its source in lib/lambda. */
const MODULES = {
  wrapper: WRAPPER,
  standIn: { ...WRAPPER, [JOB_MODULE]: 'stand-in.ts' },
  relay: { ...WRAPPER, [JOB_MODULE]: 'relay.ts' },
  launcher: { 'index.mjs': 'launch-entry.ts' },
  http: { 'index.mjs': 'http-entry.ts' },
  command: { 'index.mjs': 'command-entry.ts' },
  sweeper: { 'index.mjs': 'sweeper-handler.ts' },
  timer: { 'index.mjs': 'timer-handler.ts' },
};

const entries = new Map<string, Files>();

export function buildOwnCode(kind: keyof typeof MODULES): Files {
  const built = Object.entries(MODULES[kind]).map(([file, source]) =>
    buildEntry(source, basename(file, '.mjs')),
  );
  return Object.assign({}, ...built);
}

/** Splitting keeps rare paths off the cold start. */
function buildEntry(source: string, name: string): Files {
  const built = entries.get(source);
  if (built) return built;
  const { outputFiles = [] } = buildSync({
    ...esmOptions(PACKAGE_ROOT, { minify: true, mainFields: ['module', 'main'], define: NO_WEB_STREAMS }),
    entryPoints: { [name]: `lib/lambda/${source}` },
    alias: { '@aws-sdk/credential-provider-node': './lib/lambda/credentials.ts' },
    // These bundles require only Node's own modules.
    banner: { js: 'const require = process.getBuiltinModule;' },
    // pg loads it only if it is asked to.
    external: ['pg-native'],
    keepNames: false,
    splitting: true,
    outdir: PACKAGE_ROOT,
    write: false,
  });
  const files = Object.fromEntries(
    outputFiles.map(({ path, text }) => [basename(path), requireBuiltins(text)]),
  );
  entries.set(source, files);
  return files;
}

/**
 * To import one of Node's own modules loads every lazy part of it: for `http`, all of `fetch`. To require it
 * does not. esbuild has no option for that, but its minified imports have a few plain forms.
 */
function requireBuiltins(code: string): string {
  return code
    .replace(
      /\bimport(?:\{([\w$ ,]+)\}|(?:\*as)? ([\w$]+) )from"(node:[\w/]+)"/g,
      (_, names: string | undefined, whole: string, module: string) =>
        `const ${names ? `{${names.replaceAll(' as ', ':')}}` : whole}=require("${module}")`,
    )
    .replace(
      /\bimport\(("node:[\w/]+")\)/g,
      'Promise.resolve(Object.create(require($1),{default:{value:require($1)}}))',
    );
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
