export type { BundlingOptions } from '../bundle/esbuild-options';
export type { JobProps, ScheduledJobsProps } from './props';
export { ScheduledJob } from './scheduled-job';
export { ScheduledJobs } from './scheduled-jobs';
