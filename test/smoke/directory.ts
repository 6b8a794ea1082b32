import { join } from 'node:path';

// Before the example app is loaded: its jobs, and one more.
process.env.JOBS_DIRECTORY = join(__dirname, 'jobs');
