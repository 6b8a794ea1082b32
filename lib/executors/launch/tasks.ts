import { hash } from 'node:crypto';
import {
  type Container,
  DescribeTasksCommand,
  ECSClient,
  type ECSClientConfig,
  paginateListTasks,
  RunTaskCommand,
  type RunTaskRequest,
  StopTaskCommand,
  type Task,
} from '@aws-sdk/client-ecs';
import { HOUR } from '../../basics/time';
import { failed } from '../../core/retry';
import type { Result } from '../../core/run-state';
import { type Briefing, variablesOf } from './briefing';
import { refusalOf, type Service, SLOW_TIMEOUTS } from './service';

export interface TaskTarget {
  kind: 'task';
  request: Omit<RunTaskRequest, 'overrides'>;
  /** The container that does the work. */
  container: string;
  /** The other containers whose end stops the task. */
  essentialSidecars: string[];
  command?: string[];
  environment?: Record<string, string>;
}

type TaskRequest = Pick<TaskTarget, 'container' | 'essentialSidecars'> & { run: RunTaskRequest };

/** Those of a container that ECS stopped, by SIGTERM or SIGKILL, because the work had ended. */
const STOPPED_CODES = [0, 137, 143];

export function taskService(config: ECSClientConfig = {}): Service<TaskTarget> {
  const client = new ECSClient({ requestHandler: SLOW_TIMEOUTS, ...config });
  const parse = (request: string): TaskRequest => JSON.parse(request);
  return {
    // ECS may forget a token, and a task, an hour after the task has stopped.
    limits: { tokenMs: HOUR, memoryMs: HOUR },
    requestFor: taskRequest,
    async start(request) {
      try {
        // No capacity is a failure in a reply of 200.
        const { tasks = [], failures = [] } = await client.send(new RunTaskCommand(parse(request).run));
        const arn = tasks[0]?.taskArn;
        const reasons = failures.flatMap(({ reason, detail }) => [reason, detail]).filter(Boolean);
        return arn ? { arn } : { refusal: `ECS started no task: ${reasons.join(', ')}` };
      } catch (error) {
        return refusalOf(error);
      }
    },
    async find(request) {
      const { cluster, taskDefinition = '', startedBy } = parse(request).run;
      const family = taskDefinition.replace(/^.*\//, '').replace(/:\d+$/, '');
      // ECS takes `startedBy` only as the sole filter, and then leaves out a task that is being stopped.
      for (const desiredStatus of ['RUNNING', 'STOPPED'] as const) {
        const pages = paginateListTasks({ client }, { cluster, family, desiredStatus });
        for await (const { taskArns = [] } of pages) {
          if (taskArns.length === 0) continue;
          const { tasks = [] } = await client.send(new DescribeTasksCommand({ cluster, tasks: taskArns }));
          const found = tasks.find((task) => task.startedBy === startedBy);
          if (found) return found.taskArn;
        }
      }
      return undefined;
    },
    async describe(request, arn, { wasStopped }) {
      const { run, ...containers } = parse(request);
      const { tasks: [task] = [], failures: [failure] = [] } = await client.send(
        new DescribeTasksCommand({ cluster: run.cluster, tasks: [arn] }),
      );
      if (task)
        return task.lastStatus === 'STOPPED' || task.lastStatus === 'DELETED'
          ? resultOfTask(task, containers, wasStopped)
          : 'running';
      if (failure && failure.reason !== 'MISSING')
        throw new Error(`ECS cannot describe ${arn}: ${failure.reason}`);
      return 'missing';
    },
    async stop(request, task) {
      await client.send(
        new StopTaskCommand({ cluster: parse(request).run.cluster, task, reason: 'Stopped by onetick' }),
      );
    },
  };
}

function taskRequest(
  { request, container, essentialSidecars, command, environment }: TaskTarget,
  mark: string,
  briefing: Briefing,
): TaskRequest {
  const variables = Object.entries({ ...environment, ...variablesOf(briefing) }).map(([name, value]) => ({
    name,
    value,
  }));
  const overrides = { containerOverrides: [{ name: container, command, environment: variables }] };
  const clientToken = hash('sha256', mark);
  return { container, essentialSidecars, run: { ...request, overrides, startedBy: mark, clientToken } };
}

/** A container that is told to stop may exit 0 halfway, so only a task that ended by itself can succeed. */
export function resultOfTask(
  task: Task,
  { container, essentialSidecars }: Omit<TaskRequest, 'run'>,
  wasStopped: boolean,
): Result {
  const { taskArn: arn = '', stopCode, stoppedReason, containers = [] } = task;
  const main = containers.find(({ name }) => name === container);
  const work = { arn, exitCode: main?.exitCode };
  const hasFailed = ({ name = '', exitCode = 0, reason }: Container): boolean =>
    essentialSidecars.includes(name) && (reason !== undefined || !STOPPED_CODES.includes(exitCode));
  const sidecar = containers.find(hasFailed);
  const endedByItself = stopCode === 'EssentialContainerExited';
  if (endedByItself && main?.exitCode === 0 && !sidecar) return { kind: 'succeeded', work };
  if (wasStopped && !endedByItself) return { kind: 'cancelled', work };

  const exits = [main, sidecar].flatMap((each) =>
    each && (each.exitCode ?? each.reason) !== undefined
      ? `Container ${each.name} ${each.exitCode === undefined ? 'did not run' : `exited with code ${each.exitCode}`}${each.reason ? ` (${each.reason})` : ''}.`
      : [],
  );
  const isLost = !endedByItself && stopCode !== 'TaskFailedToStart';
  const error = [...exits, [stopCode, stoppedReason].filter(Boolean).join(': ')].join(' ');
  return { ...failed(isLost || /OutOfMemory/.test(error) ? 'crashed' : 'failed', error), work };
}
