export type { AlertMessage } from '../report/alert-text';
export { type JobTester, type OpenRun, testJob } from './test-job';
export type { TestJobOptions } from './test-options';
export type { TestOutcome } from './test-outcome';
