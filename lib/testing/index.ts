export { type JobTester, type OpenRun, type TestJobOptions, testJob } from './test-job';
export type { TestOutcome } from './test-outcome';
