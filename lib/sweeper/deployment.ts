import type { Manifest } from '../core/catalog';
import type { LaunchAway } from '../core/state';
import type { Service } from '../executors/launch/service';
import type { Heartbeat } from '../store/catalog';
import type { Outlets } from './post';

/** What the sweeper is deployed with. */
export interface Deployment extends Pick<Heartbeat, 'namespace' | 'logGroup' | 'functionName'> {
  manifest: Manifest;
  /** For the work of a job that was removed. */
  service(kind: LaunchAway['kind']): Promise<Service>;
  outlets: Omit<Outlets, 'namespace'>;
}
