import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, tempDir } from './project';

export const CLI = join(ROOT, 'dist/bin/onetick.js');

/** Starts a program. Its output so far is in `stdout` and `stderr`; `done` adds the exit code. */
export function start(file: string, args: string[], { env = {}, cwd = tempDir(), input = '' } = {}) {
  const child = spawn(file, args, { cwd, env: { ...process.env, ...env } });
  const running = { child, stdout: '', stderr: '', done: undefined };
  child.stdin.on('error', () => {}).end(input);
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      running[stream] += text;
    });
  }
  running.done = once(child, 'close').then(([code, signal]) => ({
    code,
    signal,
    stdout: running.stdout,
    stderr: running.stderr,
  }));
  return running;
}

export const startCli = (args: string[], options = {}) => start(process.execPath, [CLI, ...args], options);
export const cli = (args: string[], options = {}) => startCli(args, options).done;

/** A zombie, which no init has reaped, is not running. */
export function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
