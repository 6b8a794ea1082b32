import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parse as parseEnv } from 'dotenv';
import { InputError } from '../basics/errors';
import { blameInput, readInput } from '../basics/input';
import { DAY } from '../basics/time';
import { LOCAL_RUN_CONTEXT } from '../cdk/local-run';
import { ENV } from '../lambda/environment';
import { findFunction, type LocalApp, loadApp, settingsOf, withJob } from '../local/app';
import type { CloudOptions } from '../local/cloud';
import { LocalCloud } from '../local/cloud';
import { synthesise } from '../local/synth';
import { readCount, splitPair } from './arguments';
import type { DevConsole } from './dev-console';

export interface LocalOptions {
  app?: string;
  stack?: string;
  context?: string[];
  endpoint?: string;
  envFile?: string;
  inspectPort: string;
  verbose?: boolean;
}

/** As good as no timeout, for a job that stands at a breakpoint. */
const DEBUGGING_MS = 7 * DAY;

/** What `dev` and `invoke` share: the user's app, synthesised and running on this machine. */
export class LocalSession {
  /** The env file's variables, as last read. */
  env: Record<string, string> = {};
  /** The files that the last synth was made from. */
  inputs: string[] = [];

  static async start(
    options: LocalOptions,
    terminal: DevConsole,
    ofDev: Pick<CloudOptions, 'everyMs' | 'dataDir'> = {},
  ): Promise<LocalSession> {
    const context = Object.fromEntries(
      (options.context ?? []).map((pair) => readInput('--context', pair, splitPair)),
    );
    const dynamoEndpoint = options.endpoint && readInput('--endpoint', options.endpoint, readUrl);
    const port = readCount('--inspect-port', options.inspectPort, 0, 65_535);
    // Outside the project, so that no bundle can borrow its node_modules.
    const workDir = realpathSync(mkdtempSync(join(tmpdir(), 'onetick-')));
    const cloud = await LocalCloud.start({ workDir, dynamoEndpoint, ...ofDev });
    cloud.lambda
      .on('line', (line) => terminal.line(line))
      .on('failure', (failure) => terminal.failure(failure));
    return new LocalSession(cloud, options, workDir, context, port);
  }

  private constructor(
    readonly cloud: LocalCloud,
    private readonly options: LocalOptions,
    private readonly workDir: string,
    private readonly context: Record<string, string>,
    private readonly inspectPort: number,
  ) {}

  async synthesise(signal: AbortSignal): Promise<LocalApp> {
    const { app, stack, envFile } = this.options;
    const [outdir, list] = [join(this.workDir, 'cdk.out'), join(this.workDir, 'inputs')];
    signal.throwIfAborted();
    this.env = envFile === undefined ? {} : readInput('--env-file', envFile, readEnvFile);
    writeFileSync(list, envFile === undefined ? '' : `${resolve(envFile)}\n`);
    const context = { ...this.context, [LOCAL_RUN_CONTEXT]: list };
    const { endpoint } = this.cloud;
    await synthesise({ cwd: process.cwd(), outdir, endpoint, app, context, env: this.env, signal });
    this.inputs = readFileSync(list, 'utf8').split('\n').filter(Boolean);
    return loadApp(outdir, stack);
  }

  /** `inspected` is a job whose runs wait for a debugger. */
  deploy(app: LocalApp, inspected?: string): Promise<void> {
    if (inspected === undefined) return this.cloud.deploy(app, this.env);
    const { name } = settingsOf(findFunction(app, inspected));
    const unlimited = { timeoutMs: DEBUGGING_MS, maxDurationMs: DEBUGGING_MS, overlap: 'skip' as const };
    return this.cloud.deploy(
      withJob(app, name, unlimited, { [ENV.inspect]: String(this.inspectPort) }),
      this.env,
    );
  }

  async stop(): Promise<void> {
    await this.cloud.stop();
    rmSync(this.workDir, { recursive: true, force: true });
  }
}

function readEnvFile(path: string): Record<string, string> {
  return parseEnv(blameInput(() => new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path))));
}

function readUrl(url: string): string {
  if (!/^https?:\/\/\S+$/i.test(url.trim()))
    throw new InputError('give a URL, such as http://localhost:8000.');
  return url.trim();
}
