import type { Backend } from '../client/backend';
import type { Catalog, Heartbeat } from '../store/catalog';

export interface Finding {
  /** `unseen`: the check could not be made. */
  status: 'ok' | 'problem' | 'unseen';
  message: string;
  remedy?: string;
}

export type Findings = Finding | Finding[];

/** One `ScheduledJobs` that is being checked. */
export interface Subject {
  backend: Backend;
  catalog: Catalog;
  heartbeat: Heartbeat;
  /** Starts the name of each of its resources. */
  prefix: string;
  sendsAlert: boolean;
}

export const ok = (message: string): Finding => ({ status: 'ok', message });
export const problem = (message: string, remedy: string): Finding => ({ status: 'problem', message, remedy });
