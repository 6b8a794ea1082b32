import { Aspects, CfnOutput } from 'aws-cdk-lib';
import type { Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { Rule } from 'aws-cdk-lib/aws-events';
import type { Grant, IGrantable } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { LogGroup } from 'aws-cdk-lib/aws-logs';
import type { Queue } from 'aws-cdk-lib/aws-sqs';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { InputError } from '../basics/errors';
import { quote, readInput, readingAt } from '../basics/input';
import { chunksOf } from '../basics/parallel';
import { oneNamed } from '../basics/suggest';
import { linkDependencies, linkFanOuts } from '../job/dependencies';
import { type JobSettings, storedName } from '../job/options';
import { parseFlag } from '../job/settings';
import { duePartition } from '../store/due-index';
import { CATALOG_PARTITION, jobPartition, LOCK_PARTITION } from '../store/format';
import { TABLE_OUTPUT } from '../store/table';
import { addDeadLetterAlarm } from './alarms';
import { addDashboard, addSavedQueries } from './dashboard';
import { type CommandOptions, type CommandProps, planCommand } from './elsewhere/command';
import { type ExecutionProps, functionWork, stateMachineWork } from './elsewhere/execution';
import { type HttpOptions, type HttpProps, planHttp } from './elsewhere/http';
import { connectLauncher, planLauncher } from './elsewhere/launcher';
import { type TaskProps, taskWork } from './elsewhere/task';
import type { ExternalWork, WorkOptions } from './elsewhere/work';
import { Grants } from './grants';
import { checkStackLimit } from './limits';
import { localRunOf } from './local-run';
import {
  chooseNamespace,
  groupByTable,
  refuseSharedNames,
  refuseSplitLocks,
  requireOwnName,
  settingsOf,
} from './neighbours';
import { type OutboxProps, planRelay } from './outbox';
import { addOutcomeRule, type OnOutcomeOptions } from './outcome-rule';
import { type Defaults, type JobPlan, planJobs } from './plan';
import type { ScheduledJobsProps } from './props';
import { ScheduledJob } from './scheduled-job';
import { SharedResources } from './shared-resources';
import { Sweeper } from './sweeper';
import { isImported } from './table';

/** A statement must fit in one policy. */
const JOBS_A_STATEMENT = 15;

const constructsByApp = new WeakMap<Construct, ScheduledJobs[]>();

/** Deploys every `@job` class in a directory, with the table, sweeper, alarms and dashboard that they share. */
export class ScheduledJobs extends Construct {
  readonly namespace: string;
  /** Those of the directory in order of name, then those that were added. */
  readonly jobs: ScheduledJob[] = [];
  readonly table: ITable;
  readonly logGroup: LogGroup;
  readonly deadLetterQueue: Queue;
  readonly sweeper: IFunction;
  private readonly ownSweeper: Sweeper;
  private readonly deadLetterAlarm: Alarm;
  private readonly board?: ReturnType<typeof addDashboard>;
  private readonly shared: SharedResources;
  private readonly defaults: Defaults;
  private readonly subscribers: ((settings: JobSettings) => void)[] = [];

  constructor(scope: Construct, id: string, props: ScheduledJobsProps = {}) {
    super(scope, id);
    const { plans, ...defaults } = planJobs(props, localRunOf(this));
    this.defaults = defaults;
    this.namespace = chooseNamespace(this, this.others(), props.namespace);
    const shared = new SharedResources(this, this.namespace, defaults.retentionMs, props);
    this.shared = shared;
    this.table = shared.table;
    this.logGroup = shared.logGroup;
    this.deadLetterQueue = shared.deadLetterQueue;
    this.ownSweeper = new Sweeper(this, shared);
    this.sweeper = this.ownSweeper.function;
    for (const plan of plans) this.addJob(plan);

    this.deadLetterAlarm = addDeadLetterAlarm(this, shared);
    if (readInput('dashboard', props.dashboard ?? true, parseFlag)) this.board = addDashboard(this, shared);
    addSavedQueries(this, shared, this.jobs[0]?.settings.name ?? 'JOB');
    new CfnOutput(this, 'TableName', { value: this.table.tableName, description: TABLE_OUTPUT });
    constructsByApp.set(this.node.root, [...this.others(), this]);
    let isSealed = false;
    Aspects.of(this).add({
      visit: () => {
        if (!isSealed) this.seal();
        isSealed = true;
      },
    });
    this.node.addValidation({ validate: () => checkStackLimit(this, this.jobs) });
  }

  /** The jobs' alarms, then the sweeper's and the dead-letter queue's. */
  get alarms(): Alarm[] {
    return [...this.jobs.flatMap((job) => job.alarm ?? []), this.ownSweeper.alarm, this.deadLetterAlarm];
  }

  get dashboard(): Dashboard {
    if (!this.board) throw new InputError('There is no dashboard, since ScheduledJobs has dashboard: false.');
    return this.board.dashboard;
  }

  /** An EventBridge rule for these outcomes. They arrive within about a minute, at least once. */
  onOutcome(id: string, options: OnOutcomeOptions = {}): Rule {
    const all = settingsOf([this]);
    const { rule, subscribe } = readingAt(`onOutcome ${quote(id)}`, () =>
      addOutcomeRule(this, id, this.namespace, all, options),
    );
    this.subscribers.push(subscribe);
    return rule;
  }

  /** A job whose work is one request to a URL. */
  addHttp(options: HttpOptions, props: HttpProps): ScheduledJob {
    return readingAt(`Job ${quote(options.name)}`, () =>
      this.addJob(planHttp(this, options, props, this.defaults)),
    );
  }

  /** A job whose work is `onetick exec --job NAME -- command`, which cron starts on your own hosts. */
  addCommand(options: CommandOptions, props: CommandProps = {}): ScheduledJob {
    return readingAt(`Job ${quote(options.name)}`, () =>
      this.addJob(planCommand(this, options, props, this.defaults)),
    );
  }

  /** A job whose work is an ECS task. What is returned is the function that starts and watches it. */
  addTask(options: WorkOptions, props: TaskProps): ScheduledJob {
    return this.addWork(options, () => taskWork(props));
  }

  /** A job whose work is an execution of a Standard workflow. */
  addStateMachine(options: WorkOptions, machine: IStateMachine, props: ExecutionProps = {}): ScheduledJob {
    return this.addWork(options, () => stateMachineWork(machine, props));
  }

  /** A job whose work is one invocation of a function in any language. */
  addFunction(options: WorkOptions, fn: IFunction, props: ExecutionProps = {}): ScheduledJob {
    return this.addWork(options, () => functionWork(fn, props));
  }

  /** Lets the application schedule items for these jobs inside its PostgreSQL transactions. What is returned is the relay. */
  addOutbox(props: OutboxProps): ScheduledJob {
    return readingAt('addOutbox', () => {
      const [first, ...others] = [props?.jobs ?? []].flat();
      if (first === undefined) throw new InputError(`name the jobs, as in { connection, jobs: ['remind'] }.`);
      const served = [first, ...others].map((name) => this.job(name).settings);
      const relay = this.addJob(planRelay(this, props, served, this.defaults));
      this.grantSchedule(relay, first, ...others);
      return relay;
    });
  }

  /** A job's function, by the name in its decorator. */
  job(name: string): ScheduledJob {
    return readInput('Job', name, () => oneNamed(name, this.jobs, ({ settings }) => settings.name));
  }

  /** Allows `onetick status`, `history`, `logs`, `next`, `schedules`, `locks` and `ui`. */
  grantRead(grantee: IGrantable): Grant {
    return this.allowReading(grantee).combined();
  }

  /** Allows what `grantRead` does, and `onetick run`, `pause`, `resume`, `cancel`, `backfill`, `dismiss`, `schedule`, `unschedule` and `forget`. */
  grantOperate(grantee: IGrantable): Grant {
    return this.allowReading(grantee)
      .rows(['PutItem', 'DeleteItem'], [jobPartition('*')])
      .scan()
      .rows(['UpdateItem'], [duePartition('*', '*')])
      .invoke(this.shared.names.everyJob, this.shared.names.timer)
      .combined();
  }

  /** Allows `onetick doctor`, with `--alert`. It reaches no job's state. */
  grantDoctor(grantee: IGrantable): Grant {
    return new Grants(this.shared, grantee).doctor().combined();
  }

  /** Allows `schedule`, `unschedule` and `schedules` for these jobs, and reaches no job's state or history. */
  grantSchedule(grantee: IGrantable, ...jobs: [string, ...string[]]): Grant {
    const refusal = 'takes no items. Give it an each method, and fanOut: {} if it has run too';
    const names = this.storedNames('grantSchedule', jobs, ({ fanOut }) => fanOut, refusal);
    const grants = new Grants(this.shared, grantee);
    for (const some of chunksOf(names, JOBS_A_STATEMENT)) grants.schedule(some);
    return grants.combined();
  }

  /** Allows `onetick exec --job` for these jobs, and reaches no other job's state and no lock. */
  grantCommand(grantee: IGrantable, ...jobs: [string, ...string[]]): Grant {
    const refusal = 'is not a command. Declare it with addCommand';
    const names = this.storedNames('grantCommand', jobs, ({ runsOn }) => runsOn === 'command', refusal);
    const grants = new Grants(this.shared, grantee);
    for (const some of chunksOf(names, JOBS_A_STATEMENT)) {
      grants.rows(['GetItem', 'BatchGetItem', 'PutItem'], some.map(jobPartition));
      grants.invoke(...some.map((name) => this.shared.names.job(name)));
    }
    return grants.catalog().findStack().combined();
  }

  /** Allows `onetick exec`, `onetick locks` and `withLock`, and reaches no job's state. It may nudge the sweeper to wake a job that waits for a lock. */
  grantLocks(grantee: IGrantable): Grant {
    return new Grants(this.shared, grantee)
      .rows(['GetItem', 'PutItem', 'Query'], [LOCK_PARTITION])
      .nudge()
      .findStack()
      .combined();
  }

  private allowReading(grantee: IGrantable): Grants {
    return new Grants(this.shared, grantee)
      .rows(['GetItem', 'BatchGetItem', 'Query'], [CATALOG_PARTITION, jobPartition('*'), LOCK_PARTITION])
      .dueIndex(['*'])
      .readLogs()
      .findStack();
  }

  private storedNames(
    method: string,
    jobs: string[],
    fits: (job: JobSettings) => unknown,
    refusal: string,
  ): string[] {
    if (jobs.length === 0) throw new InputError(`${method}: name the jobs, as in ${method}(role, 'my-job').`);
    return jobs.flat().map((name) => {
      const { settings } = this.job(name);
      if (!fits(settings)) throw new InputError(`${method}: job '${name}' ${refusal}.`);
      return storedName(settings);
    });
  }

  private addWork(options: WorkOptions, makeWork: () => ExternalWork): ScheduledJob {
    return readingAt(`Job ${quote(options.name)}`, () => {
      const work = makeWork();
      const job = this.addJob(planLauncher(this, options, work, this.defaults));
      connectLauncher(job, this.shared, work);
      return job;
    });
  }

  private addJob(plan: JobPlan): ScheduledJob {
    requireOwnName(plan.settings, settingsOf([this]));
    plan.settings.owner = this.shared.owner;
    // A renamed job keeps its resources, so its runs, queue and logs carry on through the deploy.
    const name = storedName(plan.settings);
    const job = new ScheduledJob(new Construct(this, `Job-${name}`), this.shared, plan);
    this.jobs.push(job);
    this.ownSweeper.addJob(plan, this.shared.names.job(name));
    this.ownSweeper.orderDeploy([job.node.defaultChild as Construct, ...job.schedules]);
    return job;
  }

  /** What can be done only once all the jobs are known. */
  private seal(): void {
    const all = settingsOf([this]);
    if (all.length === 0)
      throw new InputError(
        `${this.node.path} has no jobs. Give it a directory, or add a URL, a command, a task, a state machine or a function.`,
      );
    const [same, ...apart] = groupByTable(this, this.others());
    refuseSharedNames(this, same);
    refuseSplitLocks(this, same, apart);
    linkDependencies(all, { jobs: settingsOf(same), isImported: isImported(this.table) });
    linkFanOuts(all);
    for (const subscribe of this.subscribers) all.forEach(subscribe);
    for (const alarm of this.alarms) this.board?.show(alarm);
    this.ownSweeper.seal();
  }

  private others(): ScheduledJobs[] {
    return (constructsByApp.get(this.node.root) ?? []).filter((other) => other !== this);
  }
}
