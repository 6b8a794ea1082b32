import type { LaunchAway } from '../core/state';
import type { Service } from '../executors/launch/service';

/** Each client is loaded only when it is needed. */
export async function loadService(kind: LaunchAway['kind']): Promise<Service> {
  return kind === 'task'
    ? (await import('../executors/launch/tasks.js')).taskService()
    : (await import('../executors/launch/executions.js')).executionService();
}
