export { type JobTester, type OpenRun, type TestJobOptions, type TestOutcome, testJob } from './test-job';
