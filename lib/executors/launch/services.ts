// The services that can run a job's work. A new one is a file that implements `Service`, and an entry here.
import type { Service } from './service';

export interface Registration {
  /** Its SDK client is loaded only when it is needed. */
  load(): Promise<Service>;
  /** What the sweeper needs to watch the work of a job that was removed. */
  toWatch(arnOf: (service: string, resource: string, region?: string) => string, marks: string): Permission[];
}

interface Permission {
  action: string;
  resource: string;
  conditions?: Record<string, Record<string, string>>;
}

export const SERVICES = {
  task: {
    load: async () => (await import('./tasks.js')).taskService(),
    toWatch: (arnOf) => [
      { action: 'ecs:DescribeTasks', resource: arnOf('ecs', 'task/*') },
      {
        action: 'ecs:ListTasks',
        resource: '*',
        conditions: { ArnLike: { 'ecs:cluster': arnOf('ecs', 'cluster/*') } },
      },
    ],
  },
  execution: {
    load: async () => (await import('./executions.js')).executionService(),
    toWatch: (arnOf, marks) => [
      { action: 'states:DescribeExecution', resource: arnOf('states', `execution:*:${marks}`, '*') },
    ],
  },
} satisfies Record<string, Registration>;

export type ServiceName = keyof typeof SERVICES;

export function loadService(name: string): Promise<Service> {
  return SERVICES[name as ServiceName].load();
}
