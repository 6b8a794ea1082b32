// A file of its own, since every bundle that reaches these imports carries both SDK clients.
import type { Service } from './service';

/** Each SDK client is loaded only when it is needed. */
export async function loadService(kind: string): Promise<Service> {
  if (kind === 'task') return (await import('./tasks.js')).taskService();
  if (kind === 'execution') return (await import('./executions.js')).executionService();
  throw new Error(`No service runs work of the kind '${kind}'.`);
}
