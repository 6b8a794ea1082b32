export type { ClientCall } from '../client/backend';
export type { AlertMessage } from '../report/alert-text';
export { type JobTester, testJob } from './test-job';
export type { TestJobOptions } from './test-options';
export type { TestOutcome } from './test-outcome';
export type { OpenRun } from './ticker';
