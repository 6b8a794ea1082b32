// Runs in the job's own process.

import { AsyncLocalStorage } from 'node:async_hooks';
import { rememberEnvironment, rememberSecret } from '../../basics/redact';
import type { Job } from '../../job/context';
import { Leftovers } from './leftovers';
import { Requests } from './requests';
import { ServedCall, type Stretch } from './served-call';
import { WrapperLink } from './wrapper-link';

/** Takes the wrapper's orders, one at a time, for as long as each leaves this process fit for the next. */
export function serveJob(load: () => Promise<Job>, { reusable }: { reusable: boolean }): void {
  let current: ServedCall | undefined;
  let stretch: Stretch;
  /** Tells which item's code an error comes from. */
  const origin = new AsyncLocalStorage<ServedCall>();
  const link = new WrapperLink((order) => {
    if (order.type === 'stop') return current?.stop(order.reason);
    const { assignment, traceId } = order;
    if (!current?.isKept) {
      if (traceId) process.env._X_AMZN_TRACE_ID = traceId;
      else delete process.env._X_AMZN_TRACE_ID;
      Object.assign(process.env, assignment.secrets);
      for (const value of current ? [] : Object.values(assignment.secrets ?? {})) rememberSecret(value);
      for (const value of Object.values(assignment.earlierSecrets ?? {})) rememberSecret(value);
      stretch = { calls: 0 };
    }
    const call = new ServedCall(assignment, link, leftovers, stretch);
    current = call;
    if (assignment.mode) void origin.run(call, () => call.run(load, reusable));
    else void call.run(load, reusable);
  });
  link.captureOutput(() => origin.getStore()?.lateTags);
  rememberEnvironment(process.env);
  const requests = new Requests(() => {
    const call = origin.getStore();
    return call && ((work) => origin.run(call, work));
  });
  const leftovers = new Leftovers(requests);
  // Loads what every run needs, while there is nothing else to do.
  new AbortController().abort();

  const onUncaught = (prefix: string) => (error: unknown) =>
    current?.takeUncaught(error, prefix, origin.getStore() === current);
  process.on('uncaughtException', onUncaught('Uncaught exception: '));
  process.on('unhandledRejection', onUncaught('Unhandled rejection: '));
  process.on('exit', (code) => current?.takeExit(code));
}
