import { cpSync, existsSync, mkdirSync, mkdtempSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { MINUTE } from '../basics/time';
import { ENV } from '../lambda/environment';
import { type Call, denialOf } from './access';
import type { LocalApp, LocalFunction, LocalSchedule } from './app';
import { createTables, startEngine } from './engine';
import { callerPath, createGateway } from './gateway';
import { LOCAL_LOG_GROUP, LocalLambda } from './lambda';
import { type Listening, listen, offlineEnv } from './loopback';
import { runSchedule } from './scheduler';

export interface CloudOptions {
  workDir: string;
  /** A DynamoDB engine to use in place of the embedded one. */
  dynamoEndpoint?: string;
  /** Where the embedded engine keeps its tables. */
  dataDir?: string;
  /** Speeds up all schedules, and Lambda's retries with them. */
  everyMs?: number;
  /** For a benchmark: functions call the engine itself, so no policy is checked there. */
  isDirect?: boolean;
}

/** The AWS services that a synthesised app needs, on loopback. */
export class LocalCloud {
  readonly denials = new Set<string>();
  private app: Pick<LocalApp, 'tables' | 'functions'> = { tables: [], functions: [] };
  private readonly running = new Map<string, AbortController>();

  static async start(options: CloudOptions): Promise<LocalCloud> {
    mkdirSync(options.workDir, { recursive: true });
    const lambda = new LocalLambda(options.workDir, Math.min(options.everyMs ?? MINUTE, MINUTE));
    const engine = options.dynamoEndpoint
      ? { url: options.dynamoEndpoint, close: async () => {} }
      : await startEngine(options.dataDir);

    const judge = (name: string, call: Call): string | undefined => {
      const caller = lambda.definition(name);
      const denial = caller && denialOf(cloud.app, caller, call);
      if (denial) cloud.denials.add(denial);
      return denial;
    };
    const gateway = await listen(createGateway({ dynamoEndpoint: engine.url, lambda, denialOf: judge }));
    const cloud = new LocalCloud(options, lambda, engine, gateway);
    return cloud;
  }

  private constructor(
    private readonly options: CloudOptions,
    readonly lambda: LocalLambda,
    private readonly engine: Listening,
    private readonly gateway: Listening,
  ) {}

  get endpoint(): string {
    return this.gateway.url;
  }

  /** Makes the tables and functions. Nothing runs until it is invoked, or `schedule` is called. `env` is for every job. */
  async deploy({ tables, functions }: LocalApp, env: Record<string, string> = {}): Promise<void> {
    await createTables(this.engine.url, tables, this.options.dynamoEndpoint !== undefined);
    this.app = { tables, functions };
    this.lambda.deploy(functions.map((definition) => this.prepare(definition, env)));
  }

  /** Makes these the schedules that fire. One that has not changed keeps its phase. */
  schedule(schedules: LocalSchedule[]): void {
    // At a fixed pace, a job with two schedules needs only one.
    const keyOf = (schedule: LocalSchedule): string =>
      JSON.stringify(
        this.options.everyMs
          ? [schedule.functionName, schedule.settleMs, { ...schedule.message, kind: '' }]
          : schedule,
      );
    const wanted = new Map(
      schedules.filter(({ enabled }) => enabled).map((schedule) => [keyOf(schedule), schedule]),
    );
    for (const [key, controller] of this.running) {
      if (wanted.delete(key)) continue;
      controller.abort();
      this.running.delete(key);
    }
    for (const [key, schedule] of wanted) {
      const controller = new AbortController();
      this.running.set(key, controller);
      const deliver = (event: object): void => void this.lambda.invokeAsync(schedule.functionName, event);
      void runSchedule(schedule, this.options.everyMs, deliver, controller.signal);
    }
  }

  async stop(): Promise<void> {
    this.schedule([]);
    await this.lambda.stop();
    await Promise.all([this.gateway.close(), this.engine.close()]);
  }

  /** A sandbox inherits nothing of the user's shell but PATH, less the project's tools, so it can find no real credentials. */
  private prepare(definition: LocalFunction, given: Record<string, string>): LocalFunction {
    const { directory, path } = this.unpackLayers(definition);
    const endpoint = this.endpoint + callerPath(definition.name);
    const env = {
      PATH: [
        ...path,
        ...(process.env.PATH ?? '').split(delimiter).filter((folder) => !folder.includes('node_modules')),
      ].join(delimiter),
      TZ: 'UTC',
      AWS_LAMBDA_INITIALIZATION_TYPE: 'on-demand',
      ...offlineEnv(endpoint),
      AWS_ENDPOINT_URL_DYNAMODB: this.options.isDirect ? this.engine.url : endpoint,
      AWS_ENDPOINT_URL_LAMBDA: endpoint,
      [ENV.queueEndpoint]: endpoint,
      [ENV.local]: 'true',
      ...definition.env,
      ...(definition.job && given),
      // An env file made for the CLI may name the deployed table.
      ...Object.fromEntries(Object.entries(definition.env).filter(([name]) => name.startsWith('ONETICK_'))),
      AWS_LAMBDA_FUNCTION_NAME: definition.name,
      AWS_LAMBDA_FUNCTION_VERSION: '$LATEST',
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(definition.memoryMb),
      AWS_LAMBDA_LOG_GROUP_NAME: LOCAL_LOG_GROUP,
      LAMBDA_TASK_ROOT: directory,
    };
    return { ...definition, directory, env };
  }

  /** There is no /opt here, so a layer's modules go where Node looks next: one folder above the code. */
  private unpackLayers({ directory, layers }: LocalFunction): { directory: string; path: string[] } {
    if (layers.length === 0) return { directory, path: [] };
    const root = mkdtempSync(join(this.options.workDir, 'layered-'));
    for (const modules of layers.map((layer) => join(layer, 'nodejs', 'node_modules')).filter(existsSync)) {
      cpSync(modules, join(root, 'node_modules'), { recursive: true });
    }
    cpSync(directory, join(root, 'task'), { recursive: true });
    return { directory: join(root, 'task'), path: layers.map((layer) => join(layer, 'bin')) };
  }
}
