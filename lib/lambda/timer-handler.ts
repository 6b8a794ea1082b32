import { lambdaInvoker } from '../aws/lambda';
import { sqsDelayer } from '../aws/sqs';
import { messageOf } from '../basics/errors';
import { handleTimerEvent, type TimerHost } from '../sweeper/timer';
import { ENV, requireEnv } from './environment';

const host: TimerHost = {
  invoke: lambdaInvoker({}),
  delay: sqsDelayer(requireEnv(ENV.queue)),
  wallMs: Date.now,
  onFault: (error) => console.warn(`Could not wake a job: ${messageOf(error)}`),
};

export const handler = (event: Parameters<typeof handleTimerEvent>[0]): Promise<void> =>
  handleTimerEvent(event, host);
