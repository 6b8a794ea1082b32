// The function of a job whose work is a command on the user's hosts.
import { commandExecutor } from '../executors/launch/intent';
import { jobHandler } from './job-handler';
import type { Handler } from './lambda-host';

export const handler: Handler = jobHandler(commandExecutor());
